"""Finds the quantities that are worth cutting into bins. On the others, bins only add noise."""

import numpy as np

from hybridcc import _core
from hybridcc.cascade.boosting import Task, start_of, tree_settings
from hybridcc.cascade.config import Config
from hybridcc.cascade.forest import Bins, Trees
from hybridcc.cascade.losses import loss_for
from hybridcc.encoding.examples import Examples
from hybridcc.encoding.rows import Sample, gather_first
from hybridcc.parallel import Communicator, Workers

_ROWS, _TREES = 3000, 20


def slots_to_bin(workers: Workers, config: Config, examples: Examples) -> tuple[int, ...]:
    """The quantities that a few trees gain most from. A collective call."""
    quantities = np.array(examples.schema.slots) == 0
    if not config.trees or config.bins < 2 or quantities.sum() <= config.most_binned:
        return tuple(np.flatnonzero(quantities * (config.bins > 1)).tolist())
    engine, shards, trees = workers.local_engine, workers.shards, config.trees
    rows = gather_first(shards, examples.table, examples.sample, _ROWS)
    rows = np.nan_to_num(rows, nan=-np.inf).clip(-1e38, 1e38).astype(np.float32, order="C")
    answers = gather_first(shards, examples.answers, examples.sample, _ROWS)
    if not examples.n_classes:
        answers = answers.clip(-5, 5)
    loss = loss_for(answers, examples.n_classes, "squared_error", 0.5)
    bins, count = Bins.of(rows, np.arange(rows.shape[1]), trees.coarseness), len(rows)
    sample, columns = Sample(np.arange(count), np.full(count, 1 / count)), len(bins.inputs)
    start = start_of(loss, loss.best_constant(Communicator(), sample))
    task = Task(
        sample.rows,
        sample.weights.astype(np.float32),
        np.tile(start, (count, 1)),
        0,
        0,
        np.ones(columns, np.float32),
        np.zeros(columns),
        **vars(Trees.blank(_TREES, trees.depth, len(start))),
    )
    settings = tree_settings(trees, loss, count, -(-columns // 2))
    _core.boost(engine, bins.apply(engine, rows), bins.tops, answers, loss.native, settings, [task])
    # Two values need no bins.
    gains = task.gains * quantities[bins.inputs] * (bins.tops > 1 << trees.coarseness)
    best = np.argsort(-gains, kind="stable")[: config.most_binned]
    return workers.comm.broadcast(tuple(bins.inputs[np.sort(best[gains[best] > 0])].tolist()))
