"""A network that sees the pixels around a pose, and says whether a face is there, and where."""

from functools import cache
from pathlib import Path

import numpy as np

from hybridcc.arrays import Floats
from hybridcc.cascade.local import Tower
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.poses import Window
from hybridcc.io.archive import read_archive

FILE = Path(__file__).parents[1] / "weights/photo_aligner.hcc"
WINDOW = Window((48, 48), 16, 24 + 18j)
# The network's outputs, and the unit of the first.
MOTION, LOGIT = slice(4), 4
MOTION_STEP = 0.25


def inputs_of(cuts: Floats) -> Floats:
    """What is left of each cut at equal contrast, without its shading or its padding."""
    real = frame.real_pixels(cuts)
    logs = np.log(frame.levelled(cuts) + np.float32(0.15))
    detail = (logs - frame.blur(logs, 4)) * real
    return np.asarray(detail / (frame.blur(np.abs(detail), 6) + np.float32(0.03)))


@cache
def aligner() -> Tower:
    return Tower.from_contents(*read_archive(FILE))
