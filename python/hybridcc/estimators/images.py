"""What classifiers of images share: finding out the shape of a row."""

import math
from typing import Any

import numpy as np
from sklearn.utils import Tags

from hybridcc.arrays import Array, Rows
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.examples import Examples, Labelled
from hybridcc.encoding.frames import is_frame
from hybridcc.estimators.classifier import Classifier
from hybridcc.io.archive import Contents
from hybridcc.parallel import Workers

Shape = tuple[int, int, int]  # Height, width and channels.

MOST_VALUES = 1 << 22
_SHORT_ROW = 64

SHAPE_DOC = """image_shape : (height, width), (height, width, channels) or None, default=None
        For images that are given as rows. None means square and grey; up to 64 values that make
        no square are one row of pixels. An array of 3 or 4 dimensions has a shape of its own."""


class ImageClassifier(Classifier):
    image_shape: Any
    image_shape_: Shape

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = tags.input_tags.string = False
        tags.classifier_tags.poor_score = True  # On a table that is no image.
        return tags

    def _labelled(
        self, workers: Workers, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Labelled:
        X, own = _flattened(X)
        labelled = super()._labelled(workers, X, y, sample_weight)
        values = labelled.X.n_columns
        given = None if self.image_shape is None else _shape(self.image_shape)
        if own and given and own != given:
            raise ValueError(f"image_shape is {given}, but the images have the shape {own}")
        if own and not given and own[0] <= 4 < own[2]:
            raise ValueError(
                "the channels seem to come first; pass X.transpose(0, 2, 3, 1), or image_shape"
            )
        self.image_shape_ = given or own or _guess(values)
        self._check_shape(values)
        return labelled

    def _encode(self, workers: Workers, examples: Examples) -> tuple[InputEncoder, Rows]:
        return InputEncoder.plain(workers, examples, type(self).__name__), examples.table

    def _check_shape(self, values: int) -> None:
        if math.prod(self.image_shape_) != values:
            raise ValueError(
                f"image_shape {self.image_shape_} does not fit rows of {values} values"
            )
        if values > MOST_VALUES:
            raise ValueError(f"an image has {values:,} values, and the limit is {MOST_VALUES:,}")

    def _slots(self, X: Any) -> Array:
        X, own = _flattened(X)
        if own and own != (known := getattr(self, "image_shape_", own)):
            raise ValueError(f"the images have the shape {own}, and the model's had {known}")
        slots = super()._slots(X)
        if self.encoder_.features is None and not np.isfinite([slots.min(), slots.max()]).all():
            raise ValueError("X contains NaN or infinity; fill the holes in the images first")
        return slots

    def _export(self) -> Contents:
        metadata, arrays = super()._export()
        return Contents(metadata | {"image_shape": self.image_shape_}, arrays)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        self.image_shape_ = _shape(contents.metadata["image_shape"])
        self._check_shape(self.encoder_.n_inputs)


def _flattened(X: Any) -> tuple[Any, Shape | None]:
    if is_frame(X) or hasattr(X, "toarray"):
        return X, None
    images = np.asarray(X)
    if images.dtype == object:
        images = images.astype(float)
    if images.ndim < 3:
        return images, None
    return images.reshape(len(images), math.prod(images.shape[1:])), _shape(images.shape[1:])


def _shape(sides: Any) -> Shape:
    numbers = np.asarray(sides)
    if numbers.shape not in ((2,), (3,)) or numbers.dtype.kind not in "iu" or numbers.min() < 1:
        raise ValueError(f"an image has a height, a width and perhaps channels, not {sides}")
    height, width, channels = [*numbers.tolist(), 1][:3]
    return height, width, channels


def _guess(values: int) -> Shape:
    if (side := math.isqrt(values)) ** 2 == values:
        return side, side, 1
    if values <= _SHORT_ROW:
        return 1, values, 1
    raise ValueError(f"rows of {values} values are not square images; set image_shape")
