"""What classifiers of images share: finding out the shape of a row."""

import math
from typing import Any

import numpy as np
from sklearn.utils import Tags

from hybridcc.arrays import Array
from hybridcc.io.archive import Contents
from hybridcc.models.classifier import Classifier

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
        tags.classifier_tags.poor_score = True  # On a table that is no image.
        return tags

    def _validate(self, X: Any, y: Any, warm: bool) -> tuple[Array, Array]:
        X, own = _flattened(X)
        X, y = super()._validate(X, y, warm)
        given = None if self.image_shape is None else _shape(self.image_shape)
        if own and given and own != given:
            raise ValueError(f"image_shape is {given}, but the images have the shape {own}")
        if own and not given and own[0] <= 4 < own[2]:
            raise ValueError(
                "the channels seem to come first; pass X.transpose(0, 2, 3, 1), or image_shape"
            )
        self.image_shape_ = given or own or _guess(X.shape[1])
        self._check_shape(X.shape[1])
        return X, y

    def _check_shape(self, values: int) -> None:
        if math.prod(self.image_shape_) != values:
            raise ValueError(
                f"image_shape {self.image_shape_} does not fit rows of {values} values"
            )
        if values > MOST_VALUES:
            raise ValueError(f"an image has {values:,} values, and the limit is {MOST_VALUES:,}")

    def _probes(self, X: Any) -> Array:
        X, own = _flattened(X)
        if own and own != (known := getattr(self, "image_shape_", own)):
            raise ValueError(f"the images have the shape {own}, and the model's had {known}")
        return super()._probes(X)

    def _export(self) -> Contents:
        facts, arrays = super()._export()
        return Contents(facts | {"image_shape": self.image_shape_}, arrays)

    def _restore(self, contents: Contents) -> None:
        self.image_shape_ = _shape(contents.facts["image_shape"])
        self._check_shape(self.n_features_in_)
        super()._restore(contents)


def _flattened(X: Any) -> tuple[Any, Shape | None]:
    images = np.asarray(X)
    if images.ndim < 3:
        return X, None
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
