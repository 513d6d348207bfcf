"""How faces differ: between people, and between two scans of one person.

Both are drawn from smooth random fields and a few rules of anatomy. All work is on depth maps.
"""

from functools import cache

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.photos.frame import blur
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import bump, generic_depth
from hybridcc.faces.warping import resample

X, Y = grid.X, grid.Y


@cache
def _smoother(size: int, spread_mm: float) -> Floats:
    """A matrix that turns white noise into noise of unit variance with this correlation length."""
    places = np.arange(size) * grid.STEP_MM
    sources = np.arange(-2 * spread_mm, places[-1] + 2 * spread_mm, max(spread_mm, grid.STEP_MM))
    kernel = np.exp(-0.5 * ((places[:, None] - sources) / spread_mm) ** 2)
    return (kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32)


def _field(rng: np.random.Generator, count: int, spread_mm: float, mirror: int = 0) -> Floats:
    """Smooth noise. `mirror` is 1 for a symmetric field, and -1 for an antisymmetric one."""
    up, across = (_smoother(size, spread_mm) for size in grid.SHAPE)
    field = up @ rng.standard_normal((count, up.shape[1], across.shape[1]), np.float32) @ across.T
    return (field + mirror * field[..., ::-1]) * np.float32(0.5**0.5) if mirror else field


def _amounts(rng: np.random.Generator, count: int, deviation: float) -> Floats:
    return deviation * rng.standard_normal((count, 1, 1), np.float32)


def _paired(at_x: float, at_y: float, wide: float, tall: float) -> Floats:
    return (bump(X, Y, at_x, at_y, wide, tall) + bump(X, Y, -at_x, at_y, wide, tall)).astype("f4")


def warp(depths: Floats, dx: Array, dy: Array) -> Floats:
    """Slide each map's surface by dx and dy millimetres."""
    return resample(
        depths, (Y - dy - grid.YS[0]) / grid.STEP_MM, (X - dx - grid.XS[0]) / grid.STEP_MM
    )


def synthetic_people(count: int, rng: np.random.Generator, variety: float = 1.0) -> Floats:
    """Neutral depth maps. At full `variety` they differ more than real people do."""
    nose = bump(X, Y, 0, 10, 14, 22).astype(np.float32)

    def shape(mirror: int, *sizes: tuple[float, float]) -> Floats:
        total = np.zeros((count, *grid.SHAPE), np.float32)
        for spread, size in sizes:
            total += size * (_field(rng, count, spread, mirror) + 0.5 * _field(rng, count, spread))
        return total

    dx = X * (_amounts(rng, count, 0.04) + nose * _amounts(rng, count, 0.1))
    dx += shape(-1, (25, 1.8), (10, 0.9))
    dy = (Y - 20) * _amounts(rng, count, 0.05) + shape(1, (25, 2.2), (10, 1.2))
    generic = np.tile(generic_depth(X, Y).astype(np.float32), (count, 1, 1))
    lift = shape(1, (30, 2.6), (14, 1.7), (7, 0.9), (4, 0.4))
    lift += nose * _amounts(rng, count, 2.5)
    return warp(generic, variety * dx, variety * dy) + variety * lift


def expressions(count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """How far some random expressions move the skin in x, y and z.

    The lower face moves several times too far, so that nothing learns to rely on it.
    """
    mobile = (
        16 * _paired(12, -36, 20, 13)  # lips
        + 12 * _paired(36, -14, 14, 20)  # cheeks
        + 20 / (1 + np.exp((Y + 42) / 5))  # jaw
        + 5 * _paired(38, 14, 15, 11)  # cheekbones
        + _paired(13, -2, 7, 9)  # nostril wings
        + _paired(32, 34, 10, 6)  # eyelids
        + 0.7 * _paired(22, 52, 20, 9)  # brows
    )
    strength = mobile * rng.uniform(0, 1.3, (count, 1, 1)).astype(np.float32)

    def motion(mirror: int, fine: float) -> Floats:
        return strength * (
            _field(rng, count, 10, mirror)
            + fine * _field(rng, count, 4, mirror)
            + 0.04 * _field(rng, count, 8)
        )

    dx, dy, dz = 0.6 * motion(-1, 0), motion(1, 0), motion(1, 0.15)
    # Brows and nostrils also slide over the bone as a whole.
    dy += 1.5 * _amounts(rng, count, 1) * _paired(24, 52, 20, 10)
    dy += _amounts(rng, count, 1) * _paired(12, 0, 10, 14)
    return dx, dy, dz


def roughness(depths: Floats) -> Floats:
    """Each map's noise in millimetres, from the fine detail in which its two sides differ."""
    uneven = depths - depths[..., ::-1]
    detail = uneven - blur(uneven, 1.5)
    return 1.5 * np.median(np.abs(detail[:, (X > 5) & (X < 45) & (Y > 0) & (Y < 70)]), axis=1)


def misposed(depths: Floats, rng: np.random.Generator) -> Floats:
    """The same scans, about a millimetre and a degree from their poses."""
    across, up, ahead, yaw, roll, pitch = (
        _amounts(rng, len(depths), deviation) for deviation in (0.5, 1, 1, 0.01, 0.01, 0.02)
    )
    z = depths + 30
    moved = warp(depths, across + yaw * z - roll * Y, up + roll * X - pitch * z)
    return moved + (ahead - yaw * X + pitch * Y)


def rescan(depths: Floats, noise_mm: float, rng: np.random.Generator) -> Floats:
    """The same people on another day: other expressions, and the errors of scanning and posing."""
    count = len(depths)
    dx, dy, dz = expressions(count, rng)
    pitch, yaw, roll = (_amounts(rng, count, np.radians(d).item()) for d in (1.5, 0.5, 0.5))
    growth = _amounts(rng, count, 0.015)
    x, y, z = X, Y - 25, depths + 22
    dx += _amounts(rng, count, 0.35) + growth * x - roll * y + yaw * z
    dy += _amounts(rng, count, 1.0) + growth * y + roll * x - pitch * z
    dz += _amounts(rng, count, 0.7) + growth * z - yaw * x + pitch * y

    # A noisy scanner also smears depth sideways when the head is turned, which shears the face.
    dx += _amounts(rng, count, 0.35 * min(noise_mm, 1.2) ** 2) * z

    # Errors grow where the surface is steep, and at the rim, which a turned head hides.
    slope = np.sqrt(1 + np.square(np.gradient(depths, grid.STEP_MM, axis=(1, 2))).sum(axis=0))
    rim = 1 + 0.4 * ((X / 55) ** 4 + (np.maximum(Y - 30, 0) / 45) ** 4)
    level = np.float32(np.hypot(noise_mm, 0.1))
    noise = level * (1.2 * _field(rng, count, 2) + 0.3 * _field(rng, count, 6))
    noise += 0.3 * _field(rng, count, 25)
    dz += noise * np.minimum(slope, 4) * rim * rng.uniform(0.3, 1.5, (count, 1, 1)).astype("f4")
    return (warp(depths, dx, dy) + dz).astype(np.float32, copy=False)
