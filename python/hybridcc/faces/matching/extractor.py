"""What scans, photos and both together supply: vectors that lie close for one person."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats, Indices
from hybridcc.faces.gallery import Faces
from hybridcc.faces.matching.scoring import Scorer

T = TypeVar("T", Faces, Floats)

_CHUNK = 64


class Extractor(Protocol):
    def __call__(self, faces: Faces) -> Floats:
        """A vector for each face."""

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        """The same people on another day."""

    def filling_variance(self, faces: Faces) -> Doubles:
        """For each face, the squared distance by which filled surface may misplace its vector."""

    def arrays(self) -> dict[str, Array]:
        """What a database stores of it."""


class Learned(NamedTuple):
    extractor: Extractor
    scorer: Scorer


def in_chunks(function: Callable[[T], Floats], faces: T) -> Floats:
    return np.concatenate([function(faces[i : i + _CHUNK]) for i in range(0, len(faces), _CHUNK)])


def means(vectors: Array, owners: Indices) -> Doubles:
    """For each person."""
    sums = np.zeros((owners.max() + 1, vectors.shape[1]))
    np.add.at(sums, owners, vectors)
    return sums / np.bincount(owners)[:, None]
