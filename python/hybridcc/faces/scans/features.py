"""The descriptors of depth maps, as scikit-learn transformers.

Each takes maps of shape (n, 64, 43), as `Face.depth` has, or the same flattened.
"""

from typing import ClassVar

from hybridcc.arrays import Array, Floats
from hybridcc.faces.family import Family
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.descriptors import CURVES, DESCRIPTORS


class DepthFamily(Family):
    shape = grid.SHAPE
    name: ClassVar[str]  # In `FaceRecognizer(features=...)`.

    def measure(self, maps: Floats) -> Floats:
        return DESCRIPTORS[self.name](maps)


class RangeMap(DepthFamily):
    """The depth of the upper face."""

    name = "range"


class NormalMap(DepthFamily):
    """The x and y parts of the upper face's unit normals."""

    name = "normals"


class Profiles(DepthFamily):
    """The depth along Nagamine's sections of the face."""

    @classmethod
    def curves(cls) -> list[Array]:
        """The (x, y) of each section's points."""
        return [curve.copy() for curve in CURVES[cls.name]]


class VerticalProfiles(Profiles):
    """The symmetry profile, and three sections on each side of it."""

    name = "vertical"


class HorizontalProfiles(Profiles):
    """Sections across the nose, the eyes and the forehead."""

    name = "horizontal"


class CircularProfiles(Profiles):
    """Cylinders along the viewing axis, around the bridge of the nose."""

    name = "circular"


FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (VerticalProfiles, HorizontalProfiles, CircularProfiles, RangeMap, NormalMap)
}
