"""Depth images: each pixel is a distance along the camera's axis."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.photos.reading import is_deep
from hybridcc.faces.scans.formats.limits import check_points
from hybridcc.io.npy import read_npy

NEEDS_INTRINSICS = "a depth image needs the camera's intrinsics (--intrinsics fx,fy,cx,cy)"


def read_depth(path: Path, intrinsics: Sequence[float] | None) -> Array:
    """One point for each pixel that has a reading: x to the right, y down, and z away."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as stream:
            depth = read_npy(stream, path.stat().st_size)
        if depth.ndim in (2, 3) and 3 <= depth.shape[-1] <= 10:
            return depth[..., :3].reshape(-1, 3)  # Points already, perhaps with colours or normals.
        depth = depth.squeeze()
    else:
        with Image.open(path) as image:
            if not is_deep(image):
                raise NoFaceError(
                    "it is an 8-bit or colour picture, not a 16-bit or float depth image"
                )
            check_points(image.width * image.height)
            depth = np.asarray(image)
    if depth.ndim != 2:
        raise NoFaceError(f"its shape {depth.shape} is neither an image's nor a list of points'")
    if intrinsics is None:
        raise NoFaceError(NEEDS_INTRINSICS)
    fx, fy, cx, cy = intrinsics
    rows, columns = np.nonzero(np.isfinite(depth) & (depth > 0) & (depth != 65535))
    z = depth[rows, columns].astype(np.float64)
    return np.column_stack([(columns - cx) * z / fx, (rows - cy) * z / fy, z])
