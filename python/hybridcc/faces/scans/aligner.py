"""A network that sees the points around a pose, and says whether a face is there, and where."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.cascade.local import Tower
from hybridcc.faces.scans.poses import moved
from hybridcc.io.archive import read_archive
from hybridcc.parallel import single_engine

FILE = Path(__file__).parents[1] / "weights/aligner.hcc"
SPACING_MM = 4.0  # Of the points that it sees.
# The network's outputs, and the units of the first and the last.
MOTION, LOGIT, LOG_SIZE = slice(6), 6, 7
MOTION_MM, SIZE_STEP = 10, 0.1


class Alignment(NamedTuple):
    pose: Floats
    confidence: float  # That this is a face's pose, to within about a centimetre.
    size: float  # Against a typical face.


@dataclass(frozen=True)
class Aligner:
    tower: Tower

    def __call__(self, points: Floats, poses: Floats) -> Alignment:
        """The candidates are all corrected, again and again, and the less likely drop out."""
        cloud, engine = _core.thin(points, SPACING_MM), single_engine()
        for share in 1 / 2, 1 / 2, 1 / 2, 0, 0:
            outputs = self.tower.run(engine, _core.occupancy(cloud, poses))
            kept = np.argsort(-outputs[:, LOGIT])[: max(1, round(share * len(poses)))]
            poses, best = moved(poses[kept], MOTION_MM * outputs[kept, MOTION]), outputs[kept[0]]
        confidence = (1 + math.tanh(best[LOGIT] / 2)) / 2  # The logistic function.
        return Alignment(poses[0], confidence, float(np.exp(SIZE_STEP * best[LOG_SIZE])))

    def size_of(self, points: Floats) -> float:
        """Of a face whose points are in its own frame."""
        cells = _core.occupancy(_core.thin(points, SPACING_MM), np.eye(4, 3, dtype=np.float32))
        return float(np.exp(SIZE_STEP * self.tower.run(single_engine(), cells)[0, LOG_SIZE]))


@cache
def aligner() -> Aligner:
    return Aligner(Tower.from_contents(*read_archive(FILE)))
