"""Whether a fitted surface is a face. The template settles on anything, so somebody must ask."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from hybridcc.arrays import Array
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import HeightField, bump, upper_face
from hybridcc.faces.scans.face import Face

CLEAR, PLAUSIBLE = 0.75, 0.55


def _relief(depth: Array) -> Array:
    """Features the size of a nose or an eye socket, without the head's curve or the noise."""
    return ndimage.gaussian_filter(depth, 0.8) - ndimage.gaussian_filter(depth, 3)


@cache
def _generic(shape: HeightField) -> tuple[Array, Array]:
    depth = shape(grid.X, grid.Y)
    return depth, _relief(depth)


def _nose_height(depth: Array) -> float:
    return float(np.average(depth, weights=_TIP) - np.average(depth, weights=_BRIDGE))


_UPPER_FACE = upper_face(grid.X, grid.Y)
_WHOLE = grid.CENTRAL & (grid.Y < 60)
_BRIDGE, _TIP = (bump(grid.X, grid.Y, 0, y, 4, 4) for y in (40, 3))
_NOSE = bump(grid.X, grid.Y, 0, 10, 8, 14)


@dataclass(frozen=True)
class Attempt:
    face: Face
    likeness: float  # The correlation of its relief with the generic face's, less any penalties.
    coverage: float  # The share of the nose and of the upper face that one side or the other shows.

    @property
    def quality(self) -> float:
        return self.likeness - max(0, 0.95 - self.coverage)


def assess(face: Face, points: Array, shape: HeightField) -> Attempt:
    generic, generic_relief = _generic(shape)
    weights = _UPPER_FACE * face.seen + 1e-9

    def mean(values: Array) -> float:
        return float((weights * values).sum() / weights.sum())

    a, b = (relief - mean(relief) for relief in (_relief(face.depth), generic_relief))
    likeness = mean(a * b) / np.sqrt(mean(a * a) * mean(b * b) + 1e-12)
    # Faces lie within some 6 mm of the generic one, are nearly symmetric, have a nose, and are
    # thin sheets.
    likeness -= 0.05 * max(0, np.sqrt(mean(np.square(face.depth - generic))) - 6)
    asymmetry_mm = np.sqrt(mean(np.square(face.depth - face.depth[:, ::-1])))
    likeness -= 0.05 * max(0, asymmetry_mm - 4.5)
    likeness -= 0.04 * max(0, 8 - _nose_height(face.depth))
    likeness -= max(0, 0.7 - _share_on_surface(face, points))

    # A whole nose between two sides that agree to a millimetre is no accident.
    if likeness > 0.6 and asymmetry_mm < 1.2 and np.average(face.seen, weights=_NOSE) > 0.9:
        likeness += 0.15

    # Holes with face all around them, as at the eyes and brows, are normal.
    either = face.seen | face.seen[:, ::-1]
    bridged = ndimage.grey_closing(either, 13)
    coverage = min(np.average(bridged, weights=part) for part in (_UPPER_FACE, _NOSE))
    # But a surface that only bridges a gap is the generic face's own, and proves nothing.
    coverage = min(coverage, *(np.average(either, weights=part) / 0.78 for part in (_NOSE, _WHOLE)))
    return Attempt(face, float(likeness), float(coverage))


def _share_on_surface(face: Face, points: Array) -> float:
    """Of the points near the middle of the face, how many lie on it."""
    x, y, z = face.from_scan(points[:: 1 + len(points) // 5000]).T
    middle = (np.abs(x) < 35) & (y > -10) & (y < 70)
    nodes = np.array([y[middle] - grid.YS[0], x[middle] - grid.XS[0]]) / grid.STEP_MM
    misses = np.abs(z[middle] - ndimage.map_coordinates(face.depth, nodes, order=1))
    return float((misses < 4).sum() / max(1, (misses < 20).sum()))
