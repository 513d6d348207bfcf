"""What recognition needs: vectors of faces, their scores, a threshold and any classifier."""

from dataclasses import dataclass, replace

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.gallery import Faces
from hybridcc.faces.matching.classifier import FaceClassifier
from hybridcc.faces.matching.embedded import EmbeddedExtractor
from hybridcc.faces.matching.extractor import Extractor, in_chunks
from hybridcc.faces.matching.likeness import Likeness
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.scans.doubt import WRONG_SCALES, resized
from hybridcc.parallel import one_blas_thread

# In spreads. It makes a false accept about a hundred times rarer than `far` allows.
_GUESSED_SCALE_COST = 1.65


@dataclass(frozen=True)
class Matcher:
    extractor: Extractor
    scorer: Scorer | Likeness
    threshold: float
    classifier: FaceClassifier | None  # None for one person, or for nearest neighbours.

    def __call__(self, faces: Faces) -> tuple[Array, Doubles]:
        """For each face, the person that it is most like, and its score for every person."""
        with one_blas_thread():
            vectors = in_chunks(self.extractor, faces)
            scores = self._scores(faces, vectors)
        return self.classifier(faces, vectors) if self.classifier else scores.argmax(axis=1), scores

    def _scores(self, faces: Faces, vectors: Floats) -> Doubles:
        if isinstance(self.scorer, Likeness):
            return self.scorer.scores(vectors)
        others = [
            in_chunks(
                self.extractor, replace(faces, maps=resized(faces.maps, factor), vectors=None)
            )
            for factor in WRONG_SCALES
            if faces.modality == "scans"
        ]
        return self.scorer.scores(vectors, self.extractor.filling_variance(faces), others)


@dataclass(frozen=True)
class Trained:
    """`plain` matches scans, or photos. `fused` matches both, if the gallery has both."""

    plain: Matcher
    fused: Matcher | None

    @property
    def embedder(self) -> Embedder | None:
        extractor = self.plain.extractor
        return extractor.embedder if isinstance(extractor, EmbeddedExtractor) else None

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
        assert isinstance(self.plain.extractor, EmbeddedExtractor)
        one = self.plain.extractor.pooled(frames, np.zeros(len(frames), int))
        return self.plain.scorer.scores(one)[0]

    @property
    def guessed_scale_cost(self) -> float:
        """What a scan loses from its scores if it was resized, and so lost its own size."""
        return _GUESSED_SCALE_COST * self.plain.scorer.spread
