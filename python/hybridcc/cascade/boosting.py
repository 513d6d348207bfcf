"""Boosts a forest on each fold in step, a block of trees at a time."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Doubles, Floats, Indices, spans
from hybridcc.cascade.cache import score_outputs
from hybridcc.cascade.config import TreeConfig
from hybridcc.cascade.forest import Bins, Trees, tree_outputs
from hybridcc.cascade.losses import Classification, Loss, Regression, Score
from hybridcc.cascade.validation import Validation
from hybridcc.encoding.rows import Sample

_FIRST_BLOCK = 16  # Trees.


class Task(NamedTuple):
    """A `Fold` of csrc/trees/boost.hpp."""

    rows: Indices
    weights: Floats
    outputs: Floats
    first: int
    seed: int
    odds: Floats
    gains: Doubles
    splits: NDArray[np.int32]
    leaves: Floats


@dataclass(frozen=True, eq=False)
class Boosted:
    """Where some blocks leave every fold's trees, and their pooled score."""

    trees: list[Trees]
    gains: Doubles  # For each fold and column: the loss that its splits have removed.
    blocks: int
    seen: int  # Each fold's rows, of this shard, that those blocks have moved on by.
    outputs: list[Floats]  # On each fold's validation rows.
    score: Score
    members: int  # The last so many folds form the model.

    @property
    def count(self) -> int:
        return sum(map(len, self.trees[-self.members :]))


def start_of(loss: Loss, base: Floats) -> Floats:
    """What the trees' outputs start from, where a model's start from `base`."""
    alone = tree_outputs(len(base), isinstance(loss, Classification)) < len(base)
    return np.diff(base) if alone else base


def tree_settings(
    config: TreeConfig, loss: Loss, rows: int, columns: int, score: Score | None = None
) -> _core.Boosting:
    """For so many `rows` in all, of which a tree reads so many `columns`, after this `score`."""
    rate, spread, magnitude = config.rate, 1.0, 1
    if score and isinstance(loss, Regression) and loss.name != "quantile":
        # A warm start's targets may be far beyond the scale of the first fit's.
        largest = max(math.sqrt(score.loss), np.abs(score.biased_rows()[1]).mean())
        magnitude = 1 << max(0, math.frexp(largest / 2)[1])
    elif score and isinstance(loss, Regression):
        # Newton's step divides by the residuals' density at the quantile. They are taken as normal.
        density = NormalDist().pdf(NormalDist().inv_cdf(loss.level))
        spread = max(score.size / density, 1e-6)
        rate *= 0.5 * spread / density
    return _core.Boosting(
        rate=rate,
        ridge=config.ridge / rows,
        smoothing=config.smoothing / rows,
        row_share=config.row_share,
        columns=columns,
        coarseness=config.coarseness,
        jitter=config.jitter,
        magnitude=magnitude,
        spread=spread,
    )


class Boosting:
    """All methods are collective calls. Rows are binned only once a block needs them."""

    def __init__(
        self,
        validation: Validation,
        config: TreeConfig,
        bins: Bins,
        inputs: Callable[[Indices], Floats],
        inherited: int = 0,
    ) -> None:
        """The trees that a warm start has `inherited` take none of the room."""
        self._inherited = inherited
        self.validation, self.config, self.bins, self._inputs = validation, config, bins, inputs
        self.workers, self._cache = validation.workers, validation.caches[0]
        loss, base = self._cache.loss, self._cache.base_outputs
        self._start = start_of(loss, base)
        self._binned = np.zeros((len(loss.targets), len(bins.inputs)), np.uint8)
        self._is_binned = np.zeros(len(loss.targets), bool)
        # For each of this rank's folds: which trees and rows its outputs are of, and those.
        self._kept: dict[int, tuple[Trees, tuple[int, int], Floats]] = {}
        self._seconds_a_tree = 0.0

    def begin(self, constant: Score) -> Boosted:
        """With no trees, and so with the score of a constant."""
        validation = self.validation
        folds, base = len(validation.folds), self._cache.base_outputs
        trees = [Trees.blank(0, self.config.depth, len(self._start))] * folds
        outputs = [np.tile(base, (len(rows), 1)) for rows in validation.rows]
        return Boosted(
            trees,
            np.zeros((folds, len(self.bins.inputs))),
            0,
            0,
            outputs,
            constant,
            validation.members,
        )

    def extended(self, last: Boosted, more: Sequence[Trees]) -> Boosted:
        """With `more` trees on each fold."""
        outputs, samples = [own.copy() for own in last.outputs], self.validation.rows
        for own, trees, rows in zip(outputs, more, samples, strict=False):
            self._add(trees, rows, own)
        joined = [Trees.joined(*pair) for pair in zip(last.trees, more, strict=True)]
        return replace(
            last, trees=joined, outputs=outputs, score=score_outputs(self._cache, outputs, samples)
        )

    def room(self, boosted: Boosted) -> int:
        """The trees that each fold may still add."""
        return self.config.most + self._inherited - max(map(len, boosted.trees))

    def saw_few_rows(self, boosted: Boosted) -> bool:
        """Whether all that it has grown is its head start, on a part of the rows."""
        return (
            0 < boosted.blocks <= self.config.head_start
            and self.config.first_rows < self.config.rows
        )

    def add_block(self, last: Boosted) -> Boosted:
        workers, config, started = self.workers, self.config, time.perf_counter()
        size = min(_FIRST_BLOCK + 2 * (len(last.trees[0]) - self._inherited) // 5, self.room(last))
        if self._seconds_a_tree:
            size = max(1, int(min(size, workers.seconds_left() / self._seconds_a_tree)))
        of_all_shards = config.first_rows if last.blocks < config.head_start else config.rows
        wanted = -(-of_all_shards // workers.shards.size)
        folds = range(len(last.trees))
        mine = folds if config.share_rows else folds[workers.replicas.rank :: workers.replicas.size]
        tasks = {fold: self._task(last, fold, size, wanted) for fold in mine}

        rows = workers.shards.allreduce(min(wanted, len(self.validation.folds[0].train)))
        loss, columns = self._cache.loss, math.ceil(0.75 * len(self.bins.inputs))
        # The first block finds the useful columns, unless it is only a trial.
        if last.blocks or config.first_rows < config.rows:
            columns = min(columns, math.ceil(3 * math.sqrt(len(self.bins.inputs))))
        counts = _core.boost(
            workers.engine_of_ranks(True) if config.share_rows else workers.own_engine,
            self._binned,
            self.bins.tops,
            loss.targets,
            loss.native,
            tree_settings(config, loss, rows, columns, last.score),
            list(tasks.values()),
        )
        grown = {
            fold: (Trees(task.splits[:count], task.leaves[:count]), task.gains)
            for (fold, task), count in zip(tasks.items(), counts, strict=True)
        }
        blocks, gains = zip(
            *(grown.values() if config.share_rows else workers.replicas.collect(grown)), strict=True
        )
        longer = self.extended(last, blocks)
        for fold, task in tasks.items():
            self._kept[fold] = longer.trees[fold], self._window(last, fold, wanted), task.outputs
        self._seconds_a_tree = workers.comm.broadcast(time.perf_counter() - started) / size
        return replace(
            longer, gains=np.array(gains), blocks=last.blocks + 1, seen=last.seen + wanted
        )

    def _window(self, last: Boosted, fold: int, wanted: int) -> tuple[int, int]:
        """The first of a block's rows, and their number. Past `wanted` rows, blocks take turns."""
        rows = len(self.validation.folds[fold].train)
        return (last.seen % rows, wanted) if wanted < rows else (0, rows)

    def _task(self, last: Boosted, fold: int, size: int, wanted: int) -> Task:
        workers, train = self.workers, self.validation.folds[fold].train
        first, count = window = self._window(last, fold, wanted)
        sample = (
            train if count == len(train) else train[np.arange(first, first + count) % len(train)]
        )
        sample = replace(
            sample, weights=sample.weights / workers.shards.allreduce(sample.weights.sum())
        )
        before = sum(workers.shards.allgather(count)[: workers.shards.rank])
        if self.config.share_rows:
            part = workers.replicas.split(count)[workers.replicas.rank]
            sample, before = sample[part], before + part.start

        kept = self._kept.pop(fold, None)
        if kept and kept[0] is last.trees[fold] and kept[1] == window:
            outputs = kept[2]
        else:
            outputs = np.tile(self._start, (len(sample), 1))
            self._add(last.trees[fold], sample, outputs)
        # Columns that have gained more are offered more often.
        gains = last.gains[fold]
        roots = np.sqrt(gains / (gains.mean() or 1) + 0.05)
        return Task(
            sample.rows,
            sample.weights.astype(np.float32),
            outputs,
            before,
            (self.validation.seed << 32) + (len(last.trees[fold]) << 8) + fold,
            (roots * np.sqrt(roots)).astype(np.float32),
            gains.copy(),
            **vars(Trees.blank(size, self.config.depth, len(self._start))),
        )

    def _add(self, trees: Trees, sample: Sample, outputs: Floats) -> None:
        engine, fresh = self.workers.local_engine, sample.rows[~self._is_binned[sample.rows]]
        fresh.sort()
        for some in spans(len(fresh), 16 * len(self.bins.inputs)):
            self._binned[fresh[some]] = self.bins.apply(engine, self._inputs(fresh[some]))
        self._is_binned[fresh] = True
        trees.add_to(engine, self._binned, sample.rows, outputs)
