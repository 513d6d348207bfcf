"""A pretrained embedder's vectors of photos, as one database uses them."""

from dataclasses import dataclass, replace

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.extractor import Learned, means
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.photos.descriptors import unit_rows
from hybridcc.faces.photos.pretrained import Pretrained
from hybridcc.faces.photos.variation import CASUAL, retake
from hybridcc.parallel import Communicator

_WITHIN = 0.5  # How far apart one person's vectors are taken to be, against two people's.


def with_photo_vectors(comm: Communicator, pretrained: Pretrained, faces: Faces) -> Faces:
    """Only photos that have no vector yet are embedded. A collective call."""
    old = faces.photo_vectors
    new = np.flatnonzero(faces.have_photos & (True if old is None else ~old.any(axis=1)))
    if not len(new):
        return faces
    if faces.crops is None or not faces.crops[new].astype(bool).all():
        raise ValueError(
            "an earlier release kept too little of its photos for a pretrained embedder; "
            "enrol everybody again, with --replace"
        )
    with comm.together():
        mine = faces.crops[new[comm.split(len(new))[comm.rank]]].tolist()
        parts = [pretrained.embed(mine)] if mine else []
    fresh = np.concatenate([part for theirs in comm.allgather(parts) for part in theirs])
    vectors = np.zeros((len(faces), fresh.shape[1]), np.float32) if old is None else old.copy()
    vectors[new] = fresh
    return replace(faces, photo_vectors=vectors)


@dataclass(frozen=True)
class PretrainedExtractor:
    typical_distance: float

    def __call__(self, faces: Faces) -> Floats:
        assert faces.photo_vectors is not None
        return faces.photo_vectors / np.float32(self.typical_distance)

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        """Embedding copies would take minutes, so the vectors only get noise."""
        assert faces.photo_vectors is not None
        noise = unit_rows(rng.standard_normal(faces.photo_vectors.shape, np.float32))
        vectors = unit_rows(
            faces.photo_vectors + np.float32(_WITHIN * self.typical_distance) * noise
        )
        return replace(faces, photos=retake(faces.photos, CASUAL, rng), photo_vectors=vectors)

    def filling_variance(self, faces: Faces) -> Doubles:
        return np.zeros(len(faces))

    def arrays(self) -> dict[str, Array]:
        return {}

    @classmethod
    def learn(cls, pretrained: Pretrained, gallery: Gallery) -> Learned:
        extractor = cls(pretrained.typical_distance)
        centres = unit_rows(means(extractor(gallery.faces), gallery.owners).astype(np.float32))
        return Learned(
            extractor,
            Scorer(centres / np.float64(extractor.typical_distance), 1, pretrained.spread),
        )
