"""The frame that every face in a photo is resampled on: a head, 64 pixels wide and 80 high.

Where a frame reaches beyond its picture, it is padded with the edge's pixels. A stored frame has
those negated, so that the padding is never taken for part of the face.
"""

from functools import cache

import numpy as np

from hybridcc.arrays import Array, Floats

SHAPE = (80, 64)
# Pixels from the centre.
Y, X = np.meshgrid(*(np.arange(n, dtype="f4") - (n - 1) / 2 for n in SHAPE), indexing="ij")


@cache
def smoother(size: int, spread: float, stride: int = 1) -> Floats:
    """A matrix that blurs a line of pixels, and keeps one in `stride`."""
    centres = np.arange((stride - 1) / 2, size, stride)
    distances = (centres[:, None] - np.arange(size)) / spread
    kernel = np.exp(-0.5 * distances**2) * (np.abs(distances) < 6)  # Subnormal numbers are slow.
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(pictures: Floats, spread: float, stride: int = 1) -> Floats:
    """A Gaussian blur of the last two axes. At this size, two products are the fastest way."""
    down, across = (smoother(size, spread, stride) for size in pictures.shape[-2:])
    return down @ pictures @ across.T


def marked(photos: Floats, real: Array) -> Floats:
    """The photos with their padding negated."""
    return np.where(real, photos, -photos)


def real_pixels(photos: Floats) -> Floats:
    """One where the picture shows a pixel, and zero in the padding."""
    return (~np.signbit(photos)).astype(np.float32)


def levelled(photos: Floats) -> Floats:
    """The grey levels of each photo, padding included, with a mean of one."""
    photos = np.abs(photos)
    return photos / (photos.mean(axis=(-2, -1), keepdims=True) + np.float32(1e-12))


def logarithm(photos: Floats) -> Floats:
    """Light multiplies what the skin reflects, so here it only adds something smooth."""
    return np.log(levelled(photos) + np.float32(0.03))


_SKIN = np.exp(-((X / 22) ** 4) - ((Y - 8) / 24) ** 4).clip(1e-6)[2::4, 2::4].ravel()


def unevenness(photos: Floats) -> Floats:
    """How far light varies over each face: about 0.15 when it is soft, and 1 from the side."""
    light = np.log(blur(levelled(photos), 4, 4) + np.float32(0.03)).reshape(len(photos), -1)
    weights = _SKIN / _SKIN.sum()
    return np.sqrt(np.square(light - (light @ weights)[:, None]) @ weights)
