"""Scans of synthetic people, for the demo and for tests. They are far simpler than real heads."""

from pathlib import Path

import numpy as np
import scipy

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import sideways
from hybridcc.faces.scans.variation import expressions, synthetic_people, warp


def synthetic_face(person: int) -> Floats:
    """One synthetic person's neutral depth map."""
    return synthetic_people(1, np.random.default_rng([1, person]), variety=0.6)[0]


def _neck_and_shoulders(spacing_mm: float) -> Doubles:
    x, y = np.meshgrid(np.arange(-170, 170, spacing_mm), np.arange(-190, -80, spacing_mm))
    half_width = 50 + 120 / (1 + np.exp((y + 150) / 9))
    inside = np.abs(x) < half_width
    z = -115 + 55 * np.sqrt(1 - (x[inside] / half_width[inside]) ** 2)
    return np.column_stack([x[inside], y[inside], z])


def synthetic_scan(
    depth: Floats,
    rng: np.random.Generator,
    posed: bool = True,
    spacing_mm: float = 2.0,
    noise_mm: float = 0.3,
) -> Doubles:
    """What a scanner sees of a face, with holes and spikes. A `posed` one turns and grimaces."""
    if posed:
        dx, dy, dz = (0.2 * motion for motion in expressions(1, rng))
        depth = (warp(depth[None], dx, dy) + dz)[0]
    surface = scipy.interpolate.RectBivariateSpline(grid.YS, grid.XS, depth)
    ys, xs = (np.arange(a[0] + rng.random(), a[-1], spacing_mm) for a in (grid.YS, grid.XS))
    x, y = np.meshgrid(xs, ys)
    turn = scipy.spatial.transform.Rotation.from_euler(
        "yxz", rng.uniform(-1, 1, 3) * [30, 15, 15] * posed, degrees=True
    )
    normals = np.dstack([-surface(ys, xs, dy=1), -surface(ys, xs, dx=1), np.ones_like(x)])
    visible: Array = (normals @ turn.as_matrix()[2] > 0.1) & (sideways(x, y) < 0.98)
    for at_x, at_y in rng.uniform(-60, 60, (4, 2)):
        visible &= np.hypot(x - at_x, y - at_y) > rng.uniform(3, 8)

    face = np.dstack([x, y, surface(ys, xs)])[visible]
    points = turn.apply(np.vstack([face, _neck_and_shoulders(1.5 * spacing_mm)]))
    points[:, 2] += rng.normal(0, noise_mm, len(points))
    points[rng.integers(len(points), size=20), 2] += rng.uniform(-60, 60, 20)
    return points + rng.uniform(-100, 100, 3) - [0, 0, 800]


def write_person(folder: Path, person: int, enrolled: bool, probes: int = 3) -> None:
    """Write PLY files under gallery/ and probes/, or else under strangers/."""
    import trimesh

    depth, rng = synthetic_face(person), np.random.default_rng([2, person])
    for number, part in enumerate(
        ["gallery"] * enrolled + ["probes" if enrolled else "strangers"] * probes
    ):
        path = folder / part / f"synthetic-{person:03}" / f"{number}.ply"
        path.parent.mkdir(parents=True, exist_ok=True)
        trimesh.PointCloud(synthetic_scan(depth, rng, posed=part != "gallery")).export(path)
