"""The network that says who a face is. Whether it is a stranger is for the scorer to say."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.faces.gallery import Faces
from hybridcc.io.archive import Contents, assembling, checked, under, within

MODELS = ("cascade", "mlp", "ocon", "rbf", "hopfield", "cnn", "nearest")


def images_of(faces: Faces, photos: bool) -> Floats:
    """A photo's padding is stored negated, which a network of images should not see."""
    return np.abs(faces.photos) if photos else faces.maps


@dataclass(frozen=True)
class FaceClassifier:
    network: Any  # An estimator, or the `CascadeModel` of a cascade that was loaded.
    is_cascade: bool
    mean_image: Floats | None  # Of the gallery. A network of images gets what differs from it.

    def __call__(self, faces: Faces, vectors: Floats) -> Array:
        return self.network.predict(self.inputs(faces, vectors))

    def inputs(self, faces: Faces, vectors: Floats) -> Array:
        if self.mean_image is not None:
            return (
                images_of(faces, faces.photos.shape[1:] == self.mean_image.shape) - self.mean_image
            )
        if self.is_cascade:
            # With the squared length as an input, the direct weights can measure distances.
            return np.column_stack([vectors, np.square(vectors, dtype=np.float64).sum(axis=1)])
        return vectors

    @cached_property
    def estimator(self) -> Any:
        if hasattr(self.network, "fit"):
            return self.network
        with assembling("the face database"):
            return _estimator(self.network.to_contents())

    def to_contents(self) -> Contents:
        metadata, arrays = self.network.to_contents()
        if "history" in metadata:  # Without timings, equal galleries give equal files.
            metadata["history"] = [entry | {"seconds": 0.0} for entry in metadata["history"]]
        mean = {} if self.mean_image is None else {"mean_image": self.mean_image}
        return Contents(metadata, under("classifier", arrays) | mean)

    @classmethod
    def from_contents(cls, contents: Contents) -> "FaceClassifier":
        metadata, arrays = contents
        own = Contents(metadata, within("classifier", arrays))
        if metadata["kind"] == "CascadeClassifier":  # It opens without scikit-learn.
            from hybridcc.cascade.model import CascadeModel

            return cls(CascadeModel.from_contents(own), True, None)
        from hybridcc.estimators.images import ImageClassifier

        if not isinstance(network := _estimator(own), ImageClassifier):
            return cls(network, False, None)
        return cls(network, False, checked(arrays, "mean_image", np.float32, None, None))


def _estimator(contents: Contents) -> Any:
    from hybridcc.estimators.base import Estimator

    return Estimator.from_contents(contents)
