"""Networks that somebody else has trained, as embedders of photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from hybridcc.arrays import Floats
from hybridcc.faces.photos.crops import CROP, decoded, encoded
from hybridcc.faces.photos.descriptors import unit_rows
from hybridcc.faces.photos.synthetic import EYES, View, synthetic_photo
from hybridcc.faces.scans.synthetic import synthetic_face

ANOTHER = "this database was made with another embedder"
_LEAST_SPREAD = 0.12  # Real people differ in more ways than synthetic ones.
_BATCH, _STRANGERS, _MOST_VALUES = 32, 16, 65_536


class PhotoEmbedder(Protocol):
    """Any callable that turns faces into vectors, whose directions are alike for one person.

    It may also have a method ``find_eyes(picture)``. That takes RGB bytes of shape (rows, columns,
    3), and gives an array of shape (faces, 2, 2): the x and y of the left eye, as the viewer sees
    an upright face, and of the right one.
    """

    def __call__(self, crops: NDArray[np.uint8], /) -> ArrayLike:
        """A row for each crop.

        They are RGB, of shape (n, 200, 200, 3), with the eyes at x = 74 and 126, and y = 80.
        """


def absent(crops: NDArray[np.uint8], /) -> ArrayLike:
    """Stands in for a callable, which a database cannot hold."""
    raise ValueError(
        "this database's photos were embedded by a Python function; in Python, assign that to the "
        "recogniser's `embedder`"
    )


@dataclass(eq=False)
class Pretrained:
    """An embedder, and how far apart it puts different people, as `Scorer` wants to know."""

    embedder: PhotoEmbedder
    typical_distance: float
    spread: float
    # A crop and its vector from the database, until the embedder has been seen to agree.
    unconfirmed: tuple[bytes, Floats] | None = None

    @classmethod
    def calibrated(cls, embedder: PhotoEmbedder) -> "Pretrained":
        """On synthetic people. They are more alike than real ones, which errs on the safe side."""
        distances = scipy.spatial.distance.pdist(_vectors(embedder, _strangers()))
        if not np.median(distances) > 1e-4:
            raise ValueError("the embedder gives different faces the same vector")
        logs = np.log(distances.clip(1e-4))
        return cls(embedder, float(np.exp(logs.mean())), float(max(logs.std(), _LEAST_SPREAD)))

    def embed(self, crops: Sequence[bytes]) -> Floats:
        """Vectors of length 1."""
        if self.unconfirmed and not agrees(self.embedder, *self.unconfirmed):
            raise ValueError(f"{ANOTHER}, or its files have changed")
        self.unconfirmed = None
        return _vectors(self.embedder, crops)


def agrees(embedder: PhotoEmbedder, crop: bytes, vector: Floats) -> bool:
    (own,) = _vectors(embedder, [crop])
    return own.shape == vector.shape and bool(np.linalg.norm(own - vector) < 0.02)


def _vectors(embedder: PhotoEmbedder, crops: Sequence[bytes]) -> Floats:
    parts = []
    for start in range(0, len(crops), _BATCH):
        pixels = decoded(crops[start : start + _BATCH])
        part = np.asarray(embedder(pixels), np.float32)
        if part.ndim != 2 or len(part) != len(pixels) or not 1 < part.shape[1] <= _MOST_VALUES:
            raise ValueError(
                f"an embedder must give a row of 2 to {_MOST_VALUES:,} numbers for each crop, and "
                f"gave the shape {part.shape} for {len(pixels)}"
            )
        if not (np.isfinite(part).all() and part.any(axis=1).all()):
            raise ValueError("the embedder gave a vector that is zero or not finite")
        parts.append(unit_rows(part))
    return np.concatenate(parts)


@cache
def _strangers() -> list[bytes]:
    step_mm, (rows, columns) = 2 * EYES[0] / CROP.span, CROP.shape
    view = View(
        columns * step_mm,
        0,
        EYES[1] - (rows / 2 - CROP.eyes.imag) * step_mm,
        (rows // 2, columns // 2),
    )
    photos = (synthetic_photo(synthetic_face(p), p, view) for p in range(_STRANGERS))
    return [encoded(Image.fromarray(photo).resize(CROP.shape).convert("L")) for photo in photos]
