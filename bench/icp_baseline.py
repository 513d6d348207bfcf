"""The classic peer: multi-start ICP to a mean face, then the nearest upper-face depth map."""

from pathlib import Path

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from hybridcc.arrays import Array
from hybridcc.faces import read_points
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import generic_depth

# The nose, eyes and forehead.
_UPPER = (grid.Y > -6) & (grid.Y < 70) & (np.abs(grid.X) < np.where(grid.Y > 24, 46, 16))
_DEPTH = generic_depth(grid.X, grid.Y)
_UP, _ACROSS = (np.gradient(_DEPTH, grid.STEP_MM, axis=axis) for axis in (0, 1))
_NORMALS = np.dstack([-_ACROSS, -_UP, _UP * 0 + 1]) / np.sqrt(1 + _UP**2 + _ACROSS**2)[..., None]
_MEAN = np.dstack([grid.X, grid.Y, _DEPTH, _NORMALS])
_PLANES = np.linalg.qr(np.dstack([grid.X, grid.Y, np.ones(grid.SHAPE)])[_UPPER])[0]
_TURNS = [(yaw, pitch) for yaw in (-30, 0, 30) for pitch in (-20, 0, 20)]


def _icp(tree: KDTree, model: Array, turn: Array, shift: Array) -> tuple[float, Array, Array]:
    """Trimmed point-to-plane ICP, which ends once it stands still."""
    for _ in range(30):
        distances, nearest = tree.query(model[:, :3] @ turn.T + shift)
        kept = distances <= np.quantile(distances, 0.85)
        points, normals = np.hsplit(model[kept], 2)
        gaps = (((tree.data[nearest[kept]] - shift) @ turn - points) * normals).sum(axis=1)
        step = np.linalg.lstsq(np.hstack([np.cross(points, normals), normals]), gaps)[0]
        turn, shift = turn @ Rotation.from_rotvec(step[:3]).as_matrix(), shift + turn @ step[3:]
        if np.abs(step * [50, 50, 50, 1, 1, 1]).max() < 0.05:
            break
    return distances[kept].mean(), turn, shift


def depth_map(path: Path) -> Array:
    """Unlike hybridcc, it is told that the scan is upright, in millimetres, and faces +z."""
    points = read_points(path)
    tree = KDTree(points, compact_nodes=False, balanced_tree=False)
    # Start from the foremost point along each of nine directions, leaving out lone spikes.
    solid = points[::4][tree.query(points[::4], [6])[0][:, 0] < 5]
    starts = (Rotation.from_euler("yx", turn, degrees=True).as_matrix() for turn in _TURNS)
    coarse = _MEAN[grid.CENTRAL & (grid.Y > -40)][::4]
    fits = [_icp(tree, coarse, turn, solid[np.argmax(solid @ turn[:, 2])]) for turn in starts]
    _, turn, shift = _icp(tree, _MEAN[_UPPER], *min(fits, key=lambda fit: fit[0])[1:])

    x, y, z = ((points - shift) @ turn).T
    near = (np.abs(x) < 52) & (y > -12) & (y < 76) & (z > -70) & (z < 25)
    if near.sum() < 100:
        return np.zeros(_UPPER.sum())
    surface = LinearNDInterpolator(np.column_stack([x, y])[near], z[near])
    depth = surface(grid.X[_UPPER], grid.Y[_UPPER])
    relief = np.nan_to_num(depth - _DEPTH[_UPPER])
    return relief - _PLANES @ (_PLANES.T @ relief)  # Without what is left of the head's tilt.


def nearest(gallery: Array, path: Path) -> int:
    return int(cdist(depth_map(path)[None], gallery, "cityblock").argmin())
