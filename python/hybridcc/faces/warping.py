"""Bilinear sampling of a stack of maps or pictures."""

import numpy as np

from hybridcc.arrays import Array, Floats


def resample(stack: Floats, i: Array, j: Array) -> Floats:
    """Each member's values at its fractional rows `i` and columns `j`, which stop at its edges."""
    count, rows, cols = stack.shape
    i, j = np.clip(i, 0, rows - 1.001, dtype="f4"), np.clip(j, 0, cols - 1.001, dtype="f4")
    i0, j0 = np.floor(i), np.floor(j)
    corner = (i0 * cols + j0).astype(np.intp) + np.arange(count)[:, None, None] * rows * cols
    a, b, c, d = (stack.ravel()[corner + offset] for offset in (0, 1, cols, cols + 1))
    low, high = a + (j - j0) * (b - a), c + (j - j0) * (d - c)
    return low + (i - i0) * (high - low)
