"""Shape and texture together."""

from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.gallery import Faces
from hybridcc.faces.matching.embedded import EmbeddedExtractor
from hybridcc.faces.matching.extractor import Extractor, Learned
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.scans.extractor import ScanExtractor
from hybridcc.io.archive import under

ShapeExtractor = EmbeddedExtractor | ScanExtractor


@dataclass(frozen=True)
class FusedExtractor:
    shape: ShapeExtractor
    texture: Extractor
    weight: float  # On the texture's vectors.

    def __call__(self, faces: Faces) -> Floats:
        return np.hstack([self.shape(faces), np.float32(self.weight) * self.texture(faces)])

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        return self.texture.vary(self.shape.vary(faces, rng), rng)

    def filling_variance(self, faces: Faces) -> Doubles:
        return self.shape.filling_variance(faces)

    def arrays(self) -> dict[str, Array]:
        return under("texture", self.texture.arrays()) | {"weight": np.array(self.weight)}

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, Array], shape: ShapeExtractor, texture: Extractor
    ) -> "FusedExtractor":
        return cls(shape, texture, float(arrays["weight"]))


def fuse(shape: Learned, texture: Learned) -> Learned:
    ours, theirs = shape.scorer, texture.scorer
    assert isinstance(shape.extractor, ShapeExtractor)
    # Two people's typical distance in texture, over that in shape. Clean scans need little help.
    ratio = float(np.interp(shape.extractor.noise_mm, [0.4, 1.0], [0.5, 1.1]))
    weight = ratio * ours.typical_distance / theirs.typical_distance
    scorer = Scorer(
        np.hstack([ours.centres, weight * theirs.centres]),
        ours.typical_distance * float(np.hypot(1, ratio)),
        (ours.spread + ratio**2 * theirs.spread) / (1 + ratio**2),
        ours.variances,
    )
    return Learned(FusedExtractor(shape.extractor, texture.extractor, weight), scorer)
