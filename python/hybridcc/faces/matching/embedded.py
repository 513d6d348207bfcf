"""An embedder's vectors, as one database uses them."""

from dataclasses import dataclass, replace

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats, Indices
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.embedding.network import with_lengths
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.extractor import means
from hybridcc.faces.scans.variation import rescan, roughness
from hybridcc.io.archive import checked
from hybridcc.parallel import Workers

_GOOD = 0.75  # A scan of lower quality has all its likenesses scaled down.
_RESTORED = 0.8
_DAMPING, _PRIOR_SCANS = 60, 30


def embedded(embedder: Embedder, faces: Faces) -> Floats:
    """Only the faces that have no vector yet are embedded."""
    if faces.vectors is None:
        return embedder.embed(faces.maps, faces.seen)
    vectors, new = faces.vectors.copy(), np.flatnonzero(~faces.vectors.any(axis=1))
    if len(new):
        vectors[new] = embedder.embed(faces.maps[new], faces[new].seen)
    return vectors


def with_all_vectors(workers: Workers, embedder: Embedder, gallery: Gallery) -> Gallery:
    """A collective call."""
    if not gallery.people:
        return gallery
    mine = gallery.faces[workers.comm.split(len(gallery.faces))[workers.comm.rank]]
    return gallery.with_vectors(workers.comm.concatenate(embedded(embedder, mine)))


@dataclass(frozen=True)
class EmbeddedExtractor:
    """Vectors have a length of 1, or less if their scan is poor."""

    embedder: Embedder
    damping: Floats  # Its columns are the ways in which one person's scans were seen to differ.
    noise_mm: float

    def __call__(self, faces: Faces) -> Floats:
        vectors = embedded(self.embedder, faces)
        trust = np.sqrt(np.linalg.norm(vectors, axis=1) / _GOOD).clip(max=1)
        return with_lengths(vectors - vectors @ self.damping @ self.damping.T, trust)

    def pooled(self, faces: Faces, owners: Indices) -> Doubles:
        """A vector for each person, in which better scans count for more."""
        vectors, qualities = self(faces), np.linalg.norm(embedded(self.embedder, faces), axis=1)
        weights = (qualities / (1 - qualities**2))[:, None]
        mean = means(weights * vectors, owners) / means(weights, owners)
        # An average has less noise, so strangers are more like it too. It gets back only a part of
        # the length that its scans' disagreement took.
        whole = means(weights * np.linalg.norm(vectors, axis=1)[:, None], owners) / means(
            weights, owners
        )
        return mean * (whole / (np.linalg.norm(mean, axis=1)[:, None] + 1e-12)) ** _RESTORED

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        return replace(faces, maps=rescan(faces.maps, self.noise_mm, rng), vectors=None)

    def filling_variance(self, faces: Faces) -> Doubles:
        return 1 - np.square(self(faces), dtype=np.float64).sum(axis=1)

    def arrays(self) -> dict[str, Array]:
        return {"damping": self.damping, "noise_mm": np.array(self.noise_mm)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], embedder: Embedder) -> "EmbeddedExtractor":
        size = len(embedder.network.direct)
        damping = checked(arrays, "damping", np.float32, size, None, may_be_empty=True)
        return cls(embedder, damping, float(arrays["noise_mm"]))

    @classmethod
    def learn(
        cls, embedder: Embedder, gallery: Gallery, background: Gallery
    ) -> "EmbeddedExtractor":
        damping = np.zeros((len(embedder.network.direct), 0), np.float32)
        if repeats := gallery.repeats() + background.repeats():
            own = (with_lengths(embedded(embedder, faces), 1) for faces in repeats)
            changes = np.vstack([vectors - vectors.mean(axis=0) for vectors in own], dtype=float)
            within = changes.T @ changes / (len(changes) - len(repeats) + _PRIOR_SCANS)
            variances, axes = np.linalg.eigh(within)
            removed = 1 - 1 / np.sqrt(1 + _DAMPING * variances.clip(0))
            damping = np.ascontiguousarray((axes * np.sqrt(removed))[:, removed > 1e-3], "f4")
        some = gallery.faces.maps[:: 1 + len(gallery.faces) // 100]
        return cls(embedder, damping, float(np.median(roughness(some))))
