"""The frame and grid that every face is resampled on.

The nose tip is near the origin, x runs across the face, y up and z forwards, in millimetres.
"""

import numpy as np

from hybridcc.arrays import Array

STEP_MM = 3.0
XS = np.arange(-63, 64, STEP_MM, dtype=np.float32)
YS = np.arange(-102, 88, STEP_MM, dtype=np.float32)
X, Y = np.meshgrid(XS, YS)
SHAPE = X.shape


def oval(bottom: float, top: float) -> Array:
    """The nodes of a face's central region between two heights: no ears, hair or neck."""
    return np.abs(X / 56.9) ** 2.5 + np.abs((2 * Y - top - bottom) / (top - bottom)) ** 2.5 < 1


def triangles(region: Array) -> Array:
    """The mesh over some nodes, which are numbered in the order of ``X[region]``."""
    number = np.where(region, np.cumsum(region).reshape(region.shape) - 1, -1)
    a, b, c, d = number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]
    corners = np.concatenate([np.dstack([a, b, c]), np.dstack([a, c, d])]).reshape(-1, 3)
    return corners[(corners >= 0).all(axis=1)]


CENTRAL = oval(-75, 81)
