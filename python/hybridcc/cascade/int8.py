"""Training with int8 products, which is up to four times as fast as with floats.

Quantising blurs each value by about a fiftieth of a deviation. Most large tables of classes do not
notice. Some do, so a fit checks the quantisation error, and falls back to floats.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Rows, Values
from hybridcc.cascade.losses import calibrate, softmax
from hybridcc.cascade.network import Network
from hybridcc.encoding.rows import Sample
from hybridcc.encoding.scaling import Scaler
from hybridcc.parallel import Workers, one_blas_thread

if TYPE_CHECKING:
    from hybridcc.cascade.cache import Cache

T = TypeVar("T")

TOLERANCE = 0.025  # The squared change in the probabilities, as a share of the Brier score.
_BEYOND_CHANCE = 5.5  # Standard errors.
_WIDE = 96  # Columns that vary.


class TooCoarseError(Exception):
    """The quantisation-error check has failed, on every rank."""


def or_else_float(attempt: Callable[[str], T], precision: str) -> T:
    """What `attempt` gives in this precision or, if int8 proves too coarse, in floats."""
    with suppress(TooCoarseError):
        return attempt(precision)
    logging.getLogger(__name__).info(
        "int8 loses detail that this table needs, so training starts again in floats"
    )
    return attempt("float")


def is_wide(scaler: Scaler) -> bool:
    """Whether the inputs themselves are worth rounding."""
    return bool(np.count_nonzero(scaler.gain) >= _WIDE)


def quantise(engine: _core.Engine, values: Rows) -> Values:
    return Scaler.identity(values.shape[1]).apply(engine, values, int8=True)


@dataclass(frozen=True)
class QuantisationCheck:
    """Some rows with their exact inputs, which show what rounding does."""

    workers: Workers
    sample: Sample
    inputs: Floats
    labels: Array
    tolerance: float

    @classmethod
    def of(
        cls,
        workers: Workers,
        sample: Sample,
        labels: Array,
        columns: int,
        scaled: Callable[[Array], Floats],
        tolerance: float = TOLERANCE,
    ) -> "QuantisationCheck":
        sample = sample[: min(max((1 << 20) // columns, 1000), 4000)]
        return cls(workers, sample, scaled(sample.rows), labels[sample.rows], tolerance)

    def of_round(self, cache: "Cache", network: Network) -> None:
        """Of a network that could be installed next. A collective call."""
        if cache.features[0].dtype != np.float32 and network.hidden:
            exact = network.run(self.workers.local_engine, self.inputs)
            rounded = cache.outputs_of(network, self.sample.rows)
            self.of_outputs(exact, rounded, check_inputs=len(network.hidden) == 1)

    def of_outputs(self, exact: Floats, rounded: Floats, check_inputs: bool) -> None:
        """Raises TooCoarseError, from outputs without and with rounding. A collective call."""
        shards, weights = self.workers.shards, self.sample.weights
        factor, _ = calibrate(*map(shards.concatenate, (rounded, self.labels, weights)))
        errors = softmax(rounded, factor)
        changes = softmax(exact, factor) - errors
        errors[np.arange(len(errors)), self.labels] -= 1
        sums = [(np.square(values).sum(axis=1) * weights).sum() for values in (changes, errors)]
        noise, loss = shards.allreduce(np.array(sums))
        lost_signal = check_inputs and self._lost_signal(errors.astype(np.float32))
        if self.workers.comm.broadcast(bool(lost_signal or noise > self.tolerance * loss)):
            raise TooCoarseError

    def _lost_signal(self, errors: Floats) -> bool:
        """Whether what rounding took from a column predicts the errors that are left."""
        exponents = quantise(self.workers.local_engine, self.inputs)[:, -1:]
        lost = self.inputs / np.ldexp(np.float32(_core.INT8_STEP), exponents)
        lost -= np.rint(lost)
        for values in lost, errors:
            values -= values.sum(axis=0) / max(len(values), 1)
        with one_blas_thread():
            mine = np.array([lost.T @ errors, np.square(lost).T @ np.square(errors)], np.float64)
        products, squares = self.workers.shards.allreduce(mine)
        return bool((np.square(products) > _BEYOND_CHANCE**2 * squares + 1e-6).any())
