"""Proposes places for faces, with the LBP cascade that scikit-image ships."""

import math
from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array
from hybridcc.faces.photos.poses import Poses, Window

_SIDE, _STAGES = 24, 20  # Of the cascade.
_BOX = Window((_SIDE, _SIDE), 9.6, 12 + 9.3j)
SPAN_SHARE = _BOX.span / _SIDE  # Of a window's side.
_GROWTH = 1.25  # From one size of window to the next.
_LEAST_STAGES = 10  # A window that fails late may still be near a face.


class Search(NamedTuple):
    """Faces that are turned clockwise by `roll_deg`, from a `least` share of the longer side up."""

    roll_deg: float
    least: float


@cache
def cascade() -> _core.LbpCascade:
    from skimage import data

    root = ElementTree.parse(data.lbp_frontal_face_cascade_filename())
    blocks = [list(map(int, (rect.text or "").split())) for rect in root.iterfind(".//rect")]

    def stump(node: ElementTree.Element) -> _core.Stump:
        _, _, block, *patterns = map(int, node.findtext("internalNodes", "").split())
        return _core.Stump(
            blocks[block], patterns, list(map(float, node.findtext("leafValues", "").split()))
        )

    stages = [
        _core.Stage(
            list(map(stump, stage.iterfind("weakClassifiers/_"))),
            float(stage.findtext("stageThreshold", "")),
        )
        for stage in root.iterfind(".//stages/_")
    ]
    return _core.LbpCascade(_SIDE, stages)


def proposals(
    picture: _core.Picture, size: tuple[int, int], searches: list[Search]
) -> tuple[Poses, Array]:
    """Poses in a picture of this width and height, best first, and the windows' votes for each."""
    found = []
    for roll_deg, least in searches:
        side, heading = max(1.2 * _SIDE, least * max(size)), np.exp(1j * np.radians(roll_deg))
        while side < 1.2 * min(size):
            found.append(_windows(picture, size, heading * side / _SIDE))
            side *= _GROWTH
    if not found:
        return np.empty((0, 2), complex), np.empty(0)
    return _merged(*map(np.concatenate, zip(*found, strict=True)))


def _windows(picture: _core.Picture, size: tuple[int, int], step: complex) -> tuple[Poses, Array]:
    """Those that get far, on a grid whose pixels are a `step` apart and that covers the picture."""
    along = np.abs([[step.real, step.imag], [step.imag, step.real]]) @ size / abs(step) ** 2
    columns, rows = (math.ceil(length) + _SIDE // 3 for length in along)
    corner = complex(*size) / 2 - step * complex(columns, rows) / 2
    first, steps = np.array([[corner + step * (0.5 + 0.5j)], [step]], np.complex64)
    stride = 1 + (rows * columns > 2000)
    stages = np.empty([max(0, (n - _SIDE) // stride + 1) for n in (rows, columns)], np.uint8)
    cascade().scan(picture.sample(first, steps, rows, columns)[0], stride, stages)
    down, across = np.nonzero(stages >= _LEAST_STAGES)
    eyes = corner + step * (stride * (across + 1j * down) + _BOX.eyes)
    return np.column_stack([eyes, np.full(len(eyes), step * _BOX.span)]), _votes(
        stages[down, across]
    ) * stride**2


def _votes(stages: Array) -> Array:
    return np.exp2((stages - float(_STAGES)) / 2)


def _merged(poses: Poses, votes: Array) -> tuple[Poses, Array]:
    """The best window gathers those near it, and so on."""
    order = np.argsort(-votes, kind="stable")[:3000]
    poses, votes, merged = poses[order], votes[order], list[tuple[complex, ...]]()
    while len(poses) and len(merged) < 400:
        near = (np.abs(poses - poses[0]) < np.abs(poses[0, 1]) * np.array([0.45, 0.55])).all(axis=1)
        merged.append((*(votes[near] @ poses[near] / votes[near].sum()), votes[near].sum()))
        poses, votes = poses[~near], votes[~near]
    found = np.array(sorted(merged, key=lambda row: -row[2].real)).reshape(-1, 3)
    return found[:, :2], found[:, 2].real
