"""From a gallery to all that recognition needs. Nothing carries over from an earlier gallery."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.estimators import CascadeClassifier
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.classifier import FaceClassifier
from hybridcc.faces.matching.embedded import EmbeddedSpace
from hybridcc.faces.matching.fusion import ShapeSpace, fuse
from hybridcc.faces.matching.likeness import Likeness
from hybridcc.faces.matching.pretrained import PretrainedSpace
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.matching.space import Learned, Space, in_chunks
from hybridcc.faces.photos.pretrained import Pretrained
from hybridcc.faces.photos.space import PhotoSpace
from hybridcc.faces.scans.doubt import WRONG_SCALES, resized
from hybridcc.faces.scans.space import ScanSpace
from hybridcc.parallel import Workers, one_blas_thread

# In spreads. It makes a false accept about a hundred times rarer than `far` allows.
_GUESSED_SCALE_COST = 1.65


@dataclass(frozen=True)
class Matcher:
    space: Space
    scorer: Scorer | Likeness
    threshold: float
    classifier: FaceClassifier | None  # None for one person, or for nearest neighbours.

    def __call__(self, faces: Faces) -> tuple[Array, Doubles]:
        """For each face, the person that it is most like, and its score for every person."""
        with one_blas_thread():
            vectors = in_chunks(self.space, faces)
            scores = self._scores(faces, vectors)
        return self.classifier(faces, vectors) if self.classifier else scores.argmax(axis=1), scores

    def _scores(self, faces: Faces, vectors: Floats) -> Doubles:
        if isinstance(self.scorer, Likeness):
            return self.scorer.scores(vectors)
        others = [
            in_chunks(self.space, replace(faces, maps=resized(faces.maps, factor), vectors=None))
            for factor in WRONG_SCALES
            if faces.modality == "scans"
        ]
        return self.scorer.scores(vectors, self.space.filling_variance(faces), others)


@dataclass(frozen=True)
class Trained:
    """`plain` matches scans, or photos. `fused` matches both, if the gallery has both."""

    plain: Matcher
    fused: Matcher | None

    @property
    def embedder(self) -> Embedder | None:
        space = self.plain.space
        return space.embedder if isinstance(space, EmbeddedSpace) else None

    def match(self, faces: Faces) -> tuple[Array, Doubles]:
        """Scores are all on the scale of the plain threshold."""
        best, scores = self.plain(faces)
        if self.fused is not None and (both := faces.have_photos).any():
            best[both], scores[both] = self.fused(faces[both])
            gain = self.plain.scorer.spread / self.fused.scorer.spread
            scores[both] = self.plain.threshold + gain * (scores[both] - self.fused.threshold)
        return best, scores

    def match_together(self, frames: Faces) -> Doubles:
        """One score for each person, from the shape of several frames of one."""
        assert isinstance(self.plain.space, EmbeddedSpace)
        one = self.plain.space.pooled(frames, np.zeros(len(frames), int))
        return self.plain.scorer.scores(one)[0]

    @property
    def guessed_scale_cost(self) -> float:
        """What a scan loses from its scores if it was resized, and so lost its own size."""
        return _GUESSED_SCALE_COST * self.plain.scorer.spread


class MatcherConfig(NamedTuple):
    """Scans without an `embedder`, and photos without a `pretrained` one, have the `features`."""

    embedder: Embedder | None
    pretrained: Pretrained | None
    features: Sequence[str]
    reduction: str
    far: float
    seed: int


def _matchers(
    gallery: Gallery, background: Gallery, config: MatcherConfig
) -> list[tuple[Matcher, Doubles | None]]:
    """The plain one and any fused one, each with the linear model that a cascade would grow from.

    An embedder is a network already, and one that no new person makes grow again.
    """
    embedder, pretrained, features, reduction, far, seed = config
    settings = gallery, background, features, reduction, seed

    def by_distance(learned: Learned) -> tuple[Matcher, Doubles | None]:
        space, scorer = learned
        threshold = scorer.threshold(in_chunks(space, gallery.faces), gallery.owners, far)
        start = None if embedder or pretrained else scorer.linear_model()
        return Matcher(space, scorer, threshold, None), start

    def texture() -> Learned:
        return (
            PretrainedSpace.learn(pretrained, gallery)
            if pretrained
            else PhotoSpace.learn(*settings)
        )

    if gallery.faces.modality == "photos":
        return [by_distance(texture())]
    plain: tuple[Matcher, Doubles | None]
    if embedder:
        space = EmbeddedSpace.learn(embedder, gallery, background)
        likeness = Likeness(space.pooled(gallery.faces, gallery.owners))
        shape = Learned(space, likeness.by_distance())
        plain = Matcher(space, likeness, likeness.threshold(far), None), None
    else:
        plain = by_distance(shape := ScanSpace.learn(*settings))
    return (
        [plain, by_distance(fuse(shape, texture()))] if gallery.faces.have_photos.all() else [plain]
    )


def train(
    workers: Workers, gallery: Gallery, background: Gallery, config: MatcherConfig, network: Any
) -> Trained:
    """A collective call. BLAS may round differently on other nodes, so rank 0's results stand."""
    found = []
    with workers.comm.together(), one_blas_thread():
        if workers.comm.rank == 0:
            found = _matchers(gallery, background, config)
    matchers = []
    for matcher, start in workers.comm.broadcast(found):
        learns = (
            start is not None if isinstance(network, CascadeClassifier) else network is not None
        )
        if learns and len(gallery.people) > 1:
            photos = not isinstance(matcher.space, ShapeSpace)
            classifier = FaceClassifier.learn(
                workers.comm, clone(network), gallery, matcher.space, start, photos, config.seed
            )
            matcher = replace(matcher, classifier=classifier)
        matchers.append(matcher)
    return Trained(matchers[0], matchers[1] if len(matchers) > 1 else None)
