"""The multilayer perceptron, with all classes in one network."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.cascade import int8
from hybridcc.cascade.defaults import allows_int8
from hybridcc.cascade.fitting import machine_of
from hybridcc.cascade.layers import Stack
from hybridcc.estimators.backprop import (
    TRAINING_DOC,
    Backprop,
    default_rate,
    random_layers,
    relative,
)
from hybridcc.estimators.classifier import TrainingSet
from hybridcc.estimators.constraints import Constraint, one_of
from hybridcc.io.archive import Contents, checked
from hybridcc.parallel import Workers
from hybridcc.wording import count


class Layered(Backprop):
    """One network for all classes, which ends in dense layers."""

    def _train(
        self,
        workers: Workers,
        data: TrainingSet,
        width: int,
        settings: _core.BackpropSettings,
        quantised: bool = False,
        **convolutions: Any,
    ) -> None:
        rng = np.random.default_rng(data.seed)
        layers = random_layers(self._sizes(width, len(self.classes_)), rng)
        job = _core.BackpropJob(
            self.scaler_.apply_together(workers, data.table, quantised),
            data.sample.rows,
            data.labels[data.sample.rows],
            relative(data.sample.weights),
            layers,
            self.activation,
            settings,
            **convolutions,
        )

        def report(epoch: int, error: float) -> None:
            self._progress(workers, f"epoch {epoch + 1} of {settings.epochs}: error {error:.3g}")

        self.errors_: Doubles = np.array(_core.backpropagate(workers.engine, job, report))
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
        errors = Contents({}, {"errors": self.errors_})
        return Contents.joined(super()._export(), self.network_.to_contents(), errors)

    def _restore_layers(self, contents: Contents, width: int) -> None:
        self.network_ = Stack.read(
            contents.arrays, contents.metadata["activations"], width, len(self.classes_)
        )
        self.errors_ = checked(contents.arrays, "errors", np.float64, None)


class MLPClassifier(Layered, kind="MLPClassifier"):
    __doc__ = f"""A multilayer perceptron with a softmax output. It scales its own inputs.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256,)
    precision : {{"auto", "float"}}, default="auto"
        "auto" lets the first layer train with int8 products, on a large and wide table.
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

    _constraints: ClassVar[dict[str, Constraint]] = Layered._constraints | {
        "precision": one_of("auto", "float")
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
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _fit(self, workers: Workers, data: TrainingSet) -> None:
        rows, width = len(data.sample), self.encoder_.n_inputs
        settings = self._settings(
            rows,
            data.seed,
            rate=default_rate(width),
            batch=min(max(rows // 16, 32), 256),
            steps=min(max(rows // 8, 200), 1500),
            epochs=8,
        )
        suits = (
            int8.is_wide(self.scaler_) and len(self._sizes(width, 1)) > 2 and not self.error_goal
        )
        longest = max(width, self.batch_size or 0)
        quantised = suits and allows_int8(self.precision, machine_of(workers), rows, longest)

        def attempt(precision: str) -> None:
            self._train(workers, data, width, settings, quantised=precision == "int8")
            if precision == "int8":
                self._check_quantisation(workers, data)

        int8.or_else_float(attempt, "int8" if quantised else "float")

    def _check_quantisation(self, workers: Workers, data: TrainingSet) -> None:
        engine, width = workers.local_engine, self.encoder_.n_inputs
        scaled = partial(self.scaler_.apply, engine, data.table)
        check = int8.QuantisationCheck.of(workers, data.sample, data.labels, width, scaled)
        exact = self.network_.run(engine, check.inputs)
        rounded = self.network_.run(engine, int8.quantise(engine, check.inputs))
        check.of_outputs(exact, rounded, check_inputs=True)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        self._restore_layers(contents, self.encoder_.n_inputs)
