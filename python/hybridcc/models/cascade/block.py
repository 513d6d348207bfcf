"""Block growth: each round trains many units at once to remove the remaining error."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Indices
from hybridcc.models.cascade.cache import Cache
from hybridcc.models.cascade.growth import Proposal
from hybridcc.models.cascade.network import Layer, Network
from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.sampling import SMALL_TABLE, Sample


class _Recipe(NamedTuple):
    length: float  # Share of the usual number of steps.
    ridge: float  # The L2 penalty against the loss summed over all rows.
    decay: float = 0  # AdamW's decoupled weight decay.


_BLOCK_RECIPES = (_Recipe(1, 0, 0.04), _Recipe(1, 1.5, 0.3), _Recipe(0.5, 10, 1))
_DIRECT_RECIPES = tuple(_Recipe(1, ridge) for ridge in (0.03, 1, 10, 100))

# Weakening the frozen logits leaves a new block something to learn on rows that are already right.
_CARRY = 0.7
_SMOOTHING = 0.07


@dataclass(frozen=True)
class BlockRule:
    objective: Objective
    n_rows: int
    units_a_round: int
    steps: int | None
    learning_rate: float

    def recipes(self, units: int) -> int:
        return len(_BLOCK_RECIPES if units else _DIRECT_RECIPES)

    def propose(
        self, cache: Cache, train: Sample, units: int, recipe: int, rng: np.random.Generator
    ) -> Proposal:
        if units == 0:
            return self._train_direct(cache, train, _DIRECT_RECIPES[recipe], rng)
        return self._train_block(cache, train, units, _BLOCK_RECIPES[recipe], rng)

    def _train_direct(
        self, cache: Cache, train: Sample, recipe: _Recipe, rng: np.random.Generator
    ) -> Proposal:
        weights = np.zeros_like(cache.network.output.weights)
        batches = train.draw(200 * min(120, len(train)), rng).reshape(200, -1)
        steps = _core.train_block(
            cache.workers.local_engine,
            cache.features,
            targets=self.objective.targets,
            smoothing=0,
            batches=batches,
            adam=self._adam(0, 0.2 / math.sqrt(len(weights)), recipe, len(batches)),
            units=np.zeros((0, 0), np.float32),
            output=weights[1:],
            bias=weights[0],
            frozen_outputs=cache.outputs,
            carry=0,
        )
        return Proposal(cache.network.with_output(weights), steps)

    def _train_block(
        self, cache: Cache, train: Sample, units: int, recipe: _Recipe, rng: np.random.Generator
    ) -> Proposal:
        comm = cache.workers.comm
        width, outputs = cache.network.output.weights.shape
        batches = self._batches(train, width, recipe, rng)
        carry = _CARRY if isinstance(self.objective, Classification) else 1.0

        # One row for each unit, so that a rank's share is contiguous.
        incoming = rng.standard_normal((units, width), np.float32) / math.sqrt(width)
        incoming[:, 0] = 0.5 * rng.standard_normal(units)
        outgoing = np.zeros((units, outputs), np.float32)
        bias = np.zeros(outputs, np.float32)
        parts = comm.split(units, _core.PANEL)
        mine = np.ascontiguousarray(incoming[parts[comm.rank]].T)
        steps = _core.train_block(
            cache.workers.engine,
            cache.features,
            targets=self.objective.targets,
            smoothing=_SMOOTHING,
            batches=batches,
            adam=self._adam(0.13 / math.sqrt(width), 0.012, recipe, len(batches)),
            units=mine,
            output=outgoing[parts[comm.rank]],
            bias=bias,
            frozen_outputs=cache.outputs,
            carry=carry,
        )
        incoming[parts[comm.rank]] = mine.T
        comm.share_rows(incoming, parts)
        comm.share_rows(outgoing, parts)

        kept = carry * cache.network.output.weights
        kept[0] += bias
        return Proposal(_freeze(cache, train, incoming.T.copy(), kept, outgoing), steps)

    def _batches(
        self, train: Sample, width: int, recipe: _Recipe, rng: np.random.Generator
    ) -> Indices:
        batch = 12 * min(max(round(math.sqrt(self.n_rows) / 12), 2), 40)
        usual = max(min(1000, 100_000 / batch), 2.5 * self.n_rows / batch)
        if self.n_rows <= SMALL_TABLE:  # Many features fit few rows in few steps.
            usual = min(usual, max(200, 200_000 / width))
        steps = math.ceil((self.steps or usual) * recipe.length)
        return train.draw(steps * batch, rng).reshape(steps, batch)

    def _adam(
        self, unit_rate: float, output_rate: float, recipe: _Recipe, steps: int
    ) -> _core.Adam:
        return _core.Adam(
            unit_rate=self.learning_rate * unit_rate,
            output_rate=self.learning_rate * output_rate,
            decay=recipe.decay,
            ridge=recipe.ridge / self.n_rows,
            beta1=0.85,
            beta2=0.99,
            epsilon=1e-8,
            warmup=1 + steps // 10,
        )


def _freeze(
    cache: Cache, train: Sample, weights: Floats, kept: Floats, outgoing: Floats
) -> Network:
    """Add a trained block with its units standardised, since later blocks then learn much faster.

    The output weights make up for the scaling.
    """
    values = cache.values_of(Layer.plain(weights, "gelu"), train.rows[:512])
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    deviation = np.maximum(deviation, deviation.mean() / 4 + 1e-3)
    output = np.vstack([kept, outgoing * deviation[:, None]])
    output[0] += (outgoing * mean[:, None]).sum(axis=0)
    return cache.network.with_layer(
        Layer(weights, "gelu", 1 / deviation, -mean / deviation), output
    )
