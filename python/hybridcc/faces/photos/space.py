"""Directions in which one person's photos lie close together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.matching.space import Learned, in_chunks, means
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.features import FAMILIES, unit_rows
from hybridcc.faces.photos.variation import CASUAL, STEADY, retake
from hybridcc.io.archive import under, within

_DEFAULT_FEATURES = ("orientations", "gradients")
_CHANGES = 1500  # Copies from which within-person variation is learned.
_DAMPED_AXES = 250
_MOST_DIMENSIONS = 400
_HARSH_GAIN = 1.1
_LENGTH = 6  # Of every vector. It sets how sharp the network's first outputs are.
_USUAL_DISTANCE, _SPREAD = 1.2 * _LENGTH, 0.07


class _Damping(NamedTuple):
    """Takes a family's values from a centre, and shrinks the axes along which one person varies."""

    centre: Floats
    axes: Floats  # Their lengths say how much is removed.

    def __call__(self, values: Floats, coverage: Floats) -> Floats:
        """Unit vectors, which are zero in the padding, so that it resembles nobody."""
        values = (values - self.centre) * coverage
        values -= values @ self.axes @ self.axes.T
        return unit_rows(values * coverage)


@dataclass(frozen=True)
class PhotoSpace:
    """All vectors have one length. The last coordinate is what lies outside `basis`."""

    dampings: dict[str, _Damping]
    basis: Floats  # Spans the enrolled people.

    def __call__(self, faces: Faces) -> Floats:
        # Outlines tell people apart best in soft light, and small marks in harsh light.
        harshness = np.interp(frame.unevenness(faces.photos), [0.3, 0.8], [0, 1]).astype("f4")[
            :, None
        ]
        fine = 0.15 + 2.85 * harshness
        parts = []
        for name, damping in self.dampings.items():
            family = FAMILIES[name]()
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
        return _LENGTH * np.column_stack([inside, outside])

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
    def from_arrays(cls, arrays: dict[str, Array]) -> "PhotoSpace":
        centres, axes = within("means", arrays), within("axes", arrays)
        return cls(
            {name: _Damping(centres[name], axes[name]) for name in sorted(axes)}, arrays["basis"]
        )

    @classmethod
    def learn(
        cls,
        gallery: Gallery,
        background: Gallery,
        features: Sequence[str],
        reduction: str,
        seed: int,
    ) -> Learned:
        names = sorted([name for name in features if name in FAMILIES] or _DEFAULT_FEATURES)
        rng = np.random.default_rng(seed)
        learned = {name: _learn_family(name, gallery, background, rng) for name in names}
        people = np.hstack([people for _, people in learned.values()]) / np.sqrt(len(names))
        if len(people) <= _MOST_DIMENSIONS:
            basis = linalg.qr(people.T, mode="economic")[0]
        else:
            basis = _main_axes(people[:: 1 + len(people) // 3000], _MOST_DIMENSIONS)[1]
        space = cls({name: damping for name, (damping, _) in learned.items()}, basis.astype("f4"))
        inside = people @ basis
        inside /= np.linalg.norm(inside, axis=1, keepdims=True) + 1e-12
        centres = _LENGTH * np.column_stack([inside, np.zeros(len(people))])
        return Learned(space, Scorer(centres, _USUAL_DISTANCE, _SPREAD))


def _learn_family(
    name: str, gallery: Gallery, background: Gallery, rng: np.random.Generator
) -> tuple[_Damping, Floats]:
    """Its damping, and each person's direction."""
    family, variety = FAMILIES[name](), STEADY if name == "gradients" else CASUAL
    measure, photos, owners = family.measure, gallery.faces.photos, gallery.owners
    coverage = in_chunks(family.coverage, photos)
    copies = int(np.clip(2000 // len(photos), 6, 200))
    typical, changes = np.empty((len(photos), measure(photos[:1]).shape[1]), "f4"), []
    for i, photo in enumerate(photos):
        values = in_chunks(measure, retake(np.tile(photo, (copies, 1, 1)), variety, rng))
        typical[i] = 0.4 * values.mean(axis=0) + 0.6 * measure(photo[None])[0]
        quota = _CHANGES * (i + 1) // len(photos) - _CHANGES * i // len(photos)
        changes.append((values[:quota] - values.mean(axis=0)) * coverage[i])
    # Each value of a person's mean comes from those of their photos that show its cell.
    covered = means(coverage, owners).astype(np.float32)
    people = (means(typical * coverage, owners) / np.maximum(covered, 1e-6)).astype(np.float32)

    made = np.vstack(changes)
    real = [((typical - people[owners]) * coverage)[np.bincount(owners)[owners] > 1]]
    for faces in background.repeats():
        if faces.have_photos.all():
            values, shared = in_chunks(measure, faces.photos), family.coverage(faces.photos).min(0)
            real.append((values - values.mean(axis=0)) * shared)
    seen = np.vstack(real)
    seen = seen[:: 1 + len(seen) // _CHANGES]
    # A few real pairs count for little.
    spreads = np.vstack(
        [made / np.sqrt(len(made)), seen * np.sqrt(2 / (len(seen) + 50))], dtype="f4"
    )
    variances, axes = _main_axes(spreads, _DAMPED_AXES)
    floor = 0.2 * variances.mean()
    kept = np.sqrt((variances.min() + floor) / (variances + floor))
    # A small gallery's own mean would say more about its people than about faces.
    centre = (people * covered).sum(axis=0) / (covered.sum(axis=0) + 4)
    damping = _Damping(centre, (axes * np.sqrt(1 - kept)).astype(np.float32))
    return damping, damping(people, covered)


def _main_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """The largest variances about the origin, and their axes as columns."""
    first = max(0, len(rows) - count)
    variances, mixes = linalg.eigh(rows @ rows.T, subset_by_index=[first, len(rows) - 1])
    variances = np.maximum(variances, 1e-6 * variances.max() + 1e-20)
    return variances, rows.T @ (mixes / np.sqrt(variances))
