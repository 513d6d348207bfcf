"""Reads the points of a scan, from whatever file a scanner wrote."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.faces.errors import NoFaceError, explained
from hybridcc.faces.scans.formats import common, depth, gltf, pcd, ply, research, vrml
from hybridcc.faces.scans.formats.limits import check_bytes, check_points

_READERS: dict[str, Callable[[Path], Array]] = {
    ".ply": ply.read_ply,
    ".obj": common.read_obj,
    ".stl": common.read_stl,
    ".off": common.read_off,
    ".glb": gltf.read_glb,
    ".xyz": common.read_xyz,
    ".pcd": pcd.read_pcd,
    ".wrl": vrml.read_wrl,
    ".abs": research.read_abs,
    ".abs.gz": research.read_abs,
    ".bnt": research.read_bnt,
}
_DEPTH_IMAGES = (".png", ".tif", ".tiff", ".pgm", ".npy")


def _suffix(path: Path) -> str:
    return ".abs.gz" if path.name.lower().endswith(".abs.gz") else path.suffix.lower()


def has_scan_suffix(path: Path) -> bool:
    """Whether its name alone says that a file is a scan. A picture may be one too."""
    return _suffix(path) in (*_READERS, ".npy")


def has_depth_suffix(path: Path) -> bool:
    return _suffix(path) in _DEPTH_IMAGES


def read_points(path: str | PathLike[str], intrinsics: Sequence[float] | None = None) -> Doubles:
    """A scan's points, of shape (n, 3), in its own coordinates. Raises NoFaceError with the cause.

    A depth image needs the camera's `intrinsics`: fx, fy, cx and cy, in pixels.
    """
    path = Path(path)
    suffix = _suffix(path)
    with explained(path):
        check_bytes(path.stat().st_size)
        if suffix in _DEPTH_IMAGES:
            points = depth.read_depth(path, intrinsics)
        elif suffix in _READERS:
            points = _READERS[suffix](path)
        else:
            raise NoFaceError(f"a scan must be one of {', '.join([*_READERS, *_DEPTH_IMAGES])}")
        check_points(len(points))
        return np.asarray(points, np.float64).reshape(-1, 3)
