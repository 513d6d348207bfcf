"""The built-in measurements of photos. Each gives a unit vector for each frame of a stack."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.frame import blur

_DIRECTIONS = 12
# Where the plane of each direction starts, twice around. A look-up is quicker than a remainder.
_STARTS = np.arange(2 * _DIRECTIONS) % _DIRECTIONS * frame.X.size
_CACHED_PHOTOS = 4  # The temporaries of so many stay in a core's cache.
# The spread and stride, in pixels, of the cells that each descriptor pools.
_WIDE_CELLS, _FINE_CELLS, _PIXEL_CELLS = (5, 8), (3, 2), (1, 2)


class Descriptor(NamedTuple):
    function: Callable[[Floats], Floats]
    cells: tuple[float, int]
    channels: int  # The values in each cell.

    def measure(self, photos: Floats) -> Floats:
        starts = range(0, len(photos), _CACHED_PHOTOS)
        return np.concatenate([self.function(photos[i : i + _CACHED_PHOTOS]) for i in starts])

    def coverage(self, photos: Floats) -> Floats:
        """For each value of `measure`, the share of its cell that is picture and not padding."""
        shares = blur(frame.real_pixels(photos), *self.cells)
        return np.tile(shares.reshape(len(photos), -1), self.channels)


def gradients(photos: Floats, spread: float) -> tuple[Array, Array, Array]:
    """The slopes of the logarithm down and across, and their length. Padding has none."""
    slopes: Any = np.gradient(blur(frame.logarithm(photos), spread), axis=(1, 2))
    real = frame.real_pixels(photos)
    down, across = (slope * real for slope in slopes)
    return down, across, np.sqrt(down * down + across * across)


def unit_rows(values: Floats) -> Floats:
    rows = values.reshape(len(values), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


def _orientations(photos: Floats) -> Floats:
    down, across, length = gradients(photos, 1)
    strength = length / (blur(length, 4) + 0.02)
    turn = ((np.arctan2(down, across) / (2 * np.pi) + 1) * _DIRECTIONS).reshape(len(photos), -1)
    # Each pixel shares its strength between the two nearest directions.
    lower, pixels = np.floor(turn), frame.X.size
    places = np.arange(len(photos))[:, None] * _DIRECTIONS * pixels + np.arange(pixels)
    votes, bins = (
        np.zeros((len(photos), _DIRECTIONS, *frame.SHAPE), np.float32),
        lower.astype(np.intp),
    )
    for starts, share in (_STARTS, 1 - (turn - lower)), (_STARTS[1:], turn - lower):
        votes.ravel()[places + starts.take(bins, mode="clip")] = (
            strength.reshape(turn.shape) * share
        )
    cells = blur(votes, *_WIDE_CELLS)
    cells = np.sqrt(cells / (cells.sum(axis=1, keepdims=True) + 0.3))
    return unit_rows(cells - cells.mean(axis=1, keepdims=True))


def _fine_gradients(photos: Floats) -> Floats:
    down, across, length = gradients(photos, 0.7)
    contrast = np.maximum(blur(length, 2), length / 1.5) + 0.02
    slopes = np.stack([down / contrast, across / contrast], axis=1, dtype=np.float32)
    return unit_rows(np.subtract(blur(slopes, 0.7, 2), blur(slopes, *_FINE_CELLS)))


def _pixels(photos: Floats) -> Floats:
    return unit_rows(blur(frame.levelled(photos), *_PIXEL_CELLS) - 1)


DESCRIPTORS = {
    "orientations": Descriptor(_orientations, _WIDE_CELLS, _DIRECTIONS),
    "gradients": Descriptor(_fine_gradients, _FINE_CELLS, 2),
    "eigenfaces": Descriptor(_pixels, _PIXEL_CELLS, 1),
}
