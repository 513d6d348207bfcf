"""Deals the rows of uneven, ordered shards out evenly and at random, a few megabytes at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.preparation.sampling import SMALL_TABLE, Hashes, Rows, Sample, canonical_rows
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Workers

_WAVE_BYTES = 8 << 20
_GLIMPSE = 2000  # Rows.
_CHANCE = 5  # Standard errors.


def are_mixed(
    workers: Workers,
    scaler: Scaler,
    table: Array,
    objective: Objective,
    hashes: Hashes,
    rows: Rows,
) -> bool:
    """Whether the shards already look like equal random parts of one table. A collective call."""
    shards, sample = workers.shards, rows.sample
    sizes = np.array(shards.allgather(len(sample)))
    if rows.recurring or sizes.sum() <= SMALL_TABLE or sizes.min() < 0.9 * sizes.max():
        return False
    glimpse = sample[:_GLIMPSE]
    columns = scaler.apply(workers.engine, table[glimpse.rows])
    if isinstance(objective, Classification):
        counts = np.bincount(objective.targets[sample.rows], minlength=objective.n_outputs)
    else:
        counts, columns = sizes[:0], np.hstack([columns, objective.targets[glimpse.rows]])
    columns = np.column_stack([columns, np.abs(columns), np.log(glimpse.weights)])
    # The same slice of all hashes holds the same inputs on every shard, if they have twins.
    keys = hashes[0, sample.rows]
    keys = np.unique(keys[keys < 2**64 // int(sizes.sum()) * _GLIMPSE])
    mine = columns.mean(axis=0), columns.var(axis=0) / len(columns), counts, keys
    means, doubts, all_counts, all_keys = zip(*shards.allgather(mine), strict=True)

    keys, expected = np.concatenate(all_keys), np.outer(sizes / sizes.sum(), np.sum(all_counts, 0))
    alike = (
        len(np.unique(keys)) >= 0.995 * len(keys)
        and (np.square(means - np.mean(means, 0)) <= _CHANCE**2 * np.mean(doubts, 0) + 1e-6).all()
        and (np.square(all_counts - expected) <= _CHANCE**2 * (expected + 1)).all()
    )
    return shards.from_first(bool(alike))


def mix(
    workers: Workers,
    scaler: Scaler,
    table: Array,
    objective: Objective,
    hashes: Hashes,
    rows: Rows,
) -> tuple[Floats, Objective, Rows]:
    """This rank's new, scaled inputs, with their targets and rows. A collective call.

    The hash of its inputs chooses a row's rank, so twins meet, and are merged or held out together.
    """
    shards, sample, targets = workers.shards, rows.sample, objective.targets
    keys = np.arange(len(sample)) + shards.rank if rows.recurring else hashes[0, sample.rows] >> 8
    homes = (keys % shards.size).astype(np.intp)

    # Each wave sends one run of the table, sorted by the rank that it goes to.
    wave_rows = max(shards.size, _WAVE_BYTES // (4 * table.shape[1] + 32))
    waves = -(-max(shards.allgather(len(sample))) // wave_rows)
    order = np.argsort(sample.rows, kind="stable")
    slots = np.arange(len(order)) // wave_rows * shards.size + homes[order]
    order = order[np.argsort(slots, kind="stable")]
    sent = np.bincount(slots, minlength=waves * shards.size).reshape(waves, -1).T.copy()
    received, ones = np.empty_like(sent), np.ones(shards.size, np.int64)
    shards.swap_rows([sent], ones, [received], ones)
    del keys, homes, slots

    count = int(received.sum())
    room = max(count, 1)  # Even a rank that gets nothing has a row to go through the motions on.
    inputs = np.zeros((room, table.shape[1]), np.float32)
    notes = np.zeros(
        room, [("hashes", "u8", 2), ("weight", "f8"), ("target", targets.dtype, targets.shape[1:])]
    )
    scaled, start = np.empty((min(wave_rows, len(order)), table.shape[1]), np.float32), 0
    for wave in range(waves):
        some = sample[order[wave * wave_rows : (wave + 1) * wave_rows]]
        labels = np.empty(len(some), notes.dtype)
        labels["hashes"], labels["weight"] = hashes[:, some.rows].T, some.weights
        labels["target"] = targets[some.rows]
        scaler.apply(workers.engine, table, scaled[: len(some)], some.rows)
        place = slice(start, start := start + int(received[:, wave].sum()))
        shards.swap_rows(
            [scaled[: len(some)], labels],
            sent[:, wave],
            [inputs[place], notes[place]],
            received[:, wave],
        )

    new_targets: Any = notes["target"].copy()
    objective = replace(objective, targets=new_targets)
    if not rows.recurring:
        dealt = canonical_rows(notes["hashes"].T, notes["weight"], shards, rows.given)
        return inputs, objective, dealt
    order = np.argsort(notes["hashes"][:count, 1], kind="stable")
    dealt = replace(rows, sample=Sample(order, notes["weight"][order]), groups=np.arange(count))
    return inputs, objective, dealt
