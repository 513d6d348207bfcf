"""From a picture to the faces in it, each in the common frame."""

import math

import numpy as np
from PIL import Image

from hybridcc.arrays import Floats
from hybridcc.faces.errors import NO_FACE, NoFaceError
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.detect import Box, detect, look_closer
from hybridcc.faces.photos.likeness import likeness
from hybridcc.faces.photos.portrait import Portrait, Surroundings
from hybridcc.faces.photos.reading import Picture, read_photo

_LEAST_PIXELS = 16
_THUMBNAIL = 256  # A picture this narrow has probably been cropped to a face.
_FILLING = 0.72  # The least share of a tight crop's width that its face takes.
_CLEAR = 0.38
_ENOUGH = 4.7


def find_faces(source: Picture) -> list[Portrait]:
    """The faces in a file, a Pillow image or an array, from left to right.

    Raises NoFaceError if there is none. A tight crop is taken as it is.
    """
    picture, scale = read_photo(source)
    if min(picture.size) < _LEAST_PIXELS:
        raise NoFaceError(f"it is under {_LEAST_PIXELS} pixels across, too small to show a face")
    like, whole = 0.0, []
    if 0.6 < picture.width / picture.height < 1.12:
        pixels = np.asarray(picture.resize(frame.SHAPE[::-1], Image.Resampling.BICUBIC)).clip(0)
        like = likeness(pixels)
        around = Surroundings.of(picture, np.array(picture.size) / 2, picture.width)
        edges = 0, 0, *(round(scale * side) for side in picture.size)
        whole = [Portrait(frame.levelled(pixels), edges, around)]
        if _is_tight(picture, like):
            return whole

    boxes = [box for box in sorted(detect(picture)) if _evidence(picture, box, 0.55) > _ENOUGH]
    framed = [(box, _framed(picture, box, scale)) for box in boxes]
    faces = [(b, p) for b, p in framed if _evidence(picture, b, likeness(p.pixels)) > _ENOUGH]
    if whole and len(faces) == 1 and faces[0][0].size > _FILLING * picture.width:
        return whole
    if whole and not faces:
        # Deep shadow hides a face from the detector, and half of it from the templates.
        shadowed = frame.unevenness(whole[0].pixels[None])[0] > 0.5
        if picture.width <= _THUMBNAIL:
            least = 0.28 if shadowed else 0.34
        else:
            least = 0.43 if shadowed else 0.5
        if like > least:
            return whole
    if not faces:
        raise NoFaceError(NO_FACE)
    return [portrait for _, portrait in faces]


def _is_tight(picture: Image.Image, like: float) -> bool:
    """The quick tests, which spare most crops a search."""
    if like >= _CLEAR and picture.width <= _THUMBNAIL:
        return True
    if like < 0.25:
        return False
    middle = Box(picture.width / 2, picture.height * 0.55, 0.9 * picture.width, 0)
    boxes = (look_closer(picture, middle, tries) for tries in (1, 4))
    return any(
        box.size > _FILLING * picture.width and _evidence(picture, box, like) > _ENOUGH - 0.5
        for box in boxes
    )


def _evidence(picture: Image.Image, box: Box, like: float) -> float:
    """A small box needs more support, since a picture has more places for it to fit by chance."""
    share = box.size / math.sqrt(picture.width * picture.height)
    return math.log((box.votes + 0.1) * min(share, 0.5)) + 8 * like


def _framed(picture: Image.Image, box: Box, scale: float) -> Portrait:
    """The head around a box, shifted and turned so that its two sides agree best."""
    width, middle = 1.03 * box.size, np.array([box.x, box.y - 0.085 * box.size])
    around, one = Surroundings.of(picture, middle, width), np.ones(1)
    grid = np.meshgrid(np.arange(-4, 4.1), np.radians(np.arange(-20, 21, 4)))
    shifts, rolls = (values.ravel() for values in grid)
    scores = _symmetry(around.frames(one, 0 * one, shifts, rolls))
    scores = scores - 0.002 * shifts**2 - 0.3 * rolls**2
    weights = np.exp(40 * (scores - scores.max()))
    shift, roll = (np.average(values, weights=weights) for values in (shifts, rolls))

    heading, step = np.array([np.cos(roll), np.sin(roll)]), width / frame.SHAPE[1]
    around = Surroundings(around.pixels, around.centre + shift * heading)
    middle, half = middle + step * shift * heading, step * np.array(frame.SHAPE[::-1]) / 2
    edges = np.rint(scale * np.r_[middle - half, middle + half]).astype(int)
    pixels = around.frames(one, 0 * one, 0 * one, roll * one)[0]
    return Portrait(pixels, tuple(edges.tolist()), around, float(np.degrees(roll)))


_INNER = np.exp(-((frame.X / 24) ** 4) - ((frame.Y - 8) / 26) ** 4).clip(1e-6)


def _symmetry(photos: Floats) -> Floats:
    """Of the horizontal edges alone, since a light from the side spares those."""
    down = np.gradient(frame.blur(frame.logarithm(photos), 1.2), axis=1)
    down *= _INNER / (frame.blur(np.abs(down), 6) + 0.01)
    return (down * down[..., ::-1]).sum(axis=(1, 2)) / (np.square(down).sum(axis=(1, 2)) + 1e-6)
