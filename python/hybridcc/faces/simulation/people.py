"""One person, and how they look on one day: expression, hair, beard, glasses and a hand."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from hybridcc.arrays import Floats
from hybridcc.faces.simulation.heads import HeadModel
from hybridcc.faces.simulation.shapes import Mesh, lump, ripples

_CENTRE = np.array([0, 20, -110], np.float32)  # Of the head.


@dataclass(frozen=True, eq=False)
class Person:
    """`shape` has the head model's vertices, and `size` is applied last."""

    heads: HeadModel
    shape: Floats
    size: float
    beard_mm: float
    hairline_mm: float
    hair_mm: float
    long_hair: bool

    @classmethod
    def random(cls, heads: HeadModel, rng: np.random.Generator) -> "Person":
        # Real faces have detail that a hundred modes lack, and most of it is symmetric.
        folded = np.column_stack([np.abs(heads.mean[:, 0]), heads.mean[:, 1:]])
        sideways = np.tanh(heads.mean[:, 0] / 12)
        slide = sum(mm * ripples(folded, wave, rng, 3) for wave, mm in ((45, 0.5), (110, 1.0)))
        slide[0] *= sideways  # type: ignore[index]
        lift = 0.3 * ripples(folded, 22, rng) + 0.15 * ripples(heads.mean, 30, rng)
        detail = (slide + 0.5 * ripples(heads.mean, 100, rng, 3)).T + _outwards(heads) * lift.T
        return cls(
            heads,
            heads.person(rng) + detail,
            np.exp(rng.normal(0, 0.13 if rng.random() < 0.12 else 0.025)).clip(0.72, 1.3).item(),
            beard_mm=rng.uniform(1, 10) * (rng.random() < 0.25),
            hairline_mm=rng.uniform(72, 110),
            hair_mm=rng.uniform(1, 5) ** 2,
            long_hair=rng.random() < 0.3,
        )

    def bare(self) -> Mesh:
        """At rest, at the usual size, and with nothing on the skin."""
        return Mesh(self.shape, self.heads.triangles, np.zeros(len(self.shape)))

    def today(self, rng: np.random.Generator) -> Mesh:
        x, y, z = np.ascontiguousarray(self.heads.mean.T)
        waves = ripples(self.shape, 45, rng, 3)
        hairline = self.hairline_mm + rng.normal(0, 2) - rng.uniform(10, 35) * (rng.random() < 0.08)
        hair = expit((y - hairline + (x / 12) ** 2 + 4 * waves[0]) / 3)
        hair = np.maximum(hair, expit((-135 - z) / 5) * (y > -30))
        beard = expit((-18 - y + np.abs(x) / 4) / 3) * (np.hypot(x / 26, (y + 37) / 8) > 1)
        beard *= (y > -110) * np.float32(self.beard_mm * rng.uniform(0.8, 1.2))
        lift = hair * (self.hair_mm * rng.uniform(0.7, 1.3) * (1 + 0.2 * waves[0])) + beard
        # Skin swells and sags, and real expressions stray from the model's, above all at the mouth.
        motion = self.heads.grimace(rng) * (1 + 0.15 * waves[2, :, None])
        lift += (0.12 + 0.06 * np.abs(motion).sum(axis=1) + 0.3 * expit((-12 - y) / 6)) * waves[1]
        vertices = self.shape + motion + _outwards(self.heads) * lift[:, None]

        parts = [Mesh(vertices, self.heads.triangles, hair + beard / 12)]
        if self.long_hair:
            for side in -1, 1:
                centre = rng.normal([55 * side, -30, -140], [6, 20, 12])
                parts.append(lump(centre, [35, 130, 65], 0.08, rng, hairy=1))
        if rng.random() < 0.1:
            parts += _glasses(vertices, rng)
        if rng.random() < 0.06:
            parts.append(_hand(rng))
        whole = Mesh.joined(parts)
        return whole._replace(vertices=self.size * whole.vertices)


@cache
def _outwards(heads: HeadModel) -> Floats:
    away = heads.mean - _CENTRE
    return away / np.linalg.norm(away, axis=1, keepdims=True)


def _glasses(head: Floats, rng: np.random.Generator) -> list[Mesh]:
    """Two rims, which meet over the nose. Lenses are clear."""
    bridge = head[np.argmin(np.abs(head[:, 0]) + np.abs(head[:, 1] - 38) - head[:, 2] / 4), 2] + 4
    turn, size = np.linspace(0, 2 * np.pi, 17)[:, None], np.array([1, rng.uniform(1.08, 1.25)])
    x = 31 + 25 * size * np.cos(turn)
    y = rng.normal(34, 2) + rng.uniform(13, 19) * size * np.sin(turn)
    return [Mesh.sheet(np.dstack([side * x, y, bridge - x * x / 350])) for side in (-1, 1)]


def _hand(rng: np.random.Generator) -> Mesh:
    """A ridged dome before the cheek, chin or forehead."""
    radius, turn = np.linspace(0, 1, 9)[:, None], np.linspace(0, 2 * np.pi, 25)
    u, v, way = 35 * radius * np.cos(turn), 60 * radius * np.sin(turn), rng.uniform(0, 2 * np.pi)
    z = rng.uniform(-25, 10) + 14 * np.sqrt(1 - radius**2) + 2 * np.sin(u / 3)
    place = (v + rng.uniform(70, 110) + 1j * u) * np.exp(1j * way)
    return Mesh.sheet(np.dstack([place.real, place.imag + 10, z]))
