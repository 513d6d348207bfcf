"""Feature families, as scikit-learn transformers of photos.

Each takes grey faces of shape (n, 80, 64), as `Portrait.pixels` has, or the same flattened.
"""

from typing import Any, ClassVar

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.family import Family
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.frame import blur


class PhotoFamily(Family):
    shape = frame.SHAPE
    # The spread and stride, in pixels, of the cells that `measure` pools, and the values in each.
    cells: ClassVar[tuple[float, int, int]]

    def coverage(self, photos: Floats) -> Floats:
        """For each value of `measure`, the share of its cell that is picture and not padding."""
        spread, stride, channels = self.cells
        shares = blur(frame.real_pixels(photos), spread, stride)
        return np.tile(shares.reshape(len(photos), -1), channels)


def gradients(photos: Floats, spread: float) -> tuple[Array, Array, Array]:
    """The slopes of the logarithm down and across, and their length. Padding has none."""
    slopes: Any = np.gradient(blur(frame.logarithm(photos), spread), axis=(1, 2))
    down, across = slopes * frame.real_pixels(photos)
    return down, across, np.sqrt(down * down + across * across)


def unit_rows(values: Floats) -> Floats:
    rows = values.reshape(len(values), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


class OrientationMap(PhotoFamily):
    """Histograms of the gradients' directions, in cells so wide that pose moves them little."""

    _DIRECTIONS = 12
    cells = 5, 8, _DIRECTIONS

    def measure(self, photos: Floats) -> Floats:
        down, across, length = gradients(photos, 1)
        strength = length / (blur(length, 4) + 0.02)
        turn = (np.arctan2(down, across) / (2 * np.pi) + 1) * self._DIRECTIONS
        # Each pixel shares its strength between the two nearest directions.
        lower, pixels = turn.astype(np.intp), frame.X.size
        places = np.arange(len(photos))[:, None] * self._DIRECTIONS * pixels + np.arange(pixels)
        votes = np.zeros((len(photos), self._DIRECTIONS, *frame.SHAPE), np.float32)
        for nearest, share in (lower, 1 - turn % 1), (lower + 1, turn % 1):
            bins = nearest.reshape(places.shape) % self._DIRECTIONS
            votes.ravel()[places + bins * pixels] = (strength * share).reshape(places.shape)
        cells = blur(votes, *self.cells[:2])
        cells = np.sqrt(cells / (cells.sum(axis=1, keepdims=True) + 0.3))
        return unit_rows(cells - cells.mean(axis=1, keepdims=True))


class FineGradients(PhotoFamily):
    """Small marks and edges, each at equal contrast. Light changes them little, but shifts do."""

    cells = 3, 2, 2

    def measure(self, photos: Floats) -> Floats:
        down, across, length = gradients(photos, 0.7)
        contrast = np.maximum(blur(length, 2), length / 1.5) + 0.02
        slopes = np.stack([down / contrast, across / contrast], axis=1, dtype=np.float32)
        return unit_rows(np.subtract(blur(slopes, 0.7, 2), blur(slopes, *self.cells[:2])))


class Eigenfaces(PhotoFamily):
    """Turk and Pentland's principal components, of the pixels at half size and equal contrast."""

    cells = 1, 2, 1

    def __init__(self, reduction: str | None = "pca", n_components: int = 100) -> None:
        super().__init__(reduction, n_components)

    def measure(self, photos: Floats) -> Floats:
        return unit_rows(blur(frame.levelled(photos), *self.cells[:2]) - 1)


FAMILIES: dict[str, type[PhotoFamily]] = {
    "orientations": OrientationMap,
    "gradients": FineGradients,
    "eigenfaces": Eigenfaces,
}
