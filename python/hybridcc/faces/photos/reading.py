"""Reads a photo as people have them."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from hybridcc.arrays import Array, Floats
from hybridcc.faces.errors import NoFaceError, explained

MOST_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "PPM", "GIF", "BMP", "TIFF", "WEBP")
# Files with these endings are meant as photos, even if they cannot be read.
_UNSUPPORTED = (".avif", ".jp2", ".jxl", ".tga", ".psd", ".dng")
SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".pgm",
    ".ppm",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".heic",
    ".heif",
    *_UNSUPPORTED,
)
_ENOUGH = 1200  # Pixels on the longer side.

Picture = str | PathLike[str] | Image.Image | Array


def _formats(stream: BinaryIO) -> tuple[str, ...]:
    """Those to try. HEIF's plugin is slow to import, so it waits for a file that may need it."""
    start = stream.read(8)
    stream.seek(0)
    if not start.endswith(b"ftyp"):
        return _FORMATS
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Its pixels are not yet read. Raises NoFaceError with the cause."""
    too_large = NoFaceError(f"it is too large; the limit is {MOST_PIXELS // 10**6} megapixels")
    with explained(path):
        try:
            # Given a path, Pillow maps a raw TIFF, and then gets its rotation wrong.
            with path.open("rb") as stream, Image.open(stream, formats=_formats(stream)) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise too_large
                yield image
        except Image.DecompressionBombError:
            raise too_large from None
        except UnidentifiedImageError:
            if path.suffix.lower() in _UNSUPPORTED:
                raise NoFaceError(
                    "this kind of picture is not supported; export it as JPEG"
                ) from None
            raise NoFaceError(
                "it is damaged, or not a JPEG, HEIC, PNG, PGM, GIF, BMP, TIFF or WebP"
            ) from None


def starts_like_a_picture(path: Path) -> bool:
    with path.open("rb") as stream:
        formats, start = _formats(stream), stream.read(16)
    Image.init()
    return any((accepts := Image.OPEN[kind][1]) and accepts(start) for kind in formats)


def is_deep(image: Image.Image) -> bool:
    """Whether it has one channel of more than 8 bits, as depth images and some photos do."""
    return image.mode.startswith(("I", "F"))


def looks_like_depth(image: Image.Image | Array) -> bool:
    """Distance changes by a hundredth or so between neighbouring pixels, and brightness by more."""
    values = np.asarray(image)
    step = 1 + min(values.shape) // 240
    values = values[::step, ::step].astype(np.float64)
    valid = np.isfinite(values) & (values > 0)
    # Holes lie far below every reading, while a photo's black is next to its darkest grey.
    holes = 0.01 < valid.mean() < 0.99 and values[valid].min() > 0.15 * np.median(values[valid])
    logs = np.log(np.where(valid, values, np.nan))
    changes = np.abs(np.diff(logs, axis=1))
    return bool((changes > 0.03).sum() < (0.2 if holes else 0.08) * (changes > 0).sum())


class Photo(NamedTuple):
    """A picture, turned as its EXIF says, and shrunk if it is large."""

    image: Image.Image  # Of mode L or RGB.
    grey: Floats
    scale: float  # How many of the original's pixels one of its own spans.


def read_photo(source: Picture) -> Photo:
    if isinstance(source, np.ndarray):
        return _photo(_from_array(source))
    if isinstance(source, Image.Image):
        try:
            return _photo(source)
        except OSError as error:
            raise NoFaceError("it is damaged or truncated") from error
    with opened(path := Path(source)) as image:
        if image.format == "PPM":
            _check_length(image, path)
        longest = max(image.size)
        image.draft(
            None, (image.width * _ENOUGH // longest or 1, image.height * _ENOUGH // longest or 1)
        )
        photo = _photo(image)
        return photo._replace(scale=longest / max(photo.image.size))


def _from_array(pixels: Array) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] in (3, 4) and pixels.dtype == np.uint8:
        return Image.fromarray(pixels)
    if pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4):
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3] @ [0.299, 0.587, 0.114]
    if pixels.ndim != 2 or not pixels.size:
        raise NoFaceError(f"a photo has the shape (rows, columns) or (…, 3), not {pixels.shape}")
    return Image.fromarray(pixels.astype(np.float32))


def _photo(image: Image.Image) -> Photo:
    image, factor = ImageOps.exif_transpose(image) or image, max(1, max(image.size) // _ENOUGH)
    if is_deep(image):  # Converting it to mode L would clip it to white.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        image = Image.fromarray(values * np.float32(255 / (float(values.max()) or 1)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, "white"), image.convert("RGBA")
        ).convert("RGB")
    elif image.mode not in ("L", "RGB"):
        image = image.getchannel("L") if image.mode == "LAB" else image.convert("RGB")
    image = image.reduce(factor)
    grey = np.asarray(image.convert("F"))
    return Photo(image.convert("L") if image.mode == "F" else image, grey, factor)


def _check_length(image: Image.Image, path: Path) -> None:
    """A binary PGM that was copied as text has extra bytes, and Pillow would not notice."""
    with path.open("rb") as stream:
        if stream.read(2) not in (b"P5", b"P6"):
            return
        start = getattr(image, "tile")[0][2]  # noqa: B009
        stream.seek(0)
        head = stream.read(start)
        depth = 1 + (int(head.split()[-1]) > 255)
        stream.seek(start + image.width * image.height * len(image.getbands()) * depth)
        rest = stream.read(3)
    harmless = not rest.strip() or rest[:2] in (b"P5", b"P6")  # A file may hold several pictures.
    if rest and (head.endswith(b"\r") or not harmless):
        raise NoFaceError("it is damaged: it has more bytes than pixels, as if copied as text")
