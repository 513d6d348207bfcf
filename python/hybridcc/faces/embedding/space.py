"""An embedder's vectors, as one database uses them."""

from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats, Indices
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.embedding.network import with_lengths
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.matching.space import Learned, means
from hybridcc.faces.scans.variation import rescan, roughness
from hybridcc.io.archive import checked
from hybridcc.parallel import Workers

_USUAL_DISTANCE, _SPREAD = 2**0.5, 0.09
_GOOD = 0.6  # A scan of lower quality has all its likenesses scaled down.
# How far to whiten by the variation within people and between them.
_WITHIN, _BETWEEN = 60, 5
# What a database shows of its scanner and its people is weighed against this many faces.
_PRIOR = 10


def embedded(embedder: Embedder, faces: Faces) -> Floats:
    """Only the faces that have no vector yet are embedded."""
    if faces.vectors is None:
        return embedder.embed(faces.maps, faces.seen)
    vectors, new = faces.vectors.copy(), np.flatnonzero(~faces.vectors.any(axis=1))
    vectors[new] = embedder.embed(faces.maps[new], faces[new].seen)
    return vectors


def with_all_vectors(workers: Workers, embedder: Embedder, gallery: Gallery) -> Gallery:
    """A collective call."""
    if not gallery.people:
        return gallery
    mine = gallery.faces[workers.comm.split(len(gallery.faces))[workers.comm.rank]]
    return gallery.with_vectors(workers.comm.concatenate(embedded(embedder, mine)))


def pooled(vectors: Floats, owners: Indices) -> Doubles:
    """For each person. Better scans count for more, and the quality is that of the best."""
    qualities = np.linalg.norm(vectors, axis=1)
    best = np.zeros(owners.max() + 1)
    np.maximum.at(best, owners, qualities)
    return with_lengths(means(vectors / (1 - qualities[:, None] ** 2), owners), best)


@dataclass(frozen=True)
class EmbeddedSpace:
    """Takes out what a database's faces share, such as their scanner's quirks."""

    embedder: Embedder
    centre: Floats
    whitening: Floats
    noise_mm: float

    def __call__(self, faces: Faces) -> Floats:
        return self._placed(embedded(self.embedder, faces))

    def _placed(self, vectors: Array) -> Floats:
        trust = np.sqrt(np.linalg.norm(vectors, axis=1) / _GOOD).clip(max=1)
        return with_lengths((with_lengths(vectors, 1) - self.centre) @ self.whitening, trust)

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        return Faces(rescan(faces.maps, self.noise_mm, rng), faces.photos, faces.filled)

    def filling_variance(self, faces: Faces) -> Doubles:
        return np.zeros(len(faces))  # A vector's length already allows for it.

    def arrays(self) -> dict[str, Array]:
        noise = np.array(self.noise_mm)
        return {"centre": self.centre, "whitening": self.whitening, "noise_mm": noise}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], embedder: Embedder) -> "EmbeddedSpace":
        size = len(embedder.network.direct)
        centre = checked(arrays, "centre", np.float32, size)
        whitening = checked(arrays, "whitening", np.float32, size, size)
        return cls(embedder, centre, whitening, float(arrays["noise_mm"]))

    @classmethod
    def learn(cls, embedder: Embedder, gallery: Gallery, background: Gallery) -> Learned:
        parts = [(embedded(embedder, p.faces), p.owners) for p in (gallery, background) if p.people]
        people = with_lengths(np.vstack([pooled(*part) for part in parts]), 1)
        centre = people.sum(axis=0) / (len(people) + _PRIOR)
        units = [(with_lengths(vectors, 1), owners) for vectors, owners in parts]
        changes = np.vstack([own - means(own, owners)[owners] for own, owners in units])
        within = changes.T @ changes / (len(changes) - len(people) + 3 * _PRIOR)
        between = (people - centre).T @ (people - centre) / (len(people) + _PRIOR)
        variances, axes = np.linalg.eigh(_WITHIN * within + _BETWEEN * between)
        whitening = axes / np.sqrt(1 + variances) @ axes.T
        noise_mm = np.median(roughness(gallery.faces.maps[:: 1 + len(gallery.faces) // 100]))
        space = cls(embedder, centre.astype("f4"), whitening.astype("f4"), float(noise_mm))
        centres = space._placed(pooled(*parts[0]))
        return Learned(space, Scorer(centres, _USUAL_DISTANCE, _SPREAD, 0.0, len(centre)))
