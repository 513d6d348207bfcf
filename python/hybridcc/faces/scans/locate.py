"""From a bare point cloud, in any pose and unit, to a face."""

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.face import Face
from hybridcc.faces.scans.quality import CLEAR, PLAUSIBLE, Attempt, assess
from hybridcc.faces.scans.template import finder

UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}

_LEAST_POINTS = 300
_FARTHEST_MM = 20_000
_STIFFNESS = 0.1
# Likely noses to try: first a few, and if no clear face turns up, all that a bust has.
_FEW, _MANY = 12, 200


def locate(points: Array, units: str | None = None) -> Face:
    """Find the face among points of shape (n, 3). Raises NoFaceError if there is none.

    Without `units`, millimetres, centimetres and metres are tried, and then any other scale.
    """
    cloud = _Cloud(points)
    # Half the points of a bare face lie within 45 mm of its middle, and of a bust within 200 mm.
    scales = [s for s in (1.0, 10.0, 1000.0) if 25 < cloud.radius * s < 2500]
    scales = [UNITS[units]] if units else sorted(scales, key=lambda s: cloud.radius * s < 35)
    best = None
    for noses in _FEW, _MANY:
        for scale in scales:
            attempt = cloud.attempt(scale, noses)
            if attempt.quality >= CLEAR:
                return attempt.face
            # Enough tries find a plausible face in anything, so only the likeliest scale may.
            if scale == scales[0] and (best is None or attempt.quality > best.quality):
                best = attempt
    if units is None and (best is None or best.quality < PLAUSIBLE):
        best = _at_any_scale(cloud) or best
    if best is None or best.quality < PLAUSIBLE:
        partial = best is not None and best.likeness >= CLEAR and best.coverage > 0.4
        raise NoFaceError("too little of the face was scanned" if partial else "no face was found")
    return best.face


class _Cloud:
    """Finite points, and where the bulk of them lies."""

    def __init__(self, points: Array) -> None:
        points = np.asarray(points, np.float64)
        if points.ndim != 2 or points.shape[1] != 3:
            raise NoFaceError(f"points must have the shape (n, 3), not {points.shape}")
        self.points = points if np.isfinite(points).all() else points[np.isfinite(points).all(1)]
        if (count := len(self.points)) < _LEAST_POINTS:
            raise NoFaceError(f"it has only {count} points, and a face needs {_LEAST_POINTS}")
        # Some scanners write every missing point as the origin, or as one huge number.
        some = np.unique(self.points[:: 1 + count // 2000], axis=0)
        self.centre = np.median(some, axis=0)
        self.radius = float(np.median(np.linalg.norm(some - self.centre, axis=1)))
        if not 1e-9 < self.radius < 1e9:
            raise NoFaceError("its points do not form a surface")

    def attempt(self, mm_per_unit: float, noses: int) -> Attempt:
        points = (self.points - self.centre) * mm_per_unit
        if np.abs(points).max() > _FARTHEST_MM:
            points = points[np.abs(points).max(axis=1) <= _FARTHEST_MM]
        pose, depth, support = finder().find(np.ascontiguousarray(points, "f4"), noses, _STIFFNESS)
        axes = pose[:3].astype(np.float64)
        origin = pose[3].astype(np.float64) / mm_per_unit + self.centre
        return assess(Face(depth, support > 0.3, axes, origin, mm_per_unit), self.points)


def _at_any_scale(cloud: _Cloud) -> Attempt | None:
    def best_of(scales: Array) -> Attempt:
        tries = (cloud.attempt(float(scale), 2 * _FEW) for scale in scales)
        return max(tries, key=lambda attempt: attempt.quality)

    rough = best_of(np.geomspace(40, 260, 11) / cloud.radius)
    if rough.quality < PLAUSIBLE:
        return None
    best = best_of(rough.face.mm_per_unit * np.geomspace(0.85, 1 / 0.85, 9))
    return best if best.quality >= CLEAR else None
