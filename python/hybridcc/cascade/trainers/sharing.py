"""The ways in which ranks share the training of a block. All are collective calls."""

from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Indices
from hybridcc.cascade import blocks
from hybridcc.cascade.blocks import Block, Lesson
from hybridcc.cascade.cache import score
from hybridcc.cascade.config import LEAST_CANDIDATE
from hybridcc.parallel import Communicator

_RANKING_ROWS = 4000


def train_alone(lesson: Lesson) -> Block:
    engine, (batches, parts) = lesson.cache.workers.own_engine, lesson.batches(lesson.rng)
    return blocks.train(lesson, engine, batches, Communicator(), micro_batches=parts)


def train_by_units(lesson: Lesson) -> Block:
    """Replicas each train some of the units, and add their outputs at every step."""
    workers, (batches, _) = lesson.cache.workers, lesson.batches(lesson.rng.spawn(1)[0])
    words = batches.shape[1] * _padded(lesson.cache.loss.n_outputs) + 1
    with workers.comm.shared_buffer(_core.shared_sum_bytes(workers.comm.size, words)) as buffer:
        return blocks.train(lesson, workers.engine, batches, workers.comm, shared_buffer=buffer)


def train_by_micro_batches(lesson: Lesson) -> Block:
    """Replicas each take some of a step's micro-batches, and add their gradients."""
    comm, parts = lesson.cache.workers.comm, lesson.config.micro_batches
    batches, mine = lesson.batches(lesson.rng.spawn(1)[0], comm.split(parts)[comm.rank])
    return _data_parallel(lesson, batches, micro_batches=mine, share=mine / parts)


def train_by_rows(lesson: Lesson) -> Block:
    """Shards each draw their part of every batch from their own rows."""
    comm, period = lesson.cache.workers.comm, lesson.config.period
    batches, mine = lesson.batches(lesson.rng.spawn(comm.size)[comm.rank], shards=comm.size)
    return _data_parallel(lesson, batches, micro_batches=mine, share=lesson.share(), period=period)


def _data_parallel(lesson: Lesson, batches: Indices, **sharing: Any) -> Block:
    workers, network = lesson.cache.workers, lesson.cache.network
    words = (network.width + 3) * _padded(lesson.units)  # See gradient.hpp.
    words += (lesson.units + 1) * _padded(network.output.units) + 1
    engine, size = workers.engine_of_ranks(True), _core.shared_sum_bytes(workers.comm.size, words)
    with workers.comm.shared_buffer(size) as buffer:
        return blocks.train(
            lesson, engine, batches, Communicator(), shared_buffer=buffer, **sharing
        )


def _padded(columns: int) -> int:
    return columns + -columns % _core.PANEL


def train_pool(lesson: Lesson) -> Block:
    """Each rank trains candidates of its own. The best, on all ranks' rows, form the block."""
    cache, workers, comm = lesson.cache, lesson.cache.workers, lesson.cache.workers.comm
    size = workers.shards.size if workers.shards.size > 1 else lesson.config.pool_size
    places = max(1, min(size, lesson.units // LEAST_CANDIDATE))
    mine = [
        train_alone(lesson._replace(units=lesson.units // places, rng=rng))
        for rng in lesson.rng.spawn(size)[comm.split(size)[comm.rank]]
    ]
    pool = [block for some in comm.allgather(mine * bool(lesson.train)) for block in some]
    if len(pool) > places:
        rows = lesson.train.first(_RANKING_ROWS, workers.shards)
        losses = [score([(cache, block.after(cache.network), rows)]).loss for block in pool]
        pool = [pool[i] for i in np.argsort(losses, kind="stable")[:places]]
    return Block.mean(pool)
