"""Fits a `FaceClassifier` to deformed copies of a gallery."""

from functools import partial
from typing import Any

import numpy as np

from hybridcc.arrays import Doubles, Floats
from hybridcc.estimators import CLASSIFIERS, CascadeClassifier, HopfieldClassifier
from hybridcc.estimators.images import ImageClassifier
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.classifier import FaceClassifier, images_of
from hybridcc.faces.matching.extractor import Extractor, in_chunks
from hybridcc.parallel import Communicator, one_blas_thread

_SETTINGS: dict[str, dict[str, Any]] = {"cascade": {"max_units": 256, "patience": 1}}
_FEW_PEOPLE, _FEW_COPIES = 12, 1000


@one_blas_thread()
def fit_classifier(
    comm: Communicator,
    model: str,
    parameters: dict[str, Any],
    gallery: Gallery,
    extractor: Extractor,
    start: Doubles | None,
    photos: bool,
    seed: int,
) -> FaceClassifier:
    """A collective call. A cascade grows from the linear model `start`.

    `parameters` are the network's `comm` and `n_threads`.
    """
    network: Any = CLASSIFIERS[model](**_SETTINGS.get(model, {}), **parameters, random_state=seed)
    faces, owners = gallery.faces, gallery.owners
    images = images_of(faces, photos)
    classifier = FaceClassifier(
        network,
        model == "cascade",
        images.mean(axis=0) if isinstance(network, ImageClassifier) else None,
    )
    if isinstance(network, HopfieldClassifier):  # It makes its own variants.
        network.fit(classifier.inputs(faces, np.empty(0, np.float32)), owners)
        return classifier
    # Each pass deforms every face once. A vast gallery gets fewer, as it has many outputs.
    passes = int(np.clip(30_000 // len(owners), 3, max(12, 400 // len(owners))))

    def copies_of(rng: np.random.Generator, some: Faces) -> Floats:
        varied = extractor.vary(some, rng)
        return classifier.inputs(varied, extractor(varied))

    mine = []
    with comm.together():
        for number in range(passes)[comm.split(passes)[comm.rank]]:
            mine.append(in_chunks(partial(copies_of, np.random.default_rng([seed, number])), faces))
    copies = np.concatenate([rows for part in comm.allgather(mine) for rows in part])
    if model == "cnn" and len(gallery.people) < _FEW_PEOPLE and len(copies) < _FEW_COPIES:
        # Its default of a thousand steps takes half a minute, and a few people are learned sooner.
        network.max_epochs = 5 * len(gallery.people)
    fit = (
        partial(network.fit_from, start)
        if isinstance(network, CascadeClassifier) and start is not None
        else network.fit
    )
    fit(copies, np.tile(owners, passes))
    return classifier
