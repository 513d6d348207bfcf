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

_UPPER = grid.CENTRAL & (grid.Y > -15) & (grid.Y < 66) & (np.abs(grid.X) < 46)
_MEAN = np.dstack([grid.X, grid.Y, generic_depth(grid.X, grid.Y)])
_TURNS = [(yaw, pitch) for yaw in (-30, 0, 30) for pitch in (-20, 0, 20)]


def _icp(
    tree: KDTree, model: Array, turn: Array, shift: Array, steps: int
) -> tuple[float, Array, Array]:
    """Trimmed point-to-point ICP, which ends early once it stands still."""
    error = np.inf
    for _ in range(steps):
        distances, nearest = tree.query(model @ turn.T + shift)
        kept = distances <= np.quantile(distances, 0.85)
        ours, theirs = model[kept], tree.data[nearest[kept]]
        u, _, vt = np.linalg.svd((theirs - theirs.mean(0)).T @ (ours - ours.mean(0)))
        turn = u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt
        shift = theirs.mean(0) - turn @ ours.mean(0)
        previous, error = error, distances[kept].mean()
        if previous - error < 1e-3:
            break
    return error, turn, shift


def depth_map(path: Path) -> Array:
    """Unlike hybridcc, it is told that the scan is upright, in millimetres, and faces +z."""
    points = read_points(path)
    tree = KDTree(points, compact_nodes=False, balanced_tree=False)
    # Start from the foremost point along each of nine directions, leaving out lone spikes.
    solid = points[::4][tree.query(points[::4], [6])[0][:, 0] < 5]
    starts = (Rotation.from_euler("yx", turn, degrees=True).as_matrix() for turn in _TURNS)
    coarse = _MEAN[grid.CENTRAL][::7]
    fits = [_icp(tree, coarse, turn, solid[np.argmax(solid @ turn[:, 2])], 20) for turn in starts]
    _, turn, shift = _icp(tree, _MEAN[_UPPER], *min(fits, key=lambda fit: fit[0])[1:], 30)

    x, y, z = ((points - shift) @ turn).T
    near = (np.abs(x) < 52) & (y > -21) & (y < 72) & (z > -70) & (z < 25)
    surface = LinearNDInterpolator(np.column_stack([x, y])[near], z[near])
    depth = surface(grid.X[_UPPER], grid.Y[_UPPER])
    return np.where(np.isnan(depth), _MEAN[_UPPER][:, 2], depth)


def nearest(gallery: Array, path: Path) -> int:
    return int(cdist(depth_map(path)[None], gallery, "cityblock").argmin())
