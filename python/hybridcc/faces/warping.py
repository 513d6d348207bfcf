"""Bilinear sampling of a stack of maps or pictures."""

import numpy as np

from hybridcc.arrays import Array, Floats

_CACHED_VALUES = 1 << 15  # The temporaries of so many samples stay in a core's cache.


def resample(stack: Floats, i: Array, j: Array) -> Floats:
    """Each member's values at its fractional rows `i` and columns `j`, which stop at its edges."""
    shape = np.broadcast_shapes((len(stack), 1, 1), i.shape, j.shape)
    i, j = np.broadcast_to(i, shape), np.broadcast_to(j, shape)
    values = np.empty(shape, np.result_type(stack, np.float32))
    step = max(1, _CACHED_VALUES // (shape[1] * shape[2]))
    for start in range(0, len(stack), step):
        some = slice(start, start + step)
        values[some] = _bilinear(stack[some], i[some], j[some])
    return values


def _bilinear(stack: Floats, i: Array, j: Array) -> Floats:
    count, rows, cols = stack.shape
    i, j = np.clip(i, 0, rows - 1.001, dtype="f4"), np.clip(j, 0, cols - 1.001, dtype="f4")
    i0, j0, flat = np.floor(i), np.floor(j), stack.ravel()
    corner = (i0 * cols + j0).astype(np.intp)
    corner += np.arange(count)[:, None, None] * rows * cols
    a, b, c, d = (flat[offset:].take(corner, mode="clip") for offset in (0, 1, cols, cols + 1))
    j -= j0
    low, high = a + j * (b - a), c + j * (d - c)
    return low + (i - i0) * (high - low)
