"""What the embedder reads of an aligned face."""

from functools import cache

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.descriptors import CURVES, depths_at

IMAGE = (*grid.SHAPE, 4)
_DEPTH_MM, _NORMAL_GAIN = 5, 5
_WAVES, _MASK_WAVES = (26, 18), (10, 7)
_PROFILE_PLACES = np.vstack([np.vstack(curves)[::2] for curves in CURVES.values()])


def _normals(maps: Floats) -> tuple[Floats, Floats]:
    """Their x and y parts, but for the sign."""
    up, across = np.gradient(maps, grid.STEP_MM, axis=(-2, -1))
    gain = _NORMAL_GAIN / np.sqrt(1 + up * up + across * across)
    return across * gain, up * gain


def images(maps: Floats, seen: Array, mean: Floats) -> Floats:
    """Depth and normals, less those of the `mean` map, and -1 where the scan showed nothing."""
    image, depth = np.empty((len(maps), *IMAGE), np.float32), (maps - mean) / _DEPTH_MM
    image[..., 0] = depth / np.sqrt(1 + depth * depth / 9)  # A neck is far behind a chin.
    image[..., 1], image[..., 2] = map(np.subtract, _normals(maps), _normals(mean))
    image[..., 3] = seen - np.float32(1)
    return image


@cache
def _cosines(size: int, count: int) -> Floats:
    """The first rows of the orthonormal DCT-II."""
    rows = np.cos(np.pi / size * np.outer(range(count), np.arange(size) + 0.5))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def columns(image: Floats) -> Floats:
    """For the direct weights: each channel's low frequencies, and the paper's profiles."""
    (up, across), count = map(_cosines, grid.SHAPE, _WAVES), len(image)
    waves = across @ (up @ image.reshape(count, len(grid.YS), -1)).reshape(count, -1, *IMAGE[1:])
    parts = [waves[..., :3], waves[:, : _MASK_WAVES[0], : _MASK_WAVES[1], 3]]
    depth = np.ascontiguousarray(image[..., 0])
    parts.append(depths_at(_PROFILE_PLACES, depth) * np.float32(2))
    return np.ascontiguousarray(np.hstack([part.reshape(count, -1) for part in parts]), np.float32)
