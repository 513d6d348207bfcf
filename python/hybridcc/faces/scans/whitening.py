"""Learns a `ScanExtractor` from synthetic people, and from any real repeats."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.spatial.distance import pdist

from hybridcc.arrays import Doubles, Floats
from hybridcc.faces.family import Family
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.matching.extractor import Learned, in_chunks, means
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.scans.extractor import ScanExtractor
from hybridcc.faces.scans.features import FAMILIES, Profiles
from hybridcc.faces.scans.variation import rescan, roughness, synthetic_people
from hybridcc.parallel import one_blas_thread

_DEFAULT_FEATURES = ("range", "normals")
_DIMENSIONS = 100
_COMPONENTS = 200
_SYNTHETIC_PEOPLE = 1200
_SPREAD = 0.21


@one_blas_thread()
def learn_scan_extractor(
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
    extractor = ScanExtractor(_projections(names, reduction, people, again, real), noise_mm)
    # Synthetic people differ about twice as much as real ones.
    typical = 0.55 * float(np.median(pdist(extractor.of_maps(again[:300]))))
    centres = means(in_chunks(extractor, gallery.faces), gallery.owners)
    variances = means(extractor.filling_variance(gallery.faces)[:, None], gallery.owners)[:, 0]
    return Learned(extractor, Scorer(centres, typical, _SPREAD, variances))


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
