"""What the networks that learn by backpropagation share: their parameters and their schedule."""

import math
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hybridcc import _core
from hybridcc.arrays import Doubles, Floats
from hybridcc.estimators.classifier import Classifier
from hybridcc.estimators.constraints import (
    COMMON,
    NONE,
    POSITIVE,
    SEQUENCE,
    Constraint,
    number,
    one_of,
    whole,
)

MOST_WEIGHTS = 1 << 28
_SHARE = number("[)", 0, 1)

TRAINING_DOC = """activation : {"gelu", "relu", "sigmoid"}
        Of the hidden layers.
    solver : {"adam", "momentum"}, default="adam"
    learning_rate : float or None, default=None
        The peak. It is reached in 20 steps, and then falls in a line to zero at `max_epochs`.
        None chooses by the solver and the number of inputs.
    momentum : float, default=0.9
        Also Adam's first beta.
    batch_size, max_epochs : int or None, default=None
        None chooses by the number of rows.
    error_goal : float or None, default=None
        Stop after an epoch whose mean squared difference between probabilities and targets is
        no larger.
    weight_decay : float or None, default=None
        Decoupled, as in AdamW. None means some for Adam, unless there is an error goal.
    label_smoothing : float
        The share of each target that is spread over all classes. An error goal turns it off.
    n_threads, comm, verbose, random_state :
        As for `CascadeClassifier`. The result does not depend on threads or ranks."""


class Backprop(Classifier):
    _constraints: ClassVar[dict[str, Constraint]] = {
        "hidden_layer_sizes": SEQUENCE | POSITIVE,
        "activation": one_of("gelu", "relu", "sigmoid"),
        "solver": one_of("adam", "momentum"),
        "learning_rate": number("(]", 0, 1000) | NONE,
        "momentum": _SHARE,
        "batch_size": whole(1, 10**9) | NONE,
        "max_epochs": whole(1, 10**9) | NONE,
        "error_goal": number("()", 0, 1) | NONE,
        "weight_decay": number("[]", 0, 100) | NONE,
        "label_smoothing": _SHARE,
        **COMMON,
    }
    hidden_layer_sizes: Any
    activation: str
    solver: str
    learning_rate: float | None
    momentum: float
    batch_size: int | None
    max_epochs: int | None
    error_goal: float | None
    weight_decay: float | None
    label_smoothing: float

    def _sizes(self, inputs: int, outputs: int) -> list[int]:
        return [inputs, *counts(self.hidden_layer_sizes, "hidden_layer_sizes"), outputs]

    def _settings(
        self,
        rows: int,
        seed: int,
        *,
        rate: float,
        batch: int,
        steps: int,
        epochs: int,
        shift: int = 0,
        mirror: bool = False,
    ) -> _core.BackpropSettings:
        """The defaults are this rate for Adam, and at least these steps and epochs."""
        adam, batch = self.solver == "adam", self.batch_size or batch
        epochs = max(epochs, math.ceil(steps / math.ceil(rows / batch)))
        default_decay = 0.1 * (adam and not self.error_goal) * min(max(3000 / rows, 1), 10)
        descent = _core.Descent(
            decay=default_decay if self.weight_decay is None else self.weight_decay,
            ridge=0,
            beta1=self.momentum,
            beta2=0.99,
            epsilon=1e-8,
            warmup=20,
            adam=adam,
        )
        return _core.BackpropSettings(
            descent=descent,
            rate=self.learning_rate or (rate if adam else 10 * rate * min(1, batch / 32)),
            smoothing=0 if self.error_goal else self.label_smoothing,
            batch=batch,
            epochs=self.max_epochs or epochs * (20 if self.error_goal else 1),
            error_goal=self.error_goal or -1,
            shift=shift,
            mirror=mirror,
            seed=seed,
        )

    def _check_outcome(self, last_errors: Sequence[float], weights: Sequence[Floats]) -> None:
        if not all(np.isfinite(values).all() for values in (np.array(last_errors), *weights)):
            raise ValueError("training diverged; lower learning_rate")
        if self.error_goal and (worst := max(last_errors)) > self.error_goal:
            message = f"the error is still {worst:.3g}, above error_goal; raise max_epochs"
            warnings.warn(message, ConvergenceWarning, stacklevel=5)


def counts(value: Any, name: str) -> list[int]:
    numbers = np.atleast_1d(value)
    if numbers.size and (numbers.ndim > 1 or numbers.dtype.kind not in "iu" or numbers.min() < 1):
        raise ValueError(f"{name} must be positive whole numbers, not {value!r}")
    return numbers.tolist()


def default_rate(inputs: int) -> float:
    return min(0.085 / math.sqrt(inputs), 0.02)


def random_weights(shapes: Sequence[tuple[int, int]], rng: np.random.Generator) -> list[Floats]:
    """For each number of inputs and units: a row of biases, and then one for each input."""
    if (total := sum((1 + inputs) * units for inputs, units in shapes)) > MOST_WEIGHTS:
        raise ValueError(f"the network would have {total:,} weights; the limit is {MOST_WEIGHTS:,}")
    return [
        rng.standard_normal((1 + inputs, units), np.float32) * np.float32((1 + inputs) ** -0.5)
        for inputs, units in shapes
    ]


def random_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[Floats]:
    return random_weights(list(pairwise(sizes)), rng)


def relative(weights: Doubles) -> Floats:
    return (weights / weights.mean()).astype(np.float32)
