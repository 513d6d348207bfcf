"""Which rows a network trains on, and which validate it."""

from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array
from hybridcc.cascade.config import Config
from hybridcc.cascade.losses import Classification, Loss
from hybridcc.encoding.rows import Sample, starts_of_runs
from hybridcc.parallel import Communicator

_LEAST_ROWS = 10
_MOST_SHUFFLED = 100_000


class Fold(NamedTuple):
    train: Sample
    validation: Sample | None = None


def plan_folds(
    config: Config,
    shards: Communicator,
    sample: Sample,
    keys: Array,
    loss: Loss,
    grouped: bool,
    rng: np.random.Generator,
) -> list[Fold]:
    """Rows of one group are held out together, and so are copies. A collective call."""
    if not config.folds:
        return [Fold(sample)]
    groups, member = _groups(keys["group"][sample.rows])
    # The order of hashes is random already. A small table's folds should also follow the seed.
    order = rng.permutation(member) if len(member) <= _MOST_SHUFFLED else member
    if isinstance(loss, Classification):
        # Every k-th row of this order is a stratified sample. A class's only row is never held out,
        # and one class alone validates nothing.
        labels = loss.targets[sample.rows]
        order = order[np.argsort(labels[order].astype(np.uint16), kind="stable")]
        sizes = shards.allreduce(np.bincount(labels, minlength=loss.n_outputs))
        order = order[(sizes[labels[order]] > 1) & (np.count_nonzero(sizes > 1) > 1)]
    counts = shards.allgather(len(order))
    count, before = sum(counts), sum(counts[: shards.rank])
    if count < (2 if grouped else _LEAST_ROWS):
        return [Fold(sample)]

    share = min(max(config.validation_share, 1 / count), 1 - 1 / count)
    turns = np.arange(before + 0.5, before + len(order)) * share
    turns -= np.floor(turns)
    turns = (turns / share).clip(0, config.folds).astype(np.int8)
    turn_of_group = np.full(len(member), -1, np.int8)
    turn_of_group[groups[order]] = turns
    folds, turn_of_row = [], turn_of_group[groups]
    del groups, member, order
    for turn in range(min(config.folds, round(1 / share))):
        train, held_out = sample[turn_of_row != turn], sample[turn_of_row == turn]
        if grouped:  # A row may have a copy in another group, and so on another shard.
            inputs = shards.allgather(keys["inputs"][held_out.rows])
            copies = shards.allreduce(np.isin(np.concatenate(inputs), keys["inputs"][train.rows]))
            fresh = held_out[~copies[sum(map(len, inputs[: shards.rank])) :][: len(held_out)]]
            held_out = fresh if shards.allreduce(len(fresh)) else held_out
        folds.append(Fold(train, held_out))
    return folds + [Fold(sample)] * config.refit


def _groups(hashes: Array) -> tuple[Array, Array]:
    """Each row's group, and one row of each group."""
    by_group = hashes.argsort(kind="stable")  # That kind is quick on what is nearly sorted.
    starts, groups = starts_of_runs(hashes[by_group]), np.empty(len(hashes), np.int32)
    groups[by_group] = starts.cumsum(dtype=np.int32) - 1
    return groups, by_group[starts]
