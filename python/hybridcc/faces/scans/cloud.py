"""A scan's points before its units are known."""

from contextlib import suppress

import numpy as np
import scipy

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError

_LEAST_POINTS = 300
_MOST_PIECES = 4
_MIXER = np.array([1, np.e, np.pi]) / 8  # Makes one number of a point, which is quicker to sort.


class Cloud:
    """Finite points. Half of them lie within `radius` of `centre`."""

    def __init__(self, points: Array) -> None:
        points = np.asarray(points, np.float64)
        if points.ndim != 2 or points.shape[1] != 3:
            raise NoFaceError(f"points must have the shape (n, 3), not {points.shape}")
        self.points = points if np.isfinite(points).all() else points[np.isfinite(points).all(1)]
        if (count := len(self.points)) < _LEAST_POINTS:
            raise NoFaceError(f"it has only {count} points, and a face needs {_LEAST_POINTS}")
        # Some scanners write every missing point as the origin, or as one huge number.
        some = self.points[:: 1 + count // 1000]
        some = some[np.unique(some @ _MIXER, return_index=True)[1]]
        self.centre = np.median(some, axis=0)
        self.radius = float(np.median(np.linalg.norm(some - self.centre, axis=1)))
        if not 1e-9 < self.radius < 1e9:
            raise NoFaceError("its points do not form a surface")

    def pieces(self) -> list["Cloud"]:
        """The largest separate things, such as a person and a wall, if there are several."""
        cells = np.floor((self.points - self.centre) * (6 / self.radius)).clip(-500, 500) + 500
        keys, cell_of = np.unique(cells @ [1, 1001, 1001**2], return_inverse=True)
        places = np.column_stack(np.unravel_index(keys.astype(int), (1001,) * 3))
        pairs = scipy.spatial.KDTree(places).query_pairs(1.8, output_type="ndarray")
        touching = scipy.sparse.coo_array(
            (np.ones(len(pairs)), tuple(pairs.T)), shape=(len(keys),) * 2
        )
        piece_of = scipy.sparse.csgraph.connected_components(touching, directed=False)[1][cell_of]
        sizes = np.bincount(piece_of)
        if sizes.max() > len(self.points) - _LEAST_POINTS:
            return []
        found = []
        for piece in np.argsort(-sizes)[:_MOST_PIECES]:
            with suppress(NoFaceError):
                found.append(Cloud(self.points[piece_of == piece]))
        return sorted(found, key=lambda cloud: cloud.radius)
