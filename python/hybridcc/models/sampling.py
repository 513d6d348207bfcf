"""Which rows a network trains on, and which judge it."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Indices, chunks


@dataclass(frozen=True)
class Sample:
    """Row numbers, and a positive weight for each."""

    rows: Indices
    weights: Doubles

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice) -> "Sample":
        return Sample(self.rows[chosen], self.weights[chosen])

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """`count` rows in shuffled passes, in which rows appear in proportion to their weights."""
        marks = np.cumsum(np.r_[0, self.weights]) * (len(self) / self.weights.sum())
        marks = np.minimum(marks, len(self))
        marks[-1] = len(self)  # Whatever the rounding, a pass has exactly this many rows.
        passes = math.ceil(count / len(self))
        copies = np.diff((marks + 0.999 * rng.random((passes, 1))).astype(np.int64))
        drawn = np.repeat(np.tile(self.rows, passes), copies.ravel()).reshape(passes, -1)
        return rng.permuted(drawn, axis=1).ravel()[:count]


@dataclass(frozen=True)
class Fold:
    train: Sample
    held_out: Sample


def hash_rows(engine: _core.Engine, inputs: Array, targets: Array) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's inputs and targets."""
    hashes = np.empty((2, len(inputs)), np.uint64)
    for out, table in zip(hashes, (inputs, targets.reshape(len(inputs), -1)), strict=True):
        for rows, chunk in chunks(table):
            _core.hash_rows(engine, chunk, out[rows])
    return hashes[0] * np.uint64(3) + hashes[1]


def digest(*arrays: Array) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()


def distinct_rows(hashes: NDArray[np.uint64], weights: Doubles) -> Sample:
    """One of each set of equal rows, carrying their total weight, in order of hash.

    So a fit does not depend on the order of the rows, a weight of two is the same as a repeated
    row, and no held-out row has a twin among the training rows.
    """
    used = np.flatnonzero(weights > 0)
    _, first, inverse = np.unique(hashes[used], return_index=True, return_inverse=True)
    return Sample(used[first], np.bincount(inverse, weights[used]).astype(np.float64))


# Fewer held-out rows than this cannot tell two rounds apart, or calibrate probabilities.
_ENOUGH_HELD_OUT = 800
_MOST_HELD_OUT = 20_000
_LEAST_ROWS = 20
SMALL_TABLE = 10 * _ENOUGH_HELD_OUT
_FOLDS = 5


def plan_folds(sample: Sample, classes: Array | None, rng: np.random.Generator) -> list[Fold]:
    """The folds to grow networks on. The last one's network is the model.

    A large table spares a twentieth of its rows. A small one cannot: up to five networks each hold
    out a fifth and act as scouts for one more, which trains on every row.
    """
    everything = Fold(sample, sample[:0])
    order = rng.permutation(len(sample))
    if classes is not None:
        # Every k-th row of this order is a stratified sample. A class's only row is never held out.
        labels = classes[sample.rows]
        order = order[np.argsort(labels[order], kind="stable")]
        order = order[np.bincount(labels)[labels[order]] > 1]
    if len(order) < _LEAST_ROWS:
        return [everything]

    def fold(start: int, step: int) -> Fold:
        held = np.zeros(len(sample), bool)
        held[order[start::step]] = True
        return Fold(sample[~held], sample[held])

    if len(order) > SMALL_TABLE:
        return [fold(0, len(order) // np.clip(len(order) // 20, _ENOUGH_HELD_OUT, _MOST_HELD_OUT))]
    scouts = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(order)))
    return [*(fold(start, _FOLDS) for start in range(scouts)), everything]
