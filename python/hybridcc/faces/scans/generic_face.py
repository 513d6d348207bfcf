"""Tabulates the generic face for the native search. Run it after changing anatomy.py.

Usage: python -m hybridcc.faces.scans.generic_face
"""

from typing import Any

import numpy as np
from scipy import ndimage

from hybridcc.arrays import Array
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import bump, generic_depth, rigidity, sideways, upper_face
from hybridcc.faces.scans.finder import CORNER, FILE, SHAPE, VOXEL_MM

_REACH_MM = 22


def _normals(x: Array, y: Array) -> Array:
    slope_x = (generic_depth(x + 1.5, y) - generic_depth(x - 1.5, y)) / 3
    slope_y = (generic_depth(x, y + 1.5) - generic_depth(x, y - 1.5)) / 3
    normals = np.stack([-slope_x, -slope_y, np.ones_like(x)], axis=-1)
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def _nearest_samples(points: Array, inner: Array) -> Array:
    """For each voxel the nearest sample; -1 if that is far away, or on the rim."""
    owner = np.full(SHAPE, -1, np.int16)
    voxels = ((points - CORNER) / VOXEL_MM).astype(int)
    owner[tuple(voxels.T)] = np.where(inner, np.arange(len(points)), -2)
    distance, source = ndimage.distance_transform_edt(owner == -1, VOXEL_MM, return_indices=True)
    return np.where(distance < _REACH_MM, np.maximum(owner[tuple(source)], -1), -1).astype(np.int16)


def tables() -> dict[str, Any]:
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(-69, 70, 1.0), np.arange(-80, 90, 1.0)))
    on_face = sideways(x, y) < 0.9
    x, y = x[on_face], y[on_face]
    points = np.column_stack([x, y, generic_depth(x, y)])
    inner = (sideways(x, y) < 0.86) & (y > -77) & (y < 86)
    telling = 0.3 + 0.7 * upper_face(x, y) + 2 * bump(x, y, 0, 8, 16, 24)
    trust = _normals(grid.X, grid.Y)[..., 2] ** 2 * (sideways(grid.X, grid.Y) < 0.95)
    return {
        "points": points.astype(np.float32),
        "normals": _normals(x, y).astype(np.float32),
        "telling": telling.astype(np.float32),
        "rigid": rigidity(x, y).astype(np.float32),
        "nearest": _nearest_samples(points, inner).ravel(),
        "depth": generic_depth(grid.X, grid.Y).astype(np.float32),
        "trust": trust.astype(np.float32),
    }


if __name__ == "__main__":
    np.savez_compressed(FILE, **tables())
