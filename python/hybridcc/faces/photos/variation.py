"""How two photos of one person differ: in framing, pose, expression and light."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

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
        lamps.append(ndimage.zoom(ratio, 2, order=1))
    return np.array(lamps, np.float32)


def retake(photos: Floats, variety: Variety, rng: np.random.Generator) -> Floats:
    """The same people on another day."""
    count = len(photos)

    def amounts(deviation: float) -> Floats:
        return variety.movement * deviation * rng.standard_normal((count, 1, 1), np.float32)

    def bends() -> Floats:
        down, across = (frame.smoother(size, 10, 16) for size in frame.SHAPE)
        noise = rng.standard_normal((count, len(down), len(across)), np.float32)
        return np.float32(30 * variety.movement**2) * (down.T @ noise @ across)

    photos = np.where(rng.random((count, 1, 1)) < variety.mirrored, photos[..., ::-1], photos)
    roll, growth = amounts(0.06), amounts(0.05)
    dx = amounts(2) + (growth + amounts(0.017)) * X - roll * Y + amounts(3.5) * _MIDDLE + bends()
    dy = amounts(2) + growth * Y + roll * X + amounts(2.5) * _MIDDLE + bends()
    places = Y - Y.min() + dy, X - X.min() + dx
    moved = frame.levelled(resample(np.abs(photos), *places))
    relit = rng.random(count) < variety.relit
    moved[relit] *= _lamps()[rng.integers(len(_lamps()), size=relit.sum())]
    moved = np.maximum(moved + 0.005 * rng.standard_normal(moved.shape, np.float32), 0)
    real = frame.real_pixels(photos)
    return moved if real.all() else frame.marked(moved, resample(real, *places) > 0.5)
