"""Puts rows in an order that depends on their content alone, and finds their copies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Indices, Rows, chunks
from hybridcc.parallel import Communicator

# A record for each row. Rows with equal "row" are merged, and those with equal "group" are held
# out together. Without the caller's groups, "group" is "inputs".
KEYS = np.dtype([("inputs", "u8"), ("group", "u8"), ("row", "u8")])
_COMMON = 20  # Occurrences.
_ENOUGH = 50_000  # Rows.


@dataclass(frozen=True)
class Sample:
    """Row numbers, and a positive weight for each."""

    rows: Indices
    weights: Doubles

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice) -> "Sample":
        return Sample(self.rows[chosen], self.weights[chosen])

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(np.r_[self.rows, other.rows], np.r_[self.weights, other.weights])

    def first(self, count: int, shards: Communicator) -> "Sample":
        """This shard's part of `count` rows, where all shards have about as many."""
        return self[: -(-count // shards.size)]

    def draw(
        self,
        engine: _core.Engine,
        rng: np.random.Generator,
        steps: int,
        rows: int,
        parts: int = 1,
        wanted: slice = slice(None),
    ) -> Indices:
        """For each step, the `wanted` of its `parts` micro-batches of so many `rows`.

        Rows come in shuffled passes, in which they appear in proportion to their weights.
        """
        first, last, _ = wanted.indices(parts)
        drawn = np.zeros((steps, (last - first) * rows), np.int64)
        if len(self):  # A shard without rows goes through the motions, and counts for nothing.
            seed = int(rng.integers(2**63))
            _core.draw(engine, self.rows, self.weights, seed, parts, first, last, drawn)
        return drawn


def hash_rows(engine: _core.Engine, table: Rows) -> NDArray[np.uint64]:
    hashes = np.empty(len(table), np.uint64)
    for rows, chunk in chunks(table):
        _core.hash_rows(engine, chunk, hashes[rows])
    return hashes


def row_keys(engine: _core.Engine, table: Rows, targets: Array, groups: Array | None) -> Array:
    """`groups` are hashes."""
    keys = np.empty(len(table), KEYS)
    keys["inputs"] = keys["group"] = inputs = hash_rows(engine, table)
    # With so small a term for the targets, the order of "row" is nearly that of "inputs" too.
    keys["row"] = inputs + (hash_rows(engine, np.column_stack([targets])) >> 32)
    if groups is not None:
        keys["group"] = groups
        keys["row"] += groups
    return keys


def distinct_rows(engine: _core.Engine, keys: Array, weights: Doubles) -> Sample:
    """In order of hash. Equal rows are merged, so that a weight of two is a repeated row."""
    hashes, order = keys["row"].copy(), np.empty(len(keys), np.int64)
    _core.sort_hashes(engine, hashes, order)
    order = order if weights.all() else order[weights[order] > 0]
    sample, new = Sample(order, weights[order]), starts_of_runs(hashes[order])
    if new.all():
        return sample
    return Sample(order[new], np.bincount(new.cumsum() - 1, sample.weights).astype(np.float64))


def starts_of_runs(ordered: Array) -> Array:
    return np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]


def gather_first(shards: Communicator, table: Rows, sample: Sample, count: int) -> Array:
    """The `count` first rows of all shards, in proportion. A collective call."""
    return shards.concatenate(table[sample.rows[: _share_of(shards, sample, count)]])


def gather_weighted(
    shards: Communicator, table: Rows, sample: Sample, count: int = _ENOUGH
) -> tuple[Array, Doubles]:
    """Like `gather_first`, with the rows' weights; by default, enough for a quantile."""
    weights = shards.concatenate(sample.weights[: _share_of(shards, sample, count)])
    return gather_first(shards, table, sample, count), weights


def _share_of(shards: Communicator, sample: Sample, count: int) -> int:
    return -(-count * len(sample) // shards.allreduce(len(sample)))


def quantiles(values: Array, weights: Doubles, level: float) -> Array:
    """Each column's."""
    return np.asarray(np.quantile(values, level, 0, method="inverted_cdf", weights=weights))


def part_common_rows(keys: Array, sample: Sample, used: Array, rank: int, grouped: bool) -> bool:
    """Gives each occurrence of very common inputs, such as all gaps, keys of its own, in place.

    New rows will have those inputs too, so no fold may lack them. Returns whether there were any.
    """
    if len(sample) > np.count_nonzero(used) - _COMMON:
        return False
    rows = np.flatnonzero(used)
    _, which, copies = np.unique(keys["inputs"][rows], return_inverse=True, return_counts=True)
    rows = rows[copies[which] >= max(_COMMON, len(rows) / 100, 10 * np.median(copies))]
    rows = rows[keys["row"][rows].argsort(kind="stable")]
    keys[rows] = _salted(keys[rows], rank, grouped)
    return bool(len(rows))


def repeats_by_nature(
    shards: Communicator, table: Rows, keys: Array, sample: Sample, given: int, grouped: bool
) -> bool:
    """Whether equal inputs are separate events, as in a table of categories, and not copies.

    They are if most have several answers, or if the columns have so few values that rows must
    meet by chance. New rows will then be repeats too. A collective call.
    """
    inputs = keys["inputs"][sample.rows]
    ordered = np.sort(inputs, kind="stable")  # That kind is quick on what is nearly sorted.
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    distinct = len(ordered) - len(shared)
    if grouped and len(shared):  # Rows that differ only in their group have one answer.
        first = np.unique((keys["row"] - keys["group"])[sample.rows], return_index=True)[1]
        ordered = np.sort(inputs[first])
        shared = ordered[~starts_of_runs(ordered)]
    contested = sample.weights[np.isin(inputs, shared)].sum() if len(shared) else 0
    mine = np.array([distinct, sample.weights.sum(), contested])
    distinct, mass, contested = shards.allreduce(mine)
    if contested > mass / 2:
        return True
    if given < max(100, 4 * distinct):
        return False
    counts = (
        np.unique(column, return_counts=True)[1]
        for column in gather_first(shards, table, sample, 2000).T
    )
    chance_of_meeting = np.prod([np.square(n / n.sum()).sum() for n in counts])
    return bool(chance_of_meeting * given > 0.1)


def occurrences(
    shards: Communicator, keys: Array, sample: Sample, given: int, grouped: bool
) -> tuple[Sample, Array]:
    """Undoes the merging, and gives each occurrence keys of its own. A collective call."""
    mass = shards.allreduce(sample.weights.sum())
    # Weights may be counts, so they make occurrences too, up to a number that is quick to fit.
    total = np.clip(mass, given, max(given, 20_000))
    copies = np.ceil(sample.weights / mass * total - 1e-6).clip(1).astype(int)
    spread = Sample(np.repeat(sample.rows, copies), np.repeat(sample.weights / copies, copies))
    return spread, _salted(keys[spread.rows], shards.rank, grouped)


def _salted(keys: Array, rank: int, grouped: bool) -> Array:
    salt = np.random.default_rng(rank).integers(2**64, size=len(keys), dtype=np.uint64)
    for field in ("inputs", "row") if grouped else KEYS.names or ():
        keys[field] = salt
    return keys
