"""Deals the rows of uneven, ordered shards out evenly and at random, a few megabytes at a time."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hybridcc.arrays import Array, Rows
from hybridcc.cascade.losses import Classification, Loss
from hybridcc.encoding.rows import KEYS, Sample, distinct_rows
from hybridcc.encoding.scaling import Scaler
from hybridcc.parallel import Workers

_WAVE_BYTES = 8 << 20
_SUBSAMPLE = 2000  # Rows.
_CHANCE = 5  # Standard errors.


class Shard(NamedTuple):
    table: Rows
    loss: Loss
    keys: Array
    sample: Sample


def are_mixed(workers: Workers, scaler: Scaler, shard: Shard) -> bool:
    """Whether the shards already look like equal random parts of one table. A collective call."""
    shards, (table, loss, all_keys, sample) = workers.shards, shard
    sizes = np.array(shards.allgather(len(sample)))
    if sizes.min() < _SUBSAMPLE or sizes.min() < 0.9 * sizes.max():
        return False
    subsample = sample[:_SUBSAMPLE]
    columns = scaler.apply(workers.engine, table[subsample.rows])
    if isinstance(loss, Classification):
        counts = np.bincount(loss.targets[sample.rows], minlength=loss.n_outputs)
    else:
        counts, columns = sizes[:0], np.hstack([columns, loss.targets[subsample.rows]])
    columns = np.column_stack([columns, np.abs(columns), np.log(subsample.weights)])
    # The same slice of all hashes holds the same inputs on every shard, if they have copies.
    keys = all_keys["inputs"][sample.rows]
    keys = np.unique(keys[keys < 2**64 // int(sizes.sum()) * _SUBSAMPLE])
    mine = columns.mean(axis=0), columns.var(axis=0) / len(columns), counts, keys
    means, doubts, all_counts, slices = zip(*shards.allgather(mine), strict=True)

    keys, expected = np.concatenate(slices), np.outer(sizes / sizes.sum(), np.sum(all_counts, 0))
    alike = (
        len(np.unique(keys)) >= 0.995 * len(keys)
        and (np.square(means - np.mean(means, 0)) <= _CHANCE**2 * np.mean(doubts, 0) + 1e-6).all()
        and (np.square(all_counts - expected) <= _CHANCE**2 * (expected + 1)).all()
    )
    return shards.broadcast(bool(alike))


def mix(workers: Workers, scaler: Scaler, shard: Shard, takers: int) -> Shard:
    """This rank's new rows, scaled. Only the first `takers` ranks get any. A collective call.

    The hash of its group chooses a row's rank, so copies meet, and are merged or held out together.
    """
    shards, (table, loss, keys, sample), targets = workers.shards, shard, shard.loss.targets
    homes = ((keys["group"][sample.rows] >> 8) % takers).astype(np.intp)

    # Each wave sends one run of the table, sorted by the rank that it goes to.
    wave_rows = max(shards.size, _WAVE_BYTES // (4 * table.shape[1] + 32))
    waves = -(-max(shards.allgather(len(sample))) // wave_rows)
    order = np.argsort(sample.rows, kind="stable")
    slots = np.arange(len(order)) // wave_rows * shards.size + homes[order]
    order = order[np.argsort(slots, kind="stable")]
    sent = np.bincount(slots, minlength=waves * shards.size).reshape(waves, -1).T.copy()
    received, ones = np.empty_like(sent), np.ones(shards.size, np.int64)
    shards.swap_rows([sent], ones, [received], ones)
    del homes, slots

    count = int(received.sum())
    room = max(count, 1)  # Even a rank that gets nothing has a row to go through the motions on.
    inputs = np.zeros((room, table.shape[1]), np.float32)
    notes = np.zeros(
        room, [("keys", KEYS), ("weight", "f8"), ("target", targets.dtype, targets.shape[1:])]
    )
    start = 0
    for wave in range(waves):
        some = sample[order[wave * wave_rows : (wave + 1) * wave_rows]]
        labels = np.empty(len(some), notes.dtype)
        labels["keys"], labels["weight"] = keys[some.rows], some.weights
        labels["target"] = targets[some.rows]
        place = slice(start, start := start + int(received[:, wave].sum()))
        shards.swap_rows(
            [scaler.apply(workers.engine, table, some.rows), labels],
            sent[:, wave],
            [inputs[place], notes[place]],
            received[:, wave],
        )

    new_targets: Any = notes["target"].copy()
    dealt = distinct_rows(workers.engine, notes["keys"], notes["weight"])
    return Shard(inputs, replace(loss, targets=new_targets), notes["keys"], dealt)
