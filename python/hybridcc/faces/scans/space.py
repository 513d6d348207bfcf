"""A linear map under which one person's scans lie close together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.spatial.distance import pdist

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.family import Family
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.matching.space import Learned, in_chunks, means
from hybridcc.faces.scans.doubt import filling_variance
from hybridcc.faces.scans.features import FAMILIES, Profiles
from hybridcc.faces.scans.variation import rescan, roughness, synthetic_people
from hybridcc.io.archive import under, within

_DEFAULT_FEATURES = ("range", "normals")
_DIMENSIONS = 100
_COMPONENTS = 200
_SYNTHETIC_PEOPLE = 1200
_SPREAD = 0.21


@dataclass(frozen=True)
class ScanSpace:
    """For each feature family, the matrix that takes its raw values into the common space."""

    projections: dict[str, Floats]
    noise_mm: float

    def __call__(self, faces: Faces) -> Floats:
        return self.of_maps(faces.maps)

    def of_maps(self, maps: Floats) -> Floats:
        parts = (FAMILIES[name]().measure(maps) @ p for name, p in self.projections.items())
        return np.sum(list(parts), axis=0)

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        return replace(faces, maps=rescan(faces.maps, self.noise_mm, rng), filled=None)

    def filling_variance(self, faces: Faces) -> Doubles:
        if faces.filled is None:
            return np.zeros(len(faces))
        return filling_variance(self.of_maps, faces.maps, ~faces.filled)

    def arrays(self) -> dict[str, Array]:
        return under("projections", self.projections) | {"noise_mm": np.array(self.noise_mm)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "ScanSpace":
        return cls(within("projections", arrays), float(arrays["noise_mm"]))

    @classmethod
    def learn(
        cls,
        gallery: Gallery,
        background: Gallery,
        features: Sequence[str],
        reduction: str,
        seed: int,
    ) -> Learned:
        names = [name for name in features if name in FAMILIES] or _DEFAULT_FEATURES
        noise_mm, rng = float(np.median(roughness(gallery.faces.maps))), np.random.default_rng(seed)
        people = synthetic_people(_SYNTHETIC_PEOPLE, rng)
        again = in_chunks(lambda maps: rescan(maps, noise_mm, rng), np.vstack([people, people]))
        real = [faces.maps for faces in gallery.repeats() + background.repeats()]
        space = cls(_projections(names, reduction, people, again, real), noise_mm)
        # Synthetic people differ about twice as much as real ones.
        usual = 0.55 * float(np.median(pdist(space.of_maps(again[:300]))))
        centres = means(in_chunks(space, gallery.faces), gallery.owners)
        variances = means(space.filling_variance(gallery.faces)[:, None], gallery.owners)[:, 0]
        return Learned(space, Scorer(centres, usual, _SPREAD, variances))


def _projections(
    names: Sequence[str],
    reduction: str,
    people: Floats,
    again: Floats,
    real: Sequence[Floats],
) -> dict[str, Floats]:
    """Whiten by within-person variation, and keep the axes along which people differ most.

    `again[i]` is another face of `people[i % len(people)]`. Each of `real` holds several real
    faces of one person.
    """
    families = [_family(name, reduction).fit(again[: len(people)]) for name in names]

    def describe(faces: Floats) -> Doubles:
        return np.hstack([family.transform(faces) for family in families], dtype=np.float64)

    means = describe(people)
    changes = describe(again) - np.tile(means, (len(again) // len(people), 1))
    inner = changes.T @ changes / len(changes)
    if real:
        spreads = np.vstack([(d := describe(faces)) - d.mean(axis=0) for faces in real])
        # A difference of two faces has twice one face's variance. A few pairs count for little.
        inner += 2 * spreads.T @ spreads / (len(spreads) - len(real) + 50)

    # Families have their own units, so each gets a floor in proportion to its typical variance.
    edges = np.cumsum([family.transform(people[:1]).shape[1] for family in families])[:-1]
    for own in np.split(np.arange(len(inner)), edges):
        inner[own, own] += 0.1 * np.median(linalg.eigvalsh(inner[np.ix_(own, own)]))
    first = max(0, len(inner) - _DIMENSIONS)
    ratios, axes = linalg.eigh(np.cov(means.T), inner, subset_by_index=[first, len(inner) - 1])
    # An axis along which people hardly differ is mostly noise.
    axes *= np.sqrt(ratios / (ratios + 0.5))
    projections = (
        part if family.components_ is None else family.components_.T @ part
        for family, part in zip(families, np.split(axes, edges), strict=True)
    )
    return {name: p.astype(np.float32) for name, p in zip(names, projections, strict=True)}


def _family(name: str, reduction: str) -> Family:
    return FAMILIES[name](None if issubclass(FAMILIES[name], Profiles) else reduction, _COMPONENTS)
