"""The descriptors of photos, as scikit-learn transformers.

Each takes grey faces of shape (n, 80, 64), as `Portrait.pixels` has, or the same flattened.
"""

from typing import ClassVar

from hybridcc.arrays import Floats
from hybridcc.faces.family import Family
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.descriptors import DESCRIPTORS


class PhotoFamily(Family):
    shape = frame.SHAPE
    name: ClassVar[str]  # In `FaceRecognizer(features=...)`.

    def measure(self, photos: Floats) -> Floats:
        return DESCRIPTORS[self.name].measure(photos)


class OrientationMap(PhotoFamily):
    """Histograms of the gradients' directions, in cells so wide that pose moves them little."""

    name = "orientations"


class FineGradients(PhotoFamily):
    """Small marks and edges, each at equal contrast. Light changes them little, but shifts do."""

    name = "gradients"


class Eigenfaces(PhotoFamily):
    """Turk and Pentland's principal components, of the pixels at half size and equal contrast."""

    name = "eigenfaces"

    def __init__(self, reduction: str | None = "pca", n_components: int = 100) -> None:
        super().__init__(reduction, n_components)
