"""Feature families, as scikit-learn transformers of depth maps.

Each takes maps of shape (n, 64, 43), as `Face.depth` has, or the same flattened.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from hybridcc.arrays import Array, Floats
from hybridcc.faces.family import Family
from hybridcc.faces.scans import grid

# The mouth and jaw say more about the expression than about the person.
_REGION = grid.CENTRAL & (grid.Y >= -30)


class DepthFamily(Family):
    shape = grid.SHAPE


class RangeMap(DepthFamily):
    """The depth of the upper face."""

    def measure(self, maps: Floats) -> Floats:
        return maps[:, _REGION]


class NormalMap(DepthFamily):
    """The x and y parts of the upper face's unit normals."""

    def measure(self, maps: Floats) -> Floats:
        up, across = (np.gradient(maps, grid.STEP_MM, axis=axis)[:, _REGION] for axis in (1, 2))
        length = np.sqrt(1 + up * up + across * across)
        return np.hstack([-across / length, -up / length])


class Profiles(DepthFamily):
    """The depth along Nagamine's sections of the face."""

    @staticmethod
    def curves() -> list[Array]:
        """The (x, y) of each section's points."""
        raise NotImplementedError

    def measure(self, maps: Floats) -> Floats:
        return maps.reshape(len(maps), -1) @ _sampler(self.curves)


class VerticalProfiles(Profiles):
    """The symmetry profile, and three sections on each side of it."""

    @staticmethod
    def curves() -> list[Array]:
        y = np.arange(-30, 76, 3.0)
        return [np.column_stack([np.full_like(y, x), y]) for x in (0, -9, 9, -18, 18, -33, 33)]


class HorizontalProfiles(Profiles):
    """Sections across the nose, the eyes and the forehead."""

    @staticmethod
    def curves() -> list[Array]:
        x = np.arange(-48, 49, 3.0)
        return [np.column_stack([x, np.full_like(x, y)]) for y in (0, 12, 24, 36, 48, 63)]


class CircularProfiles(Profiles):
    """Cylinders along the viewing axis, around the bridge of the nose."""

    @staticmethod
    def curves() -> list[Array]:
        rings = [(r, np.linspace(0, 2 * np.pi, 2 * r, endpoint=False)) for r in (9, 18, 27, 36, 45)]
        return [np.column_stack([r * np.sin(a), 24 + r * np.cos(a)]) for r, a in rings]


@cache
def _sampler(curves: Callable[[], list[Array]]) -> Any:
    """The sparse matrix that interpolates a flattened map at a family's points."""
    x, y = np.vstack(curves()).T
    up, across = (
        np.maximum(0, 1 - np.abs(nodes[:, None] - places) / grid.STEP_MM)
        for nodes, places in ((grid.YS, y), (grid.XS, x))
    )
    return sparse.csc_array((up[:, None] * across).reshape(-1, len(x)), dtype=np.float32)


FAMILIES: dict[str, type[Family]] = {
    "vertical": VerticalProfiles,
    "horizontal": HorizontalProfiles,
    "circular": CircularProfiles,
    "range": RangeMap,
    "normals": NormalMap,
}
