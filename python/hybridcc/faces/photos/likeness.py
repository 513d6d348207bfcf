"""How much a frame looks like a face: how its edges lie, against those of a synthetic face."""

from functools import cache
from itertools import product

import numpy as np

from hybridcc.arrays import Floats
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.features import gradients
from hybridcc.faces.photos.synthetic import View, colouring, shading
from hybridcc.faces.scans.anatomy import generic_depth
from hybridcc.faces.warping import resample

_WIDTHS_MM = (110, 128, 150, 176, 215)
# Degrees to the side, and the light that reaches the shadows.
_LAMPS = ((0, 0.3), (45, 0.1), (-45, 0.1), (75, 0.03), (-75, 0.03))


def _edges(photos: Floats) -> Floats:
    """Which way the picture darkens, and the lie of its edges, whichever side is darker."""
    down, across, length = gradients(photos, 1.5)
    contrast = frame.blur(length, 6) + 0.01
    down, across, length = down / contrast, across / contrast, length / contrast + np.float32(0.3)
    lie = [(down * down - across * across) / length, 2 * down * across / length]
    maps = frame.blur(np.stack([1.5 * down, 0.6 * across, *lie], axis=1), 2, 4)
    return (maps - maps.mean(axis=(2, 3), keepdims=True)).reshape(len(photos), -1)


@cache
def templates() -> tuple[Floats, Floats]:
    """The edges for each lamp and framing, and how much each edge counts in each framing."""
    whole = View(300, 0, 40, (160, 128))
    people = [colouring(whole, np.random.default_rng(person)) for person in range(6)]
    reflectance, head = np.mean([person[0] for person in people], axis=0), people[0][1]
    depth = generic_depth(*whole.places())
    views = [
        View(width, x, 0.45 * (width - 110) + y)
        for width, x, y in product(_WIDTHS_MM, (-8, 0, 8), (-10, -3, 4, 11, 18))
    ]
    x, y = np.array([view.places() for view in views]).swapaxes(0, 1)
    left, top = (place[0, 0] for place in whole.places())
    edges = []
    for side, ambient in _LAMPS:
        lit = np.where(head, reflectance * (ambient + shading(depth, whole.step_mm, side, 10)), 0.2)
        stack = np.tile(lit.astype("f4"), (len(views), 1, 1))
        edges.append(_edges(resample(stack, (top - y) / whole.step_mm, (x - left) / whole.step_mm)))

    # Hair and background differ from picture to picture.
    inner = np.exp(-np.square(np.square(x / 58)) - np.square(np.square((y - 8) / 66)))
    weights = np.tile(frame.blur(inner.clip(1e-6).astype("f4"), 2, 4).reshape(len(views), -1), 4)
    found = np.array(edges) * weights / np.sqrt((weights * np.square(edges)).sum(2, keepdims=True))
    # A small face correlates with more things by chance.
    found *= (weights.mean(axis=1, keepdims=True) / weights.mean()) ** 0.25
    return found, weights


def likeness(photo: Floats) -> float:
    """The best correlation with a face."""
    known, weights = templates()
    edges = _edges(photo[None])[0]
    correlations = (known @ edges).max(axis=0) / np.sqrt(weights @ (edges * edges) + 1e-3)
    return float(correlations.max())
