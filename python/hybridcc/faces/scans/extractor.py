"""A linear map under which one person's scans lie close together."""

from dataclasses import dataclass, replace

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.faces.gallery import Faces
from hybridcc.faces.scans.descriptors import DESCRIPTORS
from hybridcc.faces.scans.doubt import filling_variance
from hybridcc.faces.scans.variation import rescan
from hybridcc.io.archive import under, within


@dataclass(frozen=True)
class ScanExtractor:
    """For each feature family, the matrix that takes its raw values to the common vector."""

    projections: dict[str, Floats]
    noise_mm: float

    def __call__(self, faces: Faces) -> Floats:
        return self.of_maps(faces.maps)

    def of_maps(self, maps: Floats) -> Floats:
        parts = (DESCRIPTORS[name](maps) @ p for name, p in self.projections.items())
        return np.sum(list(parts), axis=0)

    def vary(self, faces: Faces, rng: np.random.Generator) -> Faces:
        return replace(faces, maps=rescan(faces.maps, self.noise_mm, rng), filled=None)

    def filling_variance(self, faces: Faces) -> Doubles:
        if faces.filled is None:
            return np.zeros(len(faces))
        return filling_variance(self.of_maps, faces.maps, ~faces.filled)

    def arrays(self) -> dict[str, Array]:
        return under("projections", self.projections) | {"noise_mm": np.array(self.noise_mm)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "ScanExtractor":
        return cls(within("projections", arrays), float(arrays["noise_mm"]))
