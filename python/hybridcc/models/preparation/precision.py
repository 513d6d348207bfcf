"""When training may multiply in bytes, which is up to four times as fast as in floats.

Rounding blurs each value by about a fiftieth of a deviation. Most large tables of classes do not
notice. Some do, so a fit checks, and starts again in floats.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Values, empty_values
from hybridcc.models.objectives import calibrate, softmax
from hybridcc.models.preparation.sampling import SMALL_TABLE, Sample
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Workers, one_blas_thread

RESTARTING = (
    "rounding to bytes loses detail that this table needs, so training starts again in floats"
)

_MOST_NOISE = 0.025  # The squared change in the probabilities, as a share of the Brier score.
_BEYOND_CHANCE = 5.5  # Standard errors.
_WIDE = 96  # Columns that vary.
_DEEPEST = 100_000  # Terms in a sum of products. Many more could overflow it.


def may_use_bytes(precision: str, workers: Workers, rows: int, longest_sum: int) -> bool:
    fast = _core.has_fast_bytes(workers.simd) and not workers.card_names
    return precision == "auto" and fast and rows > SMALL_TABLE and longest_sum <= _DEEPEST


def is_wide(scaler: Scaler) -> bool:
    """Whether the inputs themselves are worth rounding."""
    return bool(np.count_nonzero(scaler.gain) >= _WIDE)


def as_compact(engine: _core.Engine, values: Floats) -> Values:
    rows, columns = values.shape
    unchanged = Scaler.plain(np.zeros(columns), np.ones(columns))
    return unchanged.apply(engine, values, empty_values(rows, columns, True))


@dataclass(frozen=True)
class Witnesses:
    """Some rows with their exact inputs, which show what rounding does."""

    workers: Workers
    sample: Sample
    inputs: Floats
    labels: Array

    @classmethod
    def of(
        cls,
        workers: Workers,
        sample: Sample,
        labels: Array,
        columns: int,
        scaled: Callable[[Array], Floats],
    ) -> "Witnesses":
        sample = sample[: min(max((1 << 20) // columns, 1000), 4000)]
        return cls(workers, sample, scaled(sample.rows), labels[sample.rows])

    def object_to(self, exact: Floats, rounded: Floats, check_inputs: bool) -> bool:
        """From a network's outputs without and with rounding. A collective call."""
        shards, weights = self.workers.shards, self.sample.weights
        sharpness = calibrate(*map(shards.concatenate, (rounded, self.labels, weights)))
        errors = softmax(rounded, sharpness)
        changes = softmax(exact, sharpness) - errors
        errors[np.arange(len(errors)), self.labels] -= 1
        sums = [(np.square(values).sum(axis=1) * weights).sum() for values in (changes, errors)]
        noise, loss = shards.total(np.array(sums))
        clue = check_inputs and self._lost_a_clue(errors.astype(np.float32))
        return self.workers.comm.from_first(bool(clue or noise > _MOST_NOISE * loss))

    def _lost_a_clue(self, errors: Floats) -> bool:
        """Whether what rounding took from a column foretells the errors that are left."""
        exponents = as_compact(self.workers.local_engine, self.inputs)[:, -1:]
        lost = self.inputs / np.ldexp(np.float32(_core.BYTE_STEP), exponents)
        lost -= np.rint(lost)
        for values in lost, errors:
            values -= values.sum(axis=0) / max(len(values), 1)
        with one_blas_thread():
            mine = np.array([lost.T @ errors, np.square(lost).T @ np.square(errors)], np.float64)
        products, squares = self.workers.shards.total(mine)
        return bool((np.square(products) > _BEYOND_CHANCE**2 * squares + 1e-6).any())
