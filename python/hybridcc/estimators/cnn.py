"""The convolutional network."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from hybridcc import _core
from hybridcc.arrays import UNBOUNDED, Array, Floats, spans
from hybridcc.encoding.scaling import Scaler
from hybridcc.estimators.backprop import TRAINING_DOC, counts, random_weights
from hybridcc.estimators.classifier import TrainingSet
from hybridcc.estimators.constraints import (
    BOOLEAN,
    NONE,
    POSITIVE,
    SEQUENCE,
    Constraint,
    one_of,
    whole,
)
from hybridcc.estimators.images import SHAPE_DOC, ImageClassifier
from hybridcc.estimators.mlp import Layered
from hybridcc.io.archive import Contents, checked
from hybridcc.parallel import Workers

_LAST_SIDE = 8  # By default, stages are added until the image is no larger.
_FEW_IMAGES = 10_000
_BATCH_PIXELS = 1 << 22  # Each takes some 40 bytes between the two passes.


class CNNClassifier(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    ImageClassifier,
    Layered,
    kind="CNNClassifier",
):
    __doc__ = f"""Stages of convolution, ReLU and 2 × 2 max pooling, and then dense layers.

    `X` is (n_samples, height, width), (n_samples, height, width, channels), or such images as rows.

    Parameters
    ----------
    channels : sequence of int or None, default=None
        Filters in each stage. None means 16, 32, 64, 64, … until the image is 8 pixels or less.
    kernel_size : {{1, 3, 5, 7}}, default=3
    hidden_layer_sizes : sequence of int, default=(128,)
    {SHAPE_DOC}
    shift : int or None, default=None
        Training images are moved at random by up to this many pixels. None means a twelfth of
        the shorter side for fewer than 10,000 images, and otherwise 0.
    mirror : bool, default=False
        Flip half of the training images from left to right.
    {TRAINING_DOC}

    Attributes
    ----------
    filters_ : list of ndarray of shape (1 + kernel_size ** 2 * channels in, channels out)
    errors_ : ndarray of shape (n_epochs_,)
        The training error of each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = CNNClassifier(random_state=0).fit(digits.images, digits.target)
    >>> model.predict(digits.images[:3]), model.transform(digits.images[:3]).shape
    (array([0, 1, 2]), (3, 128))
    """

    _constraints: ClassVar[dict[str, Constraint]] = Layered._constraints | {
        "channels": SEQUENCE | POSITIVE | NONE,
        "kernel_size": one_of(1, 3, 5, 7),
        "image_shape": SEQUENCE | NONE,
        "shift": whole(0, 10_000) | NONE,
        "mirror": BOOLEAN,
    }
    channels: Any
    kernel_size: int
    shift: int | None
    mirror: bool

    def __init__(
        self,
        channels: int | Sequence[int] | None = None,
        *,
        kernel_size: int = 3,
        hidden_layer_sizes: int | Sequence[int] = (128,),
        image_shape: Sequence[int] | None = None,
        shift: int | None = None,
        mirror: bool = False,
        activation: str = "relu",
        solver: str = "adam",
        learning_rate: float | None = None,
        momentum: float = 0.9,
        batch_size: int | None = None,
        max_epochs: int | None = None,
        error_goal: float | None = None,
        weight_decay: float | None = None,
        label_smoothing: float = 0.1,
        n_threads: int | None = None,
        comm: Any = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def transform(self, X: ArrayLike) -> Floats:
        """The learned features of each image: the values that the output layer reads.

        Parameters
        ----------
        X : array of images

        Returns
        -------
        ndarray of shape (n_samples, n_units)
        """

        def features(engine: _core.Engine, rows: Array) -> Floats:
            return self.network_.run(engine, self._dense_inputs(engine, rows), -1)

        return self._outputs(X, features)

    @property
    def _n_features_out(self) -> int:
        return len(self.network_.layers[-1].weights) - 1

    def _fit(self, workers: Workers, data: TrainingSet) -> None:
        scaler = workers.comm.broadcast(self._channel_scaler(data))
        self.encoder_ = replace(self.encoder_, scaler=scaler)
        height, width, depth = self.image_shape_
        stages = max(1, math.ceil(math.log2(max(height, width) / _LAST_SIDE)))
        default = [min(16 << stage, 64) for stage in range(stages)]
        channels = default if self.channels is None else counts(self.channels, "channels")
        if not channels:
            raise ValueError("channels needs at least one stage; MLPClassifier has none")
        patches = (self.kernel_size**2 * before for before in [depth, *channels])
        rng = np.random.default_rng([data.seed, 1])
        self.filters_ = random_weights(list(zip(patches, channels, strict=False)), rng)

        rows = len(data.sample)
        shift = (
            min(height, width) // 12 * (rows < _FEW_IMAGES) if self.shift is None else self.shift
        )
        if shift > max(height, width) // 2:
            raise ValueError(f"shift={shift} would move images of {height} × {width} out of sight")
        settings = self._settings(
            rows,
            data.seed,
            rate=0.004,
            batch=max(8, min(max(rows // 16, 24), 120, _BATCH_PIXELS // (height * width))),
            steps=min(4 * rows, 1000),
            epochs=8,
            shift=shift,
            mirror=bool(self.mirror),
        )
        self._train(workers, data, self._flat_width(), settings, **self._convolutions())

    def _channel_scaler(self, data: TrainingSet) -> Scaler:
        """One scale for all pixels of a channel, since a filter meets them all.

        A few wild values, such as the holes of a depth image, are capped and do not set the scale.
        """
        height, width, depth = self.image_shape_
        some = data.sample[spans(len(data.sample), 8 * self.n_features_in_)[0]]
        pixels = data.table[some.rows].astype(np.float64).reshape(-1, depth)
        low, high = np.quantile(pixels, [0.01, 0.99], axis=0)
        fence = np.where(high > low, 3 * (high - low), np.inf)
        pixels = pixels.clip(low - fence, high + fence)
        mean, deviation = pixels.mean(axis=0), pixels.std(axis=0)
        scaler = Scaler.plain(np.tile(mean, height * width), np.tile(deviation, height * width))
        ends = np.tile(np.clip([low - fence, high + fence], -UNBOUNDED, UNBOUNDED), height * width)
        return replace(scaler, low=ends[0], high=ends[1])

    def _convolutions(self) -> dict[str, Any]:
        side = math.isqrt((len(self.filters_[0]) - 1) // self.image_shape_[2])
        filters = [np.require(stage, requirements="W") for stage in self.filters_]
        return {"image": self.image_shape_, "side": side, "filters": filters}

    def _flat_width(self) -> int:
        height, width = (-(-side >> len(self.filters_)) for side in self.image_shape_[:2])
        return height * width * self.filters_[-1].shape[1]

    def _widest(self) -> int:
        return max(super()._widest(), self._flat_width())

    def _dense_inputs(self, engine: _core.Engine, rows: Array) -> Floats:
        features = np.empty((len(rows), self._flat_width()), np.float32)
        _core.convolve(
            engine, self.scaler_.apply(engine, rows), out=features, **self._convolutions()
        )
        return features

    def summary(self) -> dict[str, str]:
        return {
            "filters": " + ".join(str(stage.shape[1]) for stage in self.filters_) + " filters",
            "images": " × ".join(map(str, self.image_shape_)),
        } | super().summary()

    def _export(self) -> Contents:
        metadata, arrays = super()._export()
        arrays |= {f"filters/{number}": stage for number, stage in enumerate(self.filters_)}
        return Contents(metadata | {"stages": len(self.filters_)}, arrays)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        self.filters_ = [checked(contents.arrays, "filters/0", np.float32, None, None)]
        area = self._convolutions()["side"] ** 2
        if area not in (1, 9, 25, 49) or len(self.filters_[0]) != 1 + area * self.image_shape_[2]:
            raise ValueError("the filters do not fit the images")
        for number in range(1, contents.metadata["stages"]):
            patch = 1 + area * self.filters_[-1].shape[1]
            self.filters_.append(
                checked(contents.arrays, f"filters/{number}", np.float32, patch, None)
            )
        self._restore_layers(contents, self._flat_width())
