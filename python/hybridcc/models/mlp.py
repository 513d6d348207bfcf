"""The multilayer perceptron, with all classes in one network."""

import logging
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import StrOptions

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.io.archive import Contents, checked
from hybridcc.models.backprop import TRAINING_DOC, Backprop, random_layers, relative, usual_rate
from hybridcc.models.classifier import Labelled
from hybridcc.models.layers import Stack
from hybridcc.models.preparation.precision import (
    RESTARTING,
    Witnesses,
    as_compact,
    is_wide,
    may_use_bytes,
)
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Workers
from hybridcc.wording import count


class Layered(Backprop):
    """One network for all classes, which ends in dense layers."""

    scaler_: Scaler

    def _train(
        self,
        workers: Workers,
        data: Labelled,
        width: int,
        settings: _core.BackpropSettings,
        compact: bool = False,
        **convolutions: Any,
    ) -> None:
        rng = np.random.default_rng(data.seed)
        layers = random_layers(self._sizes(width, len(self.classes_)), rng)
        job = _core.BackpropJob(
            self.scaler_.apply_together(workers, data.table, compact),
            data.sample.rows,
            data.labels[data.sample.rows],
            relative(data.sample.weights),
            layers,
            self.activation,
            settings,
            **convolutions,
        )
        self.errors_: Doubles = np.array(_core.backpropagate(workers.engine, job))
        self._check_outcome([self.errors_[-1]], layers + convolutions.get("filters", []))
        shares = (
            np.bincount(data.labels[data.sample.rows], data.sample.weights)
            / data.sample.weights.sum()
        )
        if self.n_epochs_ > 1 and self.errors_[-1] * len(self.classes_) > 0.98 * (
            1 - shares @ shares
        ):
            message = "the network does no better than chance; try another learning_rate"
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        self.network_ = Stack.of(layers, self.activation)

    @property
    def n_epochs_(self) -> int:
        return len(self.errors_)

    def _dense_inputs(self, engine: _core.Engine, rows: Array) -> Floats:
        return self.scaler_.apply(engine, rows)

    def _run(self, engine: _core.Engine, rows: Array) -> Floats:
        return self.network_.run(engine, self._dense_inputs(engine, rows))

    def summary(self) -> dict[str, str]:
        layers = self.network_.layers
        return {
            "hidden": f"{count(self.network_.units, 'unit')} in {count(len(layers) - 1, 'layer')}",
            "trained": f"{count(self.n_epochs_, 'epoch')}, to an error of {self.errors_[-1]:.3g}",
        }

    def _export(self) -> Contents:
        facts, arrays = super()._export()
        arrays |= self.scaler_.arrays("inputs") | self.network_.arrays() | {"errors": self.errors_}
        return Contents(facts | {"activations": self.network_.activations}, arrays)

    def _restore_layers(self, contents: Contents, width: int) -> None:
        self.scaler_ = Scaler.read(contents.arrays, "inputs", self.n_features_in_)
        self.network_ = Stack.read(
            contents.arrays, contents.facts["activations"], width, len(self.classes_)
        )
        self.errors_ = checked(contents.arrays, "errors", np.float64, None)


class MLPClassifier(Layered, kind="MLPClassifier"):
    __doc__ = f"""A multilayer perceptron with a softmax output. It scales its own inputs.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256,)
    precision : {{"auto", "float"}}, default="auto"
        "auto" lets the first layer train with products of bytes, on a large and wide table.
    {TRAINING_DOC}

    Attributes
    ----------
    errors_ : ndarray of shape (n_epochs_,)
        The training error of each epoch.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> MLPClassifier((8,), error_goal=1e-4, random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Layered._parameter_constraints | {
        "precision": [StrOptions({"auto", "float"})]
    }
    precision: str

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (256,),
        *,
        activation: str = "gelu",
        precision: str = "auto",
        solver: str = "adam",
        learning_rate: float | None = None,
        momentum: float = 0.9,
        batch_size: int | None = None,
        max_epochs: int | None = None,
        error_goal: float | None = None,
        weight_decay: float | None = None,
        label_smoothing: float = 0.0,
        n_threads: int | None = None,
        comm: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _fit(self, workers: Workers, X: Any, y: Any, sample_weight: Any) -> None:
        data = self._labelled(workers, X, y, sample_weight)
        self.scaler_ = Scaler.for_inputs(workers, data.table, data.sample)
        rows, width = len(data.sample), self.n_features_in_
        settings = self._settings(
            rows,
            data.seed,
            rate=usual_rate(width),
            batch=min(max(rows // 16, 32), 256),
            steps=min(max(rows // 8, 200), 1500),
            epochs=8,
        )
        suits = is_wide(self.scaler_) and len(self._sizes(width, 1)) > 2 and not self.error_goal
        if suits and may_use_bytes(self.precision, workers, rows, max(width, self.batch_size or 0)):
            self._train(workers, data, width, settings, compact=True)
            if not self._is_too_coarse(workers, data):
                return
            logging.getLogger(__name__).info(RESTARTING)
        self._train(workers, data, width, settings)

    def _is_too_coarse(self, workers: Workers, data: Labelled) -> bool:
        engine, sample = workers.local_engine, data.sample
        scaled = partial(self.scaler_.chosen, engine, data.table)
        witnesses = Witnesses.of(workers, sample, data.labels, self.n_features_in_, scaled)
        exact = self.network_.run(engine, witnesses.inputs)
        rounded = self.network_.run(engine, as_compact(engine, witnesses.inputs))
        return witnesses.object_to(exact, rounded, check_inputs=True)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        self._restore_layers(contents, self.n_features_in_)
