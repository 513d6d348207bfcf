"""Small meshes and smooth random fields, of which scenes are made."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans import grid


class Mesh(NamedTuple):
    vertices: Floats
    triangles: Array
    hairy: Array  # For each vertex, from 0 to 1. Hair scatters a scanner's light.

    @classmethod
    def sheet(cls, points: Array, hairy: float = 0) -> "Mesh":
        """From a grid of points."""
        vertices = points.reshape(-1, 3)
        return cls(vertices, _triangles(points.shape[:2]), np.full(len(vertices), hairy))

    @classmethod
    def joined(cls, parts: Sequence["Mesh"]) -> "Mesh":
        starts = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
        pairs = zip(parts, starts, strict=True)
        return cls(
            np.vstack([part.vertices for part in parts], dtype=np.float32),
            np.vstack([part.triangles + np.int32(start) for part, start in pairs], dtype=np.int32),
            np.concatenate([part.hairy for part in parts]),
        )


@cache
def _triangles(shape: tuple[int, int]) -> Array:
    return grid.triangles(np.ones(shape, bool))


def ripples(
    points: Array, wavelength_mm: float, rng: np.random.Generator, count: int = 1
) -> Floats:
    """Smooth random fields of unit variance, one in each row."""
    waves = rng.standard_normal((16, points.shape[-1]), np.float32) * np.float32(
        3.6 / wavelength_mm
    )
    angles = waves @ points.T.astype(np.float32, copy=False)
    angles += rng.uniform(0, 2 * np.pi, (16, 1)).astype(np.float32)
    return (
        rng.standard_normal((count, 16), np.float32) * np.float32(8**-0.5) @ np.cos(angles, angles)
    )


def lump(
    centre: ArrayLike, radii: ArrayLike, rough: float, rng: np.random.Generator, hairy: float = 0
) -> Mesh:
    """Something between an ellipsoid and a box, whose radius varies by the share `rough`."""
    up, around = np.meshgrid(np.linspace(0, np.pi, 19), np.linspace(0, 2 * np.pi, 33))
    ball = np.dstack([np.sin(up) * np.sin(around), np.cos(up), np.sin(up) * np.cos(around)])
    ball /= np.linalg.norm(ball, 2 + 2 * rng.random() ** 3, axis=2, keepdims=True)
    ball *= 1 + rough * ripples(ball.reshape(-1, 3), rng.uniform(0.5, 2), rng).reshape(33, 19, 1)
    return Mesh.sheet(np.add(centre, ball * np.asarray(radii)), hairy)
