"""How two photos of one person differ: in framing, pose, expression and light."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from hybridcc.arrays import Floats
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.frame import X, Y
from hybridcc.faces.photos.synthetic import View, shading
from hybridcc.faces.scans.anatomy import generic_depth
from hybridcc.faces.warping import resample


class Variety(NamedTuple):
    movement: float  # 1 is that of a sitter who is not held still.
    mirrored: float  # Shares of the copies.
    relit: float


CASUAL = Variety(1, 0.5, 0.3)
STEADY = Variety(0.3, 0, 0.7)

_MIDDLE = np.exp(-0.5 * ((X / 20) ** 2 + ((Y - 8) / 30) ** 2))  # What moves when the head turns.


@cache
def _lamps() -> Floats:
    """Light from many directions over frontal light, on a generic face in any tight framing."""
    rng, lamps = np.random.default_rng(0), []
    for width in rng.uniform(110, 170, 96):
        view = View(width, rng.normal(0, 3), 0.45 * (width - 110) + rng.normal(3, 5), (40, 32))
        depth = generic_depth(*view.places())
        lamp = shading(depth, view.step_mm, rng.uniform(-90, 90), rng.uniform(-30, 45))
        ratio = (lamp + np.exp(rng.uniform(-3.5, -1))) / (shading(depth, view.step_mm, 0, 0) + 0.5)
        lamps.append(scipy.ndimage.zoom(ratio, 2, order=1))
    return np.array(lamps, np.float32)


def retake(photos: Floats, variety: Variety, rng: np.random.Generator) -> Floats:
    """The same people on another day."""
    count = len(photos)

    photos = np.where(rng.random((count, 1, 1)) < variety.mirrored, photos[..., ::-1], photos)
    rows, columns = _places(count, variety.movement, rng)
    moved = frame.levelled(resample(np.abs(photos), rows, columns))
    relit = np.flatnonzero(rng.random(count) < variety.relit)
    for i, lamp in zip(relit, rng.integers(len(_lamps()), size=len(relit)), strict=True):
        moved[i] *= _lamps()[lamp]
    for picture in moved:
        picture += 0.005 * rng.standard_normal(frame.SHAPE, np.float32)
    np.maximum(moved, 0, out=moved)
    if not np.signbit(photos).any():
        return moved
    return frame.marked(moved, resample(frame.real_pixels(photos), rows, columns) > 0.5)


@cache
def _motions() -> Floats:
    """A row for each way in which pixels move: a shift, two slopes, a turned head, and bends."""
    down, across = (frame.smoother(size, 10, 16) for size in frame.SHAPE)
    whole = np.reshape([np.ones_like(X), X, Y, _MIDDLE], (4, -1))
    return np.vstack([whole, np.kron(down, across)], dtype=np.float32)


def _places(count: int, movement: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The rows and the columns from which each copy takes its pixels."""

    def amounts(deviation: float, each: int = 1) -> Floats:
        return movement * deviation * rng.standard_normal((count, each), np.float32)

    roll, growth, bends = amounts(0.06), amounts(0.05), (30 * movement, len(_motions()) - 4)
    across = [
        amounts(2) - X.min(),
        1 + growth + amounts(0.017),
        -roll,
        amounts(3.5),
        amounts(*bends),
    ]
    down = [amounts(2) - Y.min(), roll, 1 + growth, amounts(2.5), amounts(*bends)]
    rows, columns = ((np.hstack(w) @ _motions()).reshape(-1, *frame.SHAPE) for w in (down, across))
    return rows, columns
