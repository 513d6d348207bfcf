"""A located face: its pose, its depth map, and what follows from them."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import scipy

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.scans import grid
from hybridcc.io.atomic import replacing
from hybridcc.io.outputs import Kind, check_outputs


@dataclass(frozen=True, eq=False)
class Face:
    """`depth` and `seen` lie on `grid`. Where the scan has holes, `depth` is filled in."""

    depth: Floats
    seen: Array
    axes: Doubles  # The face's x, y and z, as rows, in the scan's coordinates.
    origin: Doubles
    mm_per_unit: float
    size: float = 1.0  # Against a typical adult's face, roughly.

    def to_scan(self, points: Array) -> Doubles:
        """From the face's frame in millimetres to the scan's own coordinates."""
        return points @ self.axes / self.mm_per_unit + self.origin

    def from_scan(self, points: Array) -> Doubles:
        return (points - self.origin) @ self.axes.T * self.mm_per_unit

    @cached_property
    def symmetry_profile(self) -> Doubles:
        """Where the plane of symmetry cuts the face: a point every half millimetre of height."""
        y = np.arange(grid.YS[1], grid.YS[-2], 0.5, dtype=np.float64)
        z = scipy.interpolate.CubicSpline(grid.YS, self.depth[:, len(grid.XS) // 2])(y)
        return np.column_stack([np.zeros_like(y), y, z])

    @cached_property
    def landmarks(self) -> dict[str, Doubles]:
        """The symmetry profile's feature points, in the face's frame."""
        profile = self.symmetry_profile

        def extreme(low: float, high: float, lean_deg: float, sign: int) -> Doubles:
            """The outermost or innermost point between two heights, seen from `lean_deg` above."""
            part = profile[(low <= profile[:, 1]) & (profile[:, 1] <= high)]
            lean = np.radians(lean_deg)
            return part[np.argmax(sign * (part[:, 1] * np.sin(lean) + part[:, 2] * np.cos(lean)))]

        tip = extreme(-12, 18, 12, 1)
        return {
            "nasion": extreme(tip[1] + 25, tip[1] + 55, 5, -1),
            "nose_tip": tip,
            "subnasale": extreme(tip[1] - 24, tip[1] - 4, -25, -1),
            "chin": extreme(-99, tip[1] - 56, -25, 1),
        }

    def mesh(self) -> tuple[Doubles, Array]:
        """Vertices, in the face's frame, and triangles, from the chin to above the nasion."""
        region = grid.oval(self.landmarks["chin"][1] - 6, self.landmarks["nasion"][1] + 36)
        vertices = np.dstack([grid.X, grid.Y, self.depth])[region].astype(np.float64)
        return vertices, grid.triangles(region)

    def export(self, path: str | PathLike[str], force: bool = False) -> None:
        """Write `mesh` as PLY, OBJ, STL, OFF or GLB, readable by its owner alone.

        Without `force`, it replaces only an earlier export.
        """
        import trimesh

        kind = mesh_format(path)
        check_outputs([(Path(path), MESH)], force=force)
        with replacing(path, 0o600) as stream:
            trimesh.Trimesh(*self.mesh(), process=False).export(stream, kind)


def mesh_format(path: str | PathLike[str]) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in ("ply", "obj", "stl", "off", "glb"):
        raise ValueError(f"{path}: a mesh's name must end in .ply, .obj, .stl, .off or .glb")
    return kind


def _is_exported_mesh(path: Path) -> bool:
    """Whether `Face.export` wrote this file: unlike a scan's, all its vertices lie on the grid."""
    from hybridcc.faces.scans.formats import read_points

    try:
        x, y, _ = read_points(path).T
    except ValueError:
        return False
    return bool(np.isin(x, grid.XS).all() and np.isin(y, grid.YS).all())


MESH = Kind("mesh", _is_exported_mesh)
