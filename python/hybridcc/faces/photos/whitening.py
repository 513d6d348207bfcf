"""Learns a `PhotoExtractor` from a gallery, and from deformed copies of it."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from hybridcc.arrays import Array, Floats
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.matching.extractor import Learned, in_chunks, means
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.photos.descriptors import DESCRIPTORS
from hybridcc.faces.photos.extractor import LENGTH, Damping, PhotoExtractor
from hybridcc.faces.photos.variation import CASUAL, STEADY, retake
from hybridcc.parallel import one_blas_thread

_DEFAULT_FEATURES = ("orientations", "gradients")
_CHANGES = 1500  # Copies from which within-person variation is learned.
_DAMPED_AXES = 250
_MOST_DIMENSIONS = 400
_TYPICAL_DISTANCE, _SPREAD = 1.2 * LENGTH, 0.07


@one_blas_thread()
def learn_photo_extractor(
    gallery: Gallery,
    background: Gallery,
    features: Sequence[str],
    seed: int,
) -> Learned:
    names = sorted([name for name in features if name in DESCRIPTORS] or _DEFAULT_FEATURES)
    rng = np.random.default_rng(seed)
    learned = {name: _learn_family(name, gallery, background, rng) for name in names}
    people = np.hstack([people for _, people in learned.values()]) / np.sqrt(len(names))
    if len(people) <= _MOST_DIMENSIONS:
        basis = linalg.qr(people.T, mode="economic")[0]
    else:
        basis = _main_axes(people[:: 1 + len(people) // 3000], _MOST_DIMENSIONS)[1]
    extractor = PhotoExtractor(
        {name: damping for name, (damping, _) in learned.items()}, basis.astype("f4")
    )
    inside = people @ basis
    inside /= np.linalg.norm(inside, axis=1, keepdims=True) + 1e-12
    centres = LENGTH * np.column_stack([inside, np.zeros(len(people))])
    return Learned(extractor, Scorer(centres, _TYPICAL_DISTANCE, _SPREAD))


def _learn_family(
    name: str, gallery: Gallery, background: Gallery, rng: np.random.Generator
) -> tuple[Damping, Floats]:
    """Its damping, and each person's direction."""
    family, variety = DESCRIPTORS[name], STEADY if name == "gradients" else CASUAL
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
    damping = Damping(centre, (axes * np.sqrt(1 - kept)).astype(np.float32))
    return damping, damping(people, covered)


def _main_axes(rows: Array, count: int) -> tuple[Array, Array]:
    """The largest variances about the origin, and their axes as columns."""
    first = max(0, len(rows) - count)
    variances, mixes = linalg.eigh(rows @ rows.T, subset_by_index=[first, len(rows) - 1])
    variances = np.maximum(variances, 1e-6 * variances.max() + 1e-20)
    return variances, rows.T @ (mixes / np.sqrt(variances))
