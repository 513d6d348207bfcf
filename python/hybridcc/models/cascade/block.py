"""Block growth: each round trains many units at once to remove the remaining error."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Indices
from hybridcc.models.cascade.cache import Cache, score
from hybridcc.models.cascade.candidate import Candidate
from hybridcc.models.cascade.devices import LEAST_CANDIDATE, SharedCache, shares
from hybridcc.models.cascade.growth import Proposal
from hybridcc.models.cascade.schedule import card_schedule, schedule
from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.preparation.sampling import SMALL_TABLE, Sample
from hybridcc.parallel import Communicator


class _Recipe(NamedTuple):
    length: float  # Share of the usual number of steps.
    ridge: float  # The L2 penalty against the loss summed over all rows.
    decay: float = 0  # AdamW's decoupled weight decay.


_BLOCK_RECIPES = (_Recipe(1, 0, 0.04), _Recipe(1, 1.5, 0.3), _Recipe(0.5, 10, 1))
_FEW_LABELS_RECIPES = (_Recipe(1, 0, 0.1), _Recipe(0.5, 0, 1), _Recipe(0.25, 3, 3))
_DIRECT_RECIPES = tuple(_Recipe(1, ridge) for ridge in (0.03, 1, 10, 100))

# Weakening the frozen logits leaves a new block something to learn on rows that are already right.
_CARRY = 0.7
_SMOOTHING = 0.07
BLOCK_PERIOD, _DIRECT_PERIOD = 10, 50  # Steps at the peak rate between the shards' averages.
_NEARLY_LINEAR = 0.9  # Accuracy or R².
_LEAST_ROWS_APART = 500  # A shard with fewer cannot train a candidate alone.
_JUDGES = 4000  # Rows that rank a pool of candidates.


@dataclass(frozen=True)
class BlockRule:
    objective: Objective
    n_rows: int
    units_a_round: int
    steps: int | None = None
    learning_rate: float = 1.0
    exchange: str = "auto"
    pool_size: int = 1

    def recipes(self, units: int) -> int:
        return len(_BLOCK_RECIPES if units else _DIRECT_RECIPES)

    def propose(
        self, cache: Cache, train: Sample, units: int, recipe: int, rng: np.random.Generator
    ) -> Proposal:
        if units == 0:
            return self._propose_direct(cache, train, _DIRECT_RECIPES[recipe], rng)
        few = isinstance(self.objective, Classification) and self.n_rows <= SMALL_TABLE
        chosen = (_FEW_LABELS_RECIPES if few else _BLOCK_RECIPES)[recipe]
        if isinstance(cache, SharedCache):
            candidate = self._train_by_speed(cache, train, units, chosen, rng)
        elif cache.workers.card and cache.workers.comm.size == 1:
            candidate = self._train_alone(cache, train, units, chosen, rng)
        else:
            apart = cache.workers.card or self._exchange(cache.workers.shards) == "round"
            way = self._train_apart if apart else self._train_together
            candidate = way(cache, train, units, chosen, rng)
        return Proposal(candidate.frozen(cache, train), candidate.steps)

    def _propose_direct(
        self, cache: Cache, train: Sample, recipe: _Recipe, rng: np.random.Generator
    ) -> Proposal:
        """A rough linear model is start enough for a block, unless it may be all there is."""
        rough = self._train_direct(cache, train, recipe, rng, 200)
        if self.n_rows <= SMALL_TABLE:
            return rough
        judges = train.first(500, cache.workers.shards)
        if score([(cache, rough.network, judges)], self.objective).quality < _NEARLY_LINEAR:
            return rough
        return self._train_direct(cache, train, recipe, rng, 2000)

    def _train_direct(
        self, cache: Cache, train: Sample, recipe: _Recipe, rng: np.random.Generator, length: int
    ) -> Proposal:
        weights = np.zeros_like(cache.network.output.weights)
        shards = cache.workers.shards
        share, n_rows = _share(shards, train)
        batch = max(min(120, n_rows) // shards.size, min(24, n_rows))
        batches = train.draw(length * batch, rng).reshape(length, batch)
        steps = _core.train_block(
            cache.workers.engine if shards.size > 1 else cache.workers.local_engine,
            cache.features,
            targets=self.objective.targets,
            smoothing=0,
            batches=batches,
            settings=self._settings(0, 0.2 / math.sqrt(len(weights)), recipe, len(batches)),
            units=np.zeros((0, 0), np.float32),
            output=weights[1:],
            bias=weights[0],
            frozen_outputs=cache.outputs,
            carry=0,
            period=self._period(shards, len(batches), _DIRECT_PERIOD),
            share=share,
        )
        return Proposal(cache.network.with_output(weights), steps)

    def _train_together(
        self, cache: Cache, train: Sample, units: int, recipe: _Recipe, rng: np.random.Generator
    ) -> Candidate:
        """Replicas each train some of the units. Shards each train all, and keep averaging them."""
        workers = cache.workers
        steps, batch = schedule(
            self.n_rows, cache.network.width, workers.shards.size, self.steps, recipe.length
        )
        draws = rng.spawn(workers.shards.size)[workers.shards.rank]
        batches = train.draw(steps * batch, draws).reshape(steps, batch)
        replicas = workers.replicas
        with replicas.board(
            _core.board_bytes(replicas.size, batch, self.objective.n_outputs)
        ) as board:
            sharing = {
                "period": self._period(workers.shards, steps, BLOCK_PERIOD),
                "share": _share(workers.shards, train)[0],
                "board": board,
            }
            return self._train(
                workers.engine, replicas, cache, batches, units, recipe, rng, **sharing
            )

    def _train_by_speed(
        self,
        cache: SharedCache,
        train: Sample,
        units: int,
        recipe: _Recipe,
        rng: np.random.Generator,
    ) -> Candidate:
        """Each rank trains a candidate of a size that suits its speed, or none."""
        comm = cache.workers.comm
        size, own = shares(cache.speeds, units)[comm.rank], rng.spawn(comm.size)[comm.rank]
        mine = [self._train_alone(cache, train, size, recipe, own)] if size else []
        cache.compare_speeds()
        return Candidate.mean([candidate for some in comm.allgather(mine) for candidate in some])

    def _train_alone(
        self, cache: Cache, train: Sample, units: int, recipe: _Recipe, rng: np.random.Generator
    ) -> Candidate:
        workers, width = cache.workers, cache.network.width
        if workers.card_names:
            steps, batch = card_schedule(self.n_rows, width, self.steps, recipe.length)
        else:
            steps, batch = schedule(self.n_rows, width, 1, self.steps, recipe.length)
        batches = train.draw(steps * batch, rng).reshape(steps, batch)
        return self._train(workers.own_engine, Communicator(), cache, batches, units, recipe, rng)

    def _train_apart(
        self, cache: Cache, train: Sample, units: int, recipe: _Recipe, rng: np.random.Generator
    ) -> Candidate:
        """Each rank trains candidates of its own. The best, on all ranks' rows, form the block."""
        workers, comm = cache.workers, cache.workers.comm
        pool = workers.shards.size if workers.shards.size > 1 else self.pool_size
        places = max(1, min(pool, units // LEAST_CANDIDATE))
        mine = []
        for own in rng.spawn(pool)[comm.split(pool)[comm.rank]]:
            candidate = self._train_alone(cache, train, units // places, recipe, own)
            mine += [candidate] if len(train) else []
        candidates = [candidate for some in comm.allgather(mine) for candidate in some]
        if len(candidates) > places:
            judges = train.first(_JUDGES, workers.shards)
            losses = [
                score([(cache, c.after(cache.network), judges)], self.objective).loss
                for c in candidates
            ]
            candidates = [candidates[i] for i in np.argsort(losses, kind="stable")[:places]]
        return Candidate.mean(candidates)

    def _train(
        self,
        engine: _core.Engine,
        sharers: Communicator,
        cache: Cache,
        batches: Indices,
        units: int,
        recipe: _Recipe,
        rng: np.random.Generator,
        **sharing: Any,
    ) -> Candidate:
        width, outputs = cache.network.output.weights.shape
        carry, start, output_rate = 1.0, 1.0, 0.012
        if isinstance(self.objective, Classification):
            carry = _CARRY
            if self.n_rows > SMALL_TABLE:  # Units with many inputs do best from a gentler start.
                start = min(max(math.sqrt(200 / width), 0.5), 1)
                output_rate *= min(max((250 / width) ** 0.4, 0.6), 1.5)
        incoming = rng.standard_normal((units, width), np.float32) * (start / math.sqrt(width))
        incoming[:, 0] = 0.5 * rng.standard_normal(units)
        outgoing = np.zeros((units, outputs), np.float32)
        bias = np.zeros(outputs, np.float32)
        parts = sharers.split(units, _core.PANEL)
        mine = np.ascontiguousarray(incoming[parts[sharers.rank]].T)
        steps = cache.train_block(
            engine,
            smoothing=_SMOOTHING,
            batches=batches,
            settings=self._settings(0.13 / math.sqrt(width), output_rate, recipe, len(batches)),
            units=mine,
            output=outgoing[parts[sharers.rank]],
            bias=bias,
            carry=carry,
            **sharing,
        )
        incoming[parts[sharers.rank]] = mine.T
        sharers.share_rows(incoming, parts)
        sharers.share_rows(outgoing, parts)
        return Candidate(incoming, outgoing, bias, carry, steps)

    def _exchange(self, shards: Communicator) -> str:
        too_few = shards.size > 1 and self.n_rows < _LEAST_ROWS_APART * shards.size
        return "auto" if self.exchange == "round" and too_few else self.exchange

    def _period(self, shards: Communicator, steps: int, usual: int) -> int:
        """How many steps shards take before they average their weights."""
        return {"step": 0, "round": steps}.get(self._exchange(shards), usual)

    def _settings(
        self, unit_rate: float, output_rate: float, recipe: _Recipe, steps: int
    ) -> _core.BlockSettings:
        descent = _core.Descent(
            decay=recipe.decay,
            ridge=recipe.ridge / self.n_rows,
            beta1=0.85,
            beta2=0.99,
            epsilon=1e-8,
            warmup=1 + steps // 10,
        )
        scale = self.learning_rate
        return _core.BlockSettings(scale * unit_rate, scale * output_rate, descent)


def _share(shards: Communicator, train: Sample) -> tuple[float, int]:
    """This shard's part of the weight of the training rows, and the number of them all."""
    mass, count = shards.total(np.array([train.weights.sum(), len(train)]))
    return train.weights.sum() / mass, int(count)
