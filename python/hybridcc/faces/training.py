"""From a gallery to all that recognition needs. Nothing carries over from an earlier gallery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.embedding import Embedding
from hybridcc.faces.evidence import Evidence
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.scans.variation import rescan, roughness, synthetic_people
from hybridcc.models import CascadeClassifier
from hybridcc.parallel import Workers, one_blas_thread

_SYNTHETIC_PEOPLE = 1200
_CHUNK = 256


@dataclass(frozen=True)
class Trained:
    embedding: Embedding
    evidence: Evidence
    threshold: float
    classifier: CascadeClassifier | None  # None for one person, or for nearest neighbours.

    def judge(self, maps: Floats) -> tuple[Array, Doubles]:
        """For each face, the person that it is most like, and its score for every person."""
        with one_blas_thread():
            vectors = self.embedding(maps)
            scores = self.evidence.scores(vectors)
        if self.classifier is None:
            return scores.argmax(axis=1), scores
        return self.classifier.predict(classifier_inputs(vectors)), scores


def classifier_inputs(vectors: Array) -> Array:
    """With the squared length as an input, the direct weights can measure distances."""
    return np.column_stack([vectors, np.square(vectors, dtype=np.float64).sum(axis=1)])


def train(
    workers: Workers,
    gallery: Gallery,
    background: Gallery,
    features: Sequence[str],
    reduction: str,
    far: float,
    classifier: CascadeClassifier | None,
    seed: int,
) -> Trained:
    """A collective call. BLAS may round differently on other nodes, so rank 0's results stand."""
    comm, owners = workers.comm, gallery.owners
    noise_mm = comm.from_first(float(np.median(roughness(gallery.maps))))
    shared = None
    with comm.together(), one_blas_thread():
        if comm.rank == 0:
            real = gallery.repeats() + background.repeats()
            embedding, usual = _learn_space(features, reduction, noise_mm, real, seed)
            vectors = _in_chunks(embedding, gallery.maps)
            centres = np.zeros((owners.max() + 1, vectors.shape[1]))
            np.add.at(centres, owners, vectors)
            evidence = Evidence(centres / np.bincount(owners)[:, None], usual)
            shared = (
                embedding,
                evidence,
                evidence.threshold(vectors, owners, far),
                evidence.linear_model(),
            )
    shared = comm.from_first(shared)
    assert shared is not None
    embedding, evidence, threshold, start = shared
    if classifier is None or len(evidence.centres) == 1:
        return Trained(embedding, evidence, threshold, None)

    # Each pass deforms every scan once. A vast gallery gets fewer, as every row has every output.
    passes = int(np.clip(30_000 // len(owners), 3, max(12, 400 // len(owners))))
    mine = []
    with comm.together(), one_blas_thread():
        for number in range(passes)[comm.split(passes)[comm.rank]]:
            rng = np.random.default_rng([seed, number])
            mine.append(
                _in_chunks(
                    lambda maps, rng=rng: embedding(rescan(maps, noise_mm, rng)), gallery.maps
                )
            )
    copies = np.vstack([vectors for part in comm.allgather(mine) for vectors in part])
    classifier.fit_from(start, classifier_inputs(copies), np.tile(owners, passes))
    return Trained(embedding, evidence, threshold, classifier)


def _learn_space(
    features: Sequence[str], reduction: str, noise_mm: float, real: Sequence[Floats], seed: int
) -> tuple[Embedding, float]:
    """The embedding, and the usual distance between two people in it."""
    rng = np.random.default_rng(seed)
    people = synthetic_people(_SYNTHETIC_PEOPLE, rng)
    again = _in_chunks(lambda maps: rescan(maps, noise_mm, rng), np.vstack([people, people]))
    embedding = Embedding.learn(features, reduction, people, again, real)
    # Synthetic people differ about twice as much as real ones.
    return embedding, 0.55 * float(np.median(pdist(embedding(again[:300]))))


def _in_chunks(function: Callable[..., Floats], maps: Floats) -> Floats:
    return np.vstack([function(maps[i : i + _CHUNK]) for i in range(0, len(maps), _CHUNK)])
