"""Depth images: each pixel is a distance along the camera's axis."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.photos.reading import is_deep, opened
from hybridcc.faces.scans.formats.limits import check_points
from hybridcc.io.npy import read_npy

NEEDS_INTRINSICS = "a depth image needs the camera's intrinsics (--intrinsics fx,fy,cx,cy)"


def read_depth(path: Path, intrinsics: Sequence[float] | None) -> Array:
    """One point for each pixel that has a reading: x to the right, y down, and z away."""
    if path.suffix.lower() == ".npy":
        depth = _read_array(path)
        if depth.ndim in (2, 3) and 3 <= depth.shape[-1] <= 10:
            return depth[..., :3].reshape(-1, 3)  # Points already, perhaps with colours or normals.
        depth = depth.squeeze()
    else:
        depth = _read_image(path)
    if depth.ndim != 2:
        raise NoFaceError(f"its shape {depth.shape} is neither an image's nor a list of points'")
    if intrinsics is None:
        raise NoFaceError(NEEDS_INTRINSICS)
    fx, fy, cx, cy = intrinsics
    height, width = depth.shape
    if not (0 <= cx <= width and 0 <= cy <= height):
        raise NoFaceError(
            f"the camera's centre ({cx:g}, {cy:g}) lies outside this image of {width} × {height} "
            "pixels; give the --intrinsics for this resolution"
        )
    rows, columns = np.nonzero(np.isfinite(depth) & (depth > 0) & (depth != 65535))
    z = depth[rows, columns].astype(np.float64)
    return np.column_stack([(columns - cx) * z / fx, (rows - cy) * z / fy, z])


def _read_array(path: Path) -> Array:
    with path.open("rb") as stream:
        try:
            array = read_npy(stream, path.stat().st_size)
        except ValueError as error:
            raise NoFaceError("it is truncated, or is not a NumPy array of numbers") from error
    if array.dtype.kind not in "iuf":
        raise NoFaceError("its array does not hold real numbers")
    return array


def _read_image(path: Path) -> Array:
    with opened(path) as image:
        if not is_deep(image):
            raise NoFaceError(
                "it is an 8-bit or colour picture, and a rendering of depth holds no distances; "
                "save the camera's 16-bit or float depth image"
            )
        check_points(image.width * image.height)
        arguments = image.tile[0][3] if isinstance(image, PpmImageFile) else None
        depth = np.asarray(image)
    if isinstance(arguments, tuple) and depth.dtype.kind != "f":
        # Pillow stretches a PGM's samples from 0..maxval to 0..65535. Rounding undoes that exactly.
        return np.where(depth == 65535, 0, np.rint(depth * (arguments[-1] / 65535)))
    return depth
