"""A linear map under which one person's faces lie close together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from hybridcc.arrays import Doubles, Floats
from hybridcc.faces.scans.features import FAMILIES, Family, Profiles

_DIMENSIONS = 100
_COMPONENTS = 200


@dataclass(frozen=True)
class Embedding:
    """For each feature family, the matrix that takes its raw values into the common space."""

    projections: dict[str, Floats]

    def __call__(self, faces: Floats) -> Floats:
        parts = (FAMILIES[name]().measure(faces) @ p for name, p in self.projections.items())
        return np.sum(list(parts), axis=0)

    @classmethod
    def learn(
        cls,
        names: Sequence[str],
        reduction: str,
        people: Floats,
        again: Floats,
        real: Sequence[Floats],
    ) -> "Embedding":
        """Whiten by within-person variation, and keep the axes along which people differ most.

        `again[i]` is another face of `people[i % len(people)]`. Each of `real` holds several real
        faces of one person.
        """
        families = [_family(name, reduction).fit(again[: len(people)]) for name in names]

        def describe(faces: Floats) -> Doubles:
            return np.hstack([family.transform(faces) for family in families], dtype=np.float64)

        means = describe(people)
        changes = describe(again) - np.tile(means, (len(again) // len(people), 1))
        within = changes.T @ changes / len(changes)
        if real:
            spreads = np.vstack([(d := describe(faces)) - d.mean(axis=0) for faces in real])
            # A difference of two faces has twice one face's variance. A few pairs count for little.
            within += 2 * spreads.T @ spreads / (len(spreads) - len(real) + 50)

        # Families have their own units, so each gets a floor in proportion to its typical variance.
        edges = np.cumsum([family.transform(people[:1]).shape[1] for family in families])[:-1]
        for own in np.split(np.arange(len(within)), edges):
            within[own, own] += 0.1 * np.median(linalg.eigvalsh(within[np.ix_(own, own)]))
        first = max(0, len(within) - _DIMENSIONS)
        ratios, axes = linalg.eigh(
            np.cov(means.T), within, subset_by_index=[first, len(within) - 1]
        )
        # An axis along which people hardly differ is mostly noise.
        axes *= np.sqrt(ratios / (ratios + 0.5))
        projections = (
            part if family.components_ is None else family.components_.T @ part
            for family, part in zip(families, np.split(axes, edges), strict=True)
        )
        return cls({name: p.astype(np.float32) for name, p in zip(names, projections, strict=True)})


def _family(name: str, reduction: str) -> Family:
    return FAMILIES[name](None if issubclass(FAMILIES[name], Profiles) else reduction, _COMPONENTS)
