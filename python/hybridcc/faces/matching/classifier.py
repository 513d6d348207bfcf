"""The network that says who a face is. Whether it is a stranger is for the scorer to say."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.estimators import CLASSIFIERS, CascadeClassifier, HopfieldClassifier
from hybridcc.estimators.base import Estimator
from hybridcc.estimators.images import ImageClassifier
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.space import Space, in_chunks
from hybridcc.io.archive import Contents, checked, under, within
from hybridcc.parallel import Communicator, one_blas_thread

MODELS = (*CLASSIFIERS, "nearest")
_SETTINGS: dict[str, dict[str, Any]] = {"cascade": {"max_units": 256, "patience": 1}}


def new_network(model: str, **parameters: Any) -> Any:
    return (
        None if model == "nearest" else CLASSIFIERS[model](**_SETTINGS.get(model, {}), **parameters)
    )


def _images(faces: Faces, photos: bool) -> Floats:
    """A photo's padding is stored negated, which a network of images should not see."""
    return np.abs(faces.photos) if photos else faces.maps


@dataclass(frozen=True)
class FaceClassifier:
    network: Any
    mean_image: Floats | None  # Of the gallery. A network of images gets what differs from it.

    def __call__(self, faces: Faces, vectors: Floats) -> Array:
        return self.network.predict(self._inputs(faces, vectors))

    def _inputs(self, faces: Faces, vectors: Floats) -> Array:
        if self.mean_image is not None:
            return _images(faces, faces.photos.shape[1:] == self.mean_image.shape) - self.mean_image
        if isinstance(self.network, CascadeClassifier):
            # With the squared length as an input, the direct weights can measure distances.
            return np.column_stack([vectors, np.square(vectors, dtype=np.float64).sum(axis=1)])
        return vectors

    @classmethod
    def learn(
        cls,
        comm: Communicator,
        network: Any,
        gallery: Gallery,
        space: Space,
        start: Doubles | None,
        photos: bool,
        seed: int,
    ) -> "FaceClassifier":
        """A collective call. A cascade grows from the linear model `start`."""
        faces, owners = gallery.faces, gallery.owners
        images = _images(faces, photos)
        classifier = cls(
            network, images.mean(axis=0) if isinstance(network, ImageClassifier) else None
        )
        if isinstance(network, HopfieldClassifier):  # It makes its own variants.
            network.fit(classifier._inputs(faces, np.empty(0, np.float32)), owners)
            return classifier
        # Each pass deforms every face once. A vast gallery gets fewer, as it has many outputs.
        passes = int(np.clip(30_000 // len(owners), 3, max(12, 400 // len(owners))))

        def copies_of(rng: np.random.Generator, some: Faces) -> Floats:
            varied = space.vary(some, rng)
            return classifier._inputs(varied, space(varied))

        mine = []
        with comm.together(), one_blas_thread():
            for number in range(passes)[comm.split(passes)[comm.rank]]:
                mine.append(
                    in_chunks(partial(copies_of, np.random.default_rng([seed, number])), faces)
                )
        copies = np.concatenate([rows for part in comm.allgather(mine) for rows in part])
        fit = (
            partial(network.fit_from, start)
            if isinstance(network, CascadeClassifier) and start is not None
            else network.fit
        )
        fit(copies, np.tile(owners, passes))
        return classifier

    def to_contents(self) -> Contents:
        metadata, arrays = self.network.to_contents()
        if "history" in metadata:  # Without timings, equal galleries give equal files.
            metadata["history"] = [entry | {"seconds": 0.0} for entry in metadata["history"]]
        mean = {} if self.mean_image is None else {"mean_image": self.mean_image}
        return Contents(metadata, under("classifier", arrays) | mean)

    @classmethod
    def from_contents(cls, contents: Contents) -> "FaceClassifier":
        metadata, arrays = contents
        network = Estimator.from_contents(Contents(metadata, within("classifier", arrays)))
        if not isinstance(network, ImageClassifier):
            return cls(network, None)
        return cls(network, checked(arrays, "mean_image", np.float32, None, None))
