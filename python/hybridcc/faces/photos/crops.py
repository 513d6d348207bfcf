"""What a database keeps of a face for a pretrained embedder: an upright JPEG in colour."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hybridcc.arrays import Array
from hybridcc.faces.photos.poses import Window

CROP = Window((200, 200), 52, 100 + 80j)


def crop_of(image: Image.Image, pose: Array) -> bytes:
    """It is black beyond the picture."""
    factor = max(1, int(abs(pose[1]) / CROP.span))  # Sampling alone would alias.
    corner, step = (complex(value) for value in CROP.corner_and_step(pose / factor))
    matrix = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
    small = image.reduce(factor) if factor > 1 else image
    return encoded(
        small.transform(CROP.shape, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    )


def encoded(crop: Image.Image) -> bytes:
    crop.save(stream := io.BytesIO(), "JPEG", quality=95)
    return stream.getvalue()


def decoded(crops: Sequence[bytes]) -> NDArray[np.uint8]:
    pixels = np.empty((len(crops), *CROP.shape, 3), np.uint8)
    for own, crop in zip(pixels, crops, strict=True):
        try:
            with Image.open(io.BytesIO(crop), formats=["JPEG"]) as image:
                if image.size != CROP.shape:
                    raise OSError
                own[:] = np.asarray(image.convert("RGB"))
        except (OSError, Image.DecompressionBombError):
            raise ValueError("a photo in the database is damaged") from None
    return pixels
