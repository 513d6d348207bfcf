"""Finds frontal faces in a picture, with the LBP cascade that scikit-image ships."""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

_WINDOW = 24  # The cascade's own size, in pixels.
_MARGIN = 6  # Lets a window reach past the edge.
_STEP = 1.12
# For a closer look: the least size, whether the light is levelled, and whether it is mirrored.
_TRIES = list(product((0.78, 0.825), (False, True), (False, True)))
_MOST_CANDIDATES = 100
_LONGEST = 600  # The picture is searched at this size at most.


class Box(NamedTuple):
    """A square from about the brows to the chin. `votes` counts the windows that agree on it."""

    x: float  # Of the centre.
    y: float
    size: float
    votes: int


@cache
def cascade() -> Any:
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def detect(picture: Image.Image) -> list[Box]:
    """Likely faces, best first. `picture` has mode F."""
    whole, windows = (0.0, 0.0, *picture.size), []
    size = _WINDOW * max(1, max(picture.size) / _LONGEST)
    while size <= 1.3 * min(picture.size):
        for level in [True, False][: 1 + (size > min(picture.size) / 10)]:  # Large ones are quick.
            windows += _windows(picture, whole, size, level)
        size *= _STEP**3
    rough = _merge(windows)[:_MOST_CANDIDATES]
    closer = (
        look_closer(picture, box)
        for box in rough
        if box.votes > 1 or box.size > min(picture.size) / 4
    )
    found: list[Box] = []
    for box in sorted(closer, key=lambda box: -box.votes):
        if all(np.hypot(box.x - b.x, box.y - b.y) > 0.6 * max(box.size, b.size) for b in found):
            found.append(box)
    return found


def look_closer(picture: Image.Image, box: Box, tries: int = len(_TRIES)) -> Box:
    """Many more windows around one place, whose mean is steady and whose number is telling."""
    windows = []
    for scale, level, mirror in _TRIES[:tries]:
        reach = 0.9 * box.size
        region = np.clip(
            [[box.x - reach, box.y - reach], [box.x + reach, box.y + reach]], 0, picture.size
        )
        windows += _windows(picture, tuple(region.ravel()), scale * box.size, level, mirror, 4)
    return next(iter(_merge(windows)), box._replace(votes=0))


def _windows(
    picture: Image.Image,
    region: Any,
    size: float,
    level: bool,
    mirror: bool = False,
    scales: int = 3,
) -> list[tuple[float, float, float]]:
    """The centre and size of each window in `region` that passes, at `size` and the next scales."""
    corner, span = np.array(region[:2]), np.subtract(region[2:], region[:2])
    width, height = np.maximum(1, np.rint(span * _WINDOW / size)).astype(int)
    if min(width, height) + 2 * _MARGIN <= _WINDOW:
        return []
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR, region))
    pixels = np.log1p(pixels * (60 / (pixels.max() + 1e-6)))
    if level:  # The cascade compares sums of pixels, which a light from the side tilts.
        pixels = pixels - ndimage.gaussian_filter(pixels, 5)
    pixels = np.pad(pixels, _MARGIN, "edge")
    largest = min(int(_WINDOW * _STEP ** (scales - 0.5)), *pixels.shape)
    # No overlap exceeds 2, so the library merges nothing.
    found = cascade().detect_multi_scale(
        np.ascontiguousarray(pixels[:, :: -1 if mirror else 1]),
        _STEP,
        1,
        (_WINDOW,) * 2,
        (largest,) * 2,
        0,
        2,
    )
    windows = []
    for window in found:
        x, y = (window[key] - _MARGIN + window["width"] / 2 for key in "cr")
        x, y = corner + span * [1 - x / width if mirror else x / width, y / height]
        windows.append((x, y, window["width"] * span[0] / width))
    return windows


def _merge(found: list[tuple[float, float, float]]) -> list[Box]:
    """Takes the densest cluster, drops all that it covers, and repeats."""
    boxes = []
    windows = np.array(found[:: 1 + len(found) // 4000]).reshape(-1, 3)
    x, y, size = windows.T
    apart = np.hypot(x[:, None] - x, y[:, None] - y) / np.maximum(size[:, None], size)
    alike = (apart < 0.2) & (np.abs(np.log(size[:, None] / size)) < 0.36)
    free = np.ones(len(windows), bool)
    for seed in np.argsort(-alike.sum(axis=1), kind="stable"):
        if free[seed]:
            members = windows[alike[seed] & free]
            across, down, side = members.mean(axis=0).tolist()
            boxes.append(Box(across, down, side, len(members)))
            free &= apart[seed] > 0.6
    return sorted(boxes, key=lambda box: -box.votes)
