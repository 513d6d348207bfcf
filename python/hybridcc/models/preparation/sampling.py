"""Which rows a network trains on, and which judge it."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Indices, chunks
from hybridcc.models.objectives import Classification, Objective
from hybridcc.parallel import Communicator

Hashes = NDArray[np.uint64]  # For each row: first of its inputs, and then of those and its targets.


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

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """`count` rows in shuffled passes, in which rows appear in proportion to their weights."""
        if not len(self):  # A shard without rows goes through the motions, and counts for nothing.
            return np.zeros(count, np.int64)
        drawn = np.empty(count, np.int64)
        _core.draw(self.rows, self.weights, int(rng.integers(2**63)), drawn)
        return drawn


@dataclass(frozen=True)
class Fold:
    train: Sample
    held_out: Sample | None


def hash_rows(engine: _core.Engine, table: Array) -> NDArray[np.uint64]:
    """It is 0 for a row that is not finite."""
    hashes = np.empty(len(table), np.uint64)
    for rows, chunk in chunks(table):
        _core.hash_rows(engine, chunk, hashes[rows])
    return hashes


def digest(*arrays: Array) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()


@dataclass(frozen=True)
class Rows:
    """A table's rows in order of hash, and for each a group whose rows are held out together."""

    sample: Sample
    groups: Indices
    given: int  # Rows of positive weight on all shards, before any were merged.
    recurring: bool  # Whether each occurrence is a row and a group of its own.


def canonical_rows(
    hashes: Hashes, weights: Doubles, shards: Communicator, given: int | None = None
) -> Rows:
    """Makes a fit independent of the order of the rows. A collective call.

    Equal rows are merged, so a weight of two is a repeated row, and rows with equal inputs form a
    group, so none is judged by its twin. But where the same few inputs keep coming, as with
    categories, new rows will be repeats too, and each occurrence stands alone.
    """
    used = np.flatnonzero(weights > 0)
    # Asking for each hash's first row would need a stable sort, which is several times slower.
    pairs, inverse = np.unique(hashes[1, used], return_inverse=True)
    first = np.full(len(pairs), len(weights))
    np.minimum.at(first, inverse, used)
    merged = Sample(first, np.bincount(inverse, weights[used]).astype(np.float64))
    _, groups, answers = np.unique(hashes[0, merged.rows], return_inverse=True, return_counts=True)

    contested = merged.weights[answers[groups] > 1].sum()
    sums = shards.total(np.array([len(used), len(answers), merged.weights.sum(), contested]))
    given, (distinct, mass, contested) = given or int(sums[0]), sums[1:]
    if not given:
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero")
    if given < max(100, 4 * distinct) and contested <= mass / 2:
        return Rows(merged, groups, given, False)
    # Weights may be counts, so they make occurrences too, up to a number that is quick to fit.
    occurrences = np.clip(mass, given, max(given, 20_000))
    copies = np.ceil(merged.weights / mass * occurrences - 1e-6).clip(1).astype(int)
    spread = Sample(np.repeat(merged.rows, copies), np.repeat(merged.weights / copies, copies))
    return Rows(spread, np.arange(len(spread)), given, True)


# Fewer held-out rows than this cannot tell two rounds apart, or calibrate probabilities.
_ENOUGH_HELD_OUT = 800
_MOST_HELD_OUT = 20_000
_LEAST_ROWS = 10
SMALL_TABLE = 10 * _ENOUGH_HELD_OUT
_FOLDS = 5


def plan_folds(
    rows: Rows, objective: Objective, shards: Communicator, rng: np.random.Generator
) -> list[Fold]:
    """The folds to grow networks on. The last one's network is the model. A collective call.

    A large table spares a twentieth of its rows. A small one cannot: up to five networks each hold
    out a fifth and act as scouts for one more, which trains on every row.
    """
    sample, groups = rows.sample, rows.groups
    everything = Fold(sample, None)
    member = np.empty(groups.max(initial=-1) + 1, int)
    member[groups] = np.arange(len(sample))
    order = rng.permutation(member)
    if isinstance(objective, Classification):
        # Every k-th row of this order is a stratified sample. A class's only row is never held out.
        labels, small = objective.targets[sample.rows], np.min_scalar_type(objective.n_outputs)
        order = order[np.argsort(labels[order].astype(small), kind="stable")]
        sizes = shards.total(np.bincount(labels, minlength=objective.n_outputs))
        order = order[sizes[labels[order]] > 1]
    counts = shards.allgather(len(order))
    count, before = sum(counts), sum(counts[: shards.rank])
    if count < _LEAST_ROWS:
        return [everything]

    def fold(start: int, step: int) -> Fold:
        held = np.zeros(len(member), bool)
        held[groups[order[(start - before) % step :: step]]] = True
        return Fold(sample[~held[groups]], sample[held[groups]])

    if count > SMALL_TABLE:
        return [fold(0, count // np.clip(count // 20, _ENOUGH_HELD_OUT, _MOST_HELD_OUT))]
    scouts = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / count))
    return [*(fold(start, _FOLDS) for start in range(scouts)), everything]
