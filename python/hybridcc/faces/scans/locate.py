"""From a bare point cloud, in any pose and unit, to a face."""

import math
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats
from hybridcc.faces.errors import NO_FACE, PARTIAL_FACE, NoFaceError
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.aligner import Alignment, aligner
from hybridcc.faces.scans.anatomy import bump, upper_face
from hybridcc.faces.scans.cloud import Cloud
from hybridcc.faces.scans.face import Face
from hybridcc.faces.scans.finder import STIFFNESS, finder

UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}

_COMMON_UNITS = [1.0, 10.0, 1000.0]
_FARTHEST_MM = 20_000
# The aligner's confidence that ends a search, and the least that will do when all has been tried.
_CLEAR, _PLAUSIBLE = 0.9, 0.5
# Likely noses to try, and poses that the aligner gets. Hair and shoulders have many false noses.
_QUICK, _MODEST, _WIDE, _THOROUGH = (5, 4), (24, 16), (60, 32), (200, 64)
# The radius of a cloud that is anything from a bare face to a person's upper half.
_PERSON_MM = (34, 340)
_LEAST_COVERAGE = 0.6
_SPACING_MM = 2.2  # Closer points are averaged.

_UPPER_FACE, _NOSE = upper_face(grid.X, grid.Y), bump(grid.X, grid.Y, 0, 10, 8, 14)
_WHOLE = grid.CENTRAL & (grid.Y < 60)
_BAND_UP, _BAND_ACROSS = (
    np.tri(n, k=6, dtype="f4") - np.tri(n, k=-7, dtype="f4") for n in grid.SHAPE
)

_Search = tuple[Cloud, float, tuple[int, int]]


class _Found(NamedTuple):
    cloud: Cloud
    mm_per_unit: float
    points: Floats  # In millimetres, about the cloud's centre.
    alignment: Alignment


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
    whole = Cloud(points)
    found = _best(_searches(whole, _COMMON_UNITS if units is None else [mm_per_unit_of(units)]))
    if units is None:
        scales = np.geomspace(260, 40, 9) / whole.radius
        found = found or _best((whole, float(scale), _MODEST) for scale in scales)
        if found and not (
            found.mm_per_unit in _COMMON_UNITS and abs(found.alignment.size - 1) < 0.2
        ):
            found = _at_typical_size(found)
    if found is None or found.alignment.confidence < _PLAUSIBLE:
        raise NoFaceError(NO_FACE)

    pose, depth, support = finder().resample(found.points, found.alignment.pose, STIFFNESS)
    if _coverage(seen := support > 0.3) < _LEAST_COVERAGE:
        raise NoFaceError(PARTIAL_FACE)
    origin = pose[3].astype(np.float64) / found.mm_per_unit + found.cloud.centre
    return Face(
        depth, seen, pose[:3].astype(np.float64), origin, found.mm_per_unit, found.alignment.size
    )


def _searches(whole: Cloud, candidates: list[float]) -> Iterator[_Search]:
    """Where, at what scale and how hard to look, cheapest first."""

    def at_each_scale(cloud: Cloud, effort: tuple[int, int]) -> list[_Search]:
        scales = [scale for scale in candidates if 25 < cloud.radius * scale < 2500]
        person_sized = [s for s in scales if _PERSON_MM[0] < cloud.radius * s < _PERSON_MM[1]]
        return [(cloud, scale, effort) for scale in person_sized or scales]

    yield from at_each_scale(whole, _QUICK)
    yield from at_each_scale(whole, _MODEST)
    yield from at_each_scale(whole, _WIDE)
    pieces = whole.pieces()
    for effort, clouds in (_MODEST, pieces), (_THOROUGH, [whole, *pieces]):
        for cloud in clouds:
            yield from at_each_scale(cloud, effort)


def _best(searches: Iterable[_Search]) -> _Found | None:
    best, least = None, _PLAUSIBLE
    for cloud, mm_per_unit, effort in searches:
        points = _in_mm(cloud, mm_per_unit)
        if poses := finder().candidates(points, *effort):
            alignment = aligner()(points, np.array(poses))
            if alignment.confidence >= least:
                best, least = _Found(cloud, mm_per_unit, points, alignment), alignment.confidence
        if least >= _CLEAR:
            break
    return best


def _in_mm(cloud: Cloud, mm_per_unit: float) -> Floats:
    points = (cloud.points - cloud.centre) * mm_per_unit
    if np.abs(points).max() > _FARTHEST_MM:
        points = points[np.abs(points).max(axis=1) <= _FARTHEST_MM]
    return _core.thin(np.ascontiguousarray(points, np.float32), _SPACING_MM)


def _at_typical_size(found: _Found) -> _Found:
    """A face's size is part of it, so a usual unit is taken if it is nearly right."""

    def rescaled(old: _Found, mm_per_unit: float) -> _Found:
        points, pose = _in_mm(old.cloud, mm_per_unit), old.alignment.pose.copy()
        pose[3] *= mm_per_unit / old.mm_per_unit
        return _Found(old.cloud, mm_per_unit, points, aligner()(points, pose[None]))

    for _ in range(4):
        found = rescaled(found, found.mm_per_unit / found.alignment.size)
    usual = [unit for unit in _COMMON_UNITS if 0.7 < found.mm_per_unit / unit < 1 / 0.7]
    return rescaled(found, usual[0]) if usual else found


def _dilated(mask: Array) -> Array:
    """By a square of 13 nodes."""
    return _BAND_UP @ mask @ _BAND_ACROSS > 0


def _coverage(seen: Array) -> float:
    """The share of the nose and of the upper face that one side or the other shows."""
    either = seen | seen[:, ::-1]
    # Holes with face all around them, as at the eyes and brows, are normal.
    bridged = ~_dilated(~_dilated(either))
    shares = [np.average(bridged, weights=part) for part in (_UPPER_FACE, _NOSE)]
    return float(min(*shares, *(np.average(either, weights=p) / 0.78 for p in (_NOSE, _WHOLE))))
