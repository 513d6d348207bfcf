"""A procedural face: a few smooth curves and bumps, with an adult's typical proportions.

It is the template that scans are registered to, and the source of all synthetic people. Nothing in
it is fitted to scans. Coordinates are those of `grid`.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from hybridcc.arrays import Array


def _curve(*knots: tuple[float, float]) -> Callable[[Array], Array]:
    places, values = np.transpose(knots)
    smooth = cache(lambda: scipy.interpolate.PchipInterpolator(places, values))
    return lambda y: smooth()(np.clip(y, places[0], places[-1]))


# By height: the midline without the nose and lips, and half the width of the head.
_MIDLINE = _curve(
    (-104, -66), (-86, -35), (-70, -22), (-52, -22), (-30, -19), (-10, -21), (10, -26), (34, -28),
    (56, -19), (80, -23), (105, -36), (130, -75),
)  # fmt: skip
_HALF_WIDTH = _curve((-104, 32), (-70, 50), (-35, 65), (10, 74), (60, 74), (100, 68), (130, 48))
# How sharply the sides fall away: the jaw is pointed, and the cheekbones are square.
_SQUARENESS = _curve((-70, 1.8), (-30, 1.9), (10, 2.7), (40, 2.5), (70, 2.1))
# The nose's height above that midline, and half its width.
_RIDGE = _curve((-19, 0), (-14, 5), (-7, 19), (0, 25), (8, 24), (26, 15), (40, 6), (54, 0))
_NOSE_WIDTH = _curve((-14, 12), (-3, 15), (8, 13.5), (25, 10.5), (45, 10.5))
# Each is mirrored: x, y, the spread in x and in y, and the height.
_BUMPS = (
    (14, -2, 4.5, 6, 4.5),  # nostril wings
    (21, 35, 10, 9, -6),  # eye sockets
    (40, 34, 11, 9, -2),
    (32, 35, 8, 5.5, 4),  # eyeballs
    (30, 53, 15, 6, 2),  # brows
    (30, 5, 10, 16, -2),  # beside the nose
    (0, -27, 14, 5.5, 6),  # lips
    (0, -40, 13, 4.5, 5),
    (0, -34, 20, 2, -2),
)


def bump(
    x: Array, y: Array, at_x: Array | float, at_y: Array | float, wide: float, tall: float
) -> Array:
    return np.exp(-0.5 * (((x - at_x) / wide) ** 2 + ((y - at_y) / tall) ** 2))


def sideways(x: Array, y: Array) -> Array:
    """0 on the midline, and 1 at the edge of the head."""
    return np.abs(x) / _HALF_WIDTH(y)


def generic_depth(x: Array, y: Array) -> Array:
    """The height of the generic face. Beyond the head's edge it stays level."""
    squareness = _SQUARENESS(y)
    fall = 1 - (1 - np.minimum(sideways(x, y), 1) ** squareness) ** 0.5
    depth = _MIDLINE(y) - 78 * fall + _RIDGE(y) * np.exp(-(np.abs(x / _NOSE_WIDTH(y)) ** 2.2))
    for at_x, at_y, wide, tall, height in _BUMPS:
        for side in {at_x, -at_x}:
            depth = depth + height * bump(x, y, side, at_y, wide, tall)
    return depth


def upper_face(x: Array, y: Array) -> Array:
    """Near 1 on the nose and around the eyes; near 0 where the mouth or hair can move things."""
    return np.exp(-((x / 48) ** 4) - ((y - 30) / 45) ** 4)


def rigidity(x: Array, y: Array) -> Array:
    """The upper face, but mainly the T of nose and forehead, since a smile lifts the cheeks."""
    cheeks = np.minimum(1, 1.3 * bump(np.abs(x), y, 38, 2, 15, 20))
    return upper_face(x, y - 4) * (1 - 0.9 * cheeks)
