"""The paper's measurements of depth maps. Each gives a row for each map of a stack."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.warping import resample

# The mouth and jaw say more about the expression than about the person.
_REGION = grid.CENTRAL & (grid.Y >= -30)

_UP, _ACROSS = np.arange(-30, 76, 3.0), np.arange(-48, 49, 3.0)
_RINGS = [(r, np.linspace(0, 2 * np.pi, 2 * r, endpoint=False)) for r in (9, 18, 27, 36, 45)]
# The (x, y) of the points of Nagamine's sections of the face.
CURVES: dict[str, list[Array]] = {
    "vertical": [
        np.column_stack([np.full_like(_UP, x), _UP]) for x in (0, -9, 9, -18, 18, -33, 33)
    ],
    "horizontal": [
        np.column_stack([_ACROSS, np.full_like(_ACROSS, y)]) for y in (0, 12, 24, 36, 48, 63)
    ],
    "circular": [np.column_stack([r * np.sin(a), 24 + r * np.cos(a)]) for r, a in _RINGS],
}


def depths_at(places: Array, maps: Floats) -> Floats:
    """`places` has an (x, y) in each row."""
    columns, rows = ((places - [grid.XS[0], grid.YS[0]]) / grid.STEP_MM).T
    return resample(maps, rows, columns)[:, 0]


def _range(maps: Floats) -> Floats:
    return maps[:, _REGION]


def _normals(maps: Floats) -> Floats:
    up, across = (np.gradient(maps, grid.STEP_MM, axis=axis)[:, _REGION] for axis in (1, 2))
    length = np.sqrt(1 + up * up + across * across)
    return np.hstack([-across / length, -up / length])


DESCRIPTORS: dict[str, Callable[[Floats], Floats]] = {
    **{name: partial(depths_at, np.vstack(curves)) for name, curves in CURVES.items()},
    "range": _range,
    "normals": _normals,
}
