"""Chooses the inputs that columns of categories give: indicators, and target statistics."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding.features import INDICATOR, LOOKUP, Feature
from hybridcc.parallel import Communicator

FOLDS = 5
_FEW = 24  # Up to so many categories, each has an indicator and nothing else.
_LEAST_ROWS = 10  # For one among more to have an indicator, if there is room.
_LEAST_SHARE = 0.01  # Of the rows, to have one in any case.
_MOST_STATISTICS = 16


def room_for_indicators(rows: int, slots: Sequence[int]) -> int:
    """For each slot of many categories. Time and memory then follow the rows."""
    return min(256, (1 << 22) // rows // max(1, sum(map(needs_statistics, slots))))


def indicators(
    shards: Communicator, slot: int, n: int, codes: Array, weights: Doubles, room: int
) -> list[Feature]:
    """One-hot inputs for a slot of `n` categories. A collective call.

    Only they let a category interact with other columns.
    """
    known = codes >= 0
    counts = shards.allreduce(np.bincount(codes[known].astype(int), weights[known], n))
    wanted = counts > (n > _FEW) * _LEAST_SHARE * counts.sum()
    common = shards.allreduce(np.bincount(codes[known].astype(int), minlength=n)) >= _LEAST_ROWS
    chosen = np.flatnonzero(wanted | (common & (common.sum() <= room)))
    if np.count_nonzero(counts) <= 2:  # The first is the absence of the other.
        chosen = chosen[-1:]
    return [Feature(INDICATOR, slot, low=code, high=code) for code in chosen.tolist()]


def needs_statistics(n: int) -> bool:
    return n > _FEW


def target_values(targets: Array, n_classes: int) -> Doubles:
    """The numbers whose means describe a category: the targets, or a few that code the classes."""
    if not n_classes:
        width, rows = targets.shape[1], None
    else:
        width, rows = n_classes, targets
    if width > _MOST_STATISTICS:
        mixture = np.random.default_rng(0).standard_normal((width, _MOST_STATISTICS))
    else:
        mixture = np.eye(width)[:, int(n_classes == 2) :]
    return np.einsum("rt,ts->rs", targets, mixture) if rows is None else mixture[rows]


def lookups(slot: int, n: int, statistics: int, start: int) -> list[Feature]:
    return [Feature(LOOKUP, slot, start=start + n * i, high=n - 1) for i in range(statistics)]


def target_statistics(
    shards: Communicator,
    n: int,
    codes: Array,
    values: Doubles,
    weights: Doubles,
    folds: NDArray[np.uint8],
) -> Doubles:
    """Each category's mean of `values`, less the overall mean. A collective call.

    Row 0 is from all rows, and is for prediction. Row f leaves out fold f, so that no training row
    sees its own target. Means are shrunk by empirical Bayes: the more, the less categories differ.
    """
    known = codes >= 0
    cells, weights = folds[known] * np.int64(n) + codes[known].astype(int), weights[known]

    def sums(of: Array) -> Doubles:
        by_fold = np.bincount(cells, of, (1 + FOLDS) * n).reshape(-1, n)
        everyone = shards.allreduce(by_fold.astype(np.float64))
        return everyone.sum(axis=0) - everyone

    counts, tables = sums(weights), []
    mass, square_mass = counts[0].sum() or 1.0, sums(weights**2)[0]
    for column in values[known].T:
        totals = sums(weights * column)
        mean = totals[0].sum() / mass
        totals -= mean * counts
        spread = shards.allreduce((weights * (column - mean) ** 2).sum())
        seen = counts[0] > 0
        explained = (totals[0, seen] ** 2 / counts[0, seen]).sum()
        # Weights of any scale give the same estimate, since each category's noise follows them.
        noise = (square_mass[seen] / counts[0, seen]).sum()
        within = max(spread - explained, 0) / max(mass - noise, 1e-9 * mass)
        between = max(explained - within * noise, 0.01 * within * noise) / mass
        prior = square_mass.sum() / mass * within / between if between > 0 else 0
        tables.append(totals / np.maximum(counts + prior, 1e-9 * mass / n))
    return np.hstack(tables)
