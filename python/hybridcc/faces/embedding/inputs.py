"""What the embedder reads of an aligned face."""

from functools import cache

import numpy as np
from scipy import fft

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.features import CircularProfiles, HorizontalProfiles, VerticalProfiles

IMAGE = (*grid.SHAPE, 4)
_DEPTH_MM, _NORMAL_GAIN = 5, 5
_WAVES, _MASK_WAVES = (26, 18), (10, 7)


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
def _cosines() -> list[Floats]:
    pairs = zip(grid.SHAPE, _WAVES, strict=True)
    return [fft.dct(np.eye(size, dtype="f4"), axis=0, norm="ortho")[:n] for size, n in pairs]


def columns(image: Floats) -> Floats:
    """For the direct weights: each channel's low frequencies, and the paper's profiles."""
    (up, across), count = _cosines(), len(image)
    waves = across @ (up @ image.reshape(count, len(grid.YS), -1)).reshape(count, -1, *IMAGE[1:])
    parts = [waves[..., :3], waves[:, : _MASK_WAVES[0], : _MASK_WAVES[1], 3]]
    depth = np.ascontiguousarray(image[..., 0])
    for family in VerticalProfiles, HorizontalProfiles, CircularProfiles:
        parts.append(family().measure(depth)[:, ::2] * np.float32(2))
    return np.ascontiguousarray(np.hstack([part.reshape(count, -1) for part in parts]), np.float32)
