"""Finds the best class of many rows in int8, and again in floats where that is a close call."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Indices
from hybridcc.cascade.layers import Layer
from hybridcc.parallel.workers import simd_levels

PROBES = 768  # Rows.
LEAST_ROWS = 8 * PROBES
_LEAST_WEIGHTS, _MOST_WIDTH = 30_000, 100_000
# Errors are sums of many roundings, so the probes' largest is over three deviations.
_SAFETY = 3
_MOST_REPEATED = 0.35  # The share of the rows at which int8 no longer pays.


def may_pay(hidden: Sequence[Layer], width: int) -> bool:
    large = sum(layer.n_weights for layer in hidden) >= _LEAST_WEIGHTS
    return large and width <= _MOST_WIDTH and _core.has_fast_int8(simd_levels()[-1])


@dataclass(frozen=True)
class Labeller:
    predictor: _core.Predictor
    tolerance: float  # The lead that rounding cannot overturn, for a step of 1.

    @classmethod
    def tried_on(
        cls, predictor: _core.Predictor, engine: _core.Engine, probes: Array
    ) -> "Labeller | None":
        """None if too many rows like these would be close calls."""
        steps = np.empty(len(probes), np.float32)
        rough = predictor.estimate(engine, probes, steps)
        errors = np.ptp(rough - predictor.run(engine, probes), axis=1)
        labeller = cls(predictor, _SAFETY * float((errors / steps).max()))
        return labeller if labeller._best(rough, steps)[1].mean() < _MOST_REPEATED else None

    def best_classes(self, engine: _core.Engine, rows: Array) -> Indices:
        steps = np.empty(len(rows), np.float32)
        best, close = self._best(self.predictor.estimate(engine, rows, steps), steps)
        best[close] = self.predictor.run(engine, rows[close]).argmax(axis=1)
        return best

    def _best(self, outputs: Floats, steps: Floats) -> tuple[Indices, Array]:
        """And whether each has a close rival."""
        best = outputs.argmax(axis=1)
        least = outputs[np.arange(len(best)), best] - self.tolerance * steps
        return best, np.count_nonzero(outputs >= least[:, None], axis=1) != 1
