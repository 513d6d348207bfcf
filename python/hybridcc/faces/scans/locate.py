"""From a bare point cloud, in any pose and unit, to a face."""

import math
from collections.abc import Iterator
from itertools import product
from numbers import Real

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NO_FACE, PARTIAL_FACE, NoFaceError
from hybridcc.faces.scans.anatomy import TEMPLATES, HeightField
from hybridcc.faces.scans.cloud import Cloud
from hybridcc.faces.scans.face import Face
from hybridcc.faces.scans.quality import CLEAR, PLAUSIBLE, Attempt, assess
from hybridcc.faces.scans.template import finder

UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}

_USUAL = [1.0, 10.0, 1000.0]
_FARTHEST_MM = 20_000
_STIFFNESS = 0.1
# Likely noses to try: first a few, and if no clear face turns up, all that a bust has.
_FEW, _MANY = 12, 200
# The radius of a cloud that is anything from a bare face to a person's upper half.
_PERSON_MM = (34, 340)

_Search = tuple[Cloud, float, int]


def mm_per_unit_of(units: str | float) -> float:
    """The millimetres in a named unit, or the number itself. Raises ValueError for all else."""
    if isinstance(units, str) and units in UNITS:
        return UNITS[units]
    if isinstance(units, Real) and not isinstance(units, bool) and 0 < float(units) < math.inf:
        return float(units)
    raise ValueError(
        f"units must be one of {', '.join(UNITS)}, or a positive number of millimetres for each "
        f"unit of the file, not {units!r}"
    )


def locate(points: Array, units: str | float | None = None) -> Face:
    """Find the face among points of shape (n, 3). Raises NoFaceError if there is none.

    `units` is "mm", "cm", "m", "in", or the millimetres for each unit of the points.
    Without it, millimetres, centimetres and metres are tried, and then any other scale.
    """
    candidates = _USUAL if units is None else [mm_per_unit_of(units)]
    whole, best = Cloud(points), None
    for (cloud, scale, noses), shape in _searches(whole, candidates):
        attempt = _attempt(cloud, scale, noses, shape)
        if attempt.quality >= CLEAR:
            return attempt.face
        # Enough tries find a plausible face in anything, so it must be in something person-sized.
        fitting = _PERSON_MM[0] < cloud.radius * scale < _PERSON_MM[1]
        if fitting and (best is None or attempt.quality > best.quality):
            best = attempt
    if units is None and (resized := _at_any_scale(whole)):
        scale = resized.face.mm_per_unit
        usual = [unit for unit in _USUAL if 0.7 < scale / unit < 1 / 0.7]
        if not usual:
            return resized.face
        # An unusual face also fits better when resized a little, but its size is part of it.
        near = np.linalg.norm(resized.face.from_scan(whole.points) - [0, 15, -25], axis=1) < 85
        tries = (_attempt(Cloud(whole.points[near]), usual[0], _MANY, shape) for shape in TEMPLATES)
        if (again := max(tries, key=lambda attempt: attempt.quality)).quality > PLAUSIBLE - 0.1:
            return again.face
    if best is None or best.quality < PLAUSIBLE:
        partial = best is not None and best.likeness >= CLEAR and best.coverage > 0.4
        raise NoFaceError(PARTIAL_FACE if partial else NO_FACE)
    return best.face


def _searches(whole: Cloud, candidates: list[float]) -> Iterator[tuple[_Search, HeightField]]:
    """Where, at what scale, how hard and with which template to look, cheapest first."""

    def at_each_scale(cloud: Cloud, noses: int) -> list[_Search]:
        scales = [scale for scale in candidates if 25 < cloud.radius * scale < 2500]
        person_sized = [s for s in scales if _PERSON_MM[0] < cloud.radius * s < _PERSON_MM[1]]
        return [(cloud, scale, noses) for scale in person_sized or scales]

    yield from product(at_each_scale(whole, _FEW)[:1], TEMPLATES)
    pieces = whole.pieces()
    for cloud in pieces:
        yield from product(at_each_scale(cloud, _FEW), TEMPLATES[:1])
    for cloud in whole, *pieces:
        yield from product(at_each_scale(cloud, _MANY), TEMPLATES)


def _attempt(
    cloud: Cloud, mm_per_unit: float, noses: int, shape: HeightField = TEMPLATES[0]
) -> Attempt:
    points = (cloud.points - cloud.centre) * mm_per_unit
    if np.abs(points).max() > _FARTHEST_MM:
        points = points[np.abs(points).max(axis=1) <= _FARTHEST_MM]
    pose, depth, support = finder(shape).find(np.ascontiguousarray(points, "f4"), noses, _STIFFNESS)
    axes = pose[:3].astype(np.float64)
    origin = pose[3].astype(np.float64) / mm_per_unit + cloud.centre
    return assess(Face(depth, support > 0.3, axes, origin, mm_per_unit), cloud.points, shape)


def _at_any_scale(cloud: Cloud) -> Attempt | None:
    def best_of(scales: Array) -> Attempt:
        tries = (_attempt(cloud, float(scale), 2 * _FEW) for scale in scales)
        return max(tries, key=lambda attempt: attempt.quality)

    rough = best_of(np.geomspace(40, 260, 11) / cloud.radius)
    if rough.quality < PLAUSIBLE:
        return None
    best = best_of(rough.face.mm_per_unit * np.geomspace(0.85, 1 / 0.85, 9))
    return best if best.quality >= CLEAR else None
