"""Directions in which one person's photos lie close together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.gallery import Faces
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.descriptors import DESCRIPTORS, unit_rows
from hybridcc.faces.photos.variation import CASUAL, STEADY, retake
from hybridcc.io.archive import under, within

_HARSH_GAIN = 1.1
LENGTH = 6  # Of every vector. It sets how sharp the network's first outputs are.


class Damping(NamedTuple):
    """Takes a family's values from a centre, and shrinks the axes along which one person varies."""

    centre: Floats
    axes: Floats  # Their lengths say how much is removed.

    def __call__(self, values: Floats, coverage: Floats) -> Floats:
        """Unit vectors, which are zero in the padding, so that it resembles nobody."""
        values = (values - self.centre) * coverage
        values -= values @ self.axes @ self.axes.T
        return unit_rows(values * coverage)


@dataclass(frozen=True)
class PhotoExtractor:
    """All vectors have one length. The last coordinate is what lies outside `basis`."""

    dampings: dict[str, Damping]
    basis: Floats  # Spans the enrolled people.

    def __call__(self, faces: Faces) -> Floats:
        # Outlines tell people apart best in soft light, and small marks in harsh light.
        harshness = np.interp(frame.unevenness(faces.photos), [0.3, 0.8], [0, 1]).astype("f4")[
            :, None
        ]
        fine = 0.15 + 2.85 * harshness
        parts = []
        for name, damping in self.dampings.items():
            family = DESCRIPTORS[name]
            part = damping(family.measure(faces.photos), family.coverage(faces.photos))
            parts.append(part * (fine if name == "gradients" else 1))
        inside = (joined := np.hstack(parts)) @ self.basis
        inside /= np.linalg.norm(joined, axis=1, keepdims=True) + np.float32(1e-12)
        # Strangers' small marks agree far less by chance than their outlines do, so count for more.
        inside *= 1 + _HARSH_GAIN * harshness * ("gradients" in self.dampings)
        inside /= np.maximum(1, np.linalg.norm(inside, axis=1, keepdims=True))
        # The part of the face that the picture lacks agrees with nobody.
        inside *= np.sqrt(frame.real_pixels(faces.photos).mean(axis=(1, 2)))[:, None]
        outside = np.sqrt(np.maximum(0, 1 - np.square(inside).sum(axis=1)))
        return LENGTH * np.column_stack([inside, outside])

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        variety = CASUAL if rng.random() < 0.5 else STEADY
        return Faces(faces.maps, retake(faces.photos, variety, rng))

    def filling_variance(self, faces: Faces) -> Doubles:
        return np.zeros(len(faces))  # The vectors already leave the padding out.

    def arrays(self) -> dict[str, Array]:
        means = under("means", {name: d.centre for name, d in self.dampings.items()})
        return (
            means
            | under("axes", {name: d.axes for name, d in self.dampings.items()})
            | {"basis": self.basis}
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "PhotoExtractor":
        centres, axes = within("means", arrays), within("axes", arrays)
        return cls(
            {name: Damping(centres[name], axes[name]) for name in sorted(axes)}, arrays["basis"]
        )
