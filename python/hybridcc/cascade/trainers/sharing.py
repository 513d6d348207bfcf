"""The ways in which ranks share the training of a block. All are collective calls."""

import numpy as np

from hybridcc import _core
from hybridcc.cascade import blocks
from hybridcc.cascade.blocks import Block, Lesson
from hybridcc.cascade.cache import score
from hybridcc.cascade.config import LEAST_CANDIDATE
from hybridcc.parallel import Communicator

AVERAGING_PERIOD = 10  # Steps at the peak rate.
_RANKING_ROWS = 4000


def train_alone(lesson: Lesson) -> Block:
    engine = lesson.cache.workers.own_engine
    return blocks.train(lesson, engine, lesson.batches(lesson.rng), Communicator())


def train_by_units(lesson: Lesson) -> Block:
    """Replicas each train some of the units, and add their outputs at every step."""
    workers, batches = lesson.cache.workers, lesson.batches(lesson.rng.spawn(1)[0])
    size = _core.shared_sum_bytes(workers.comm.size, batches.shape[1], lesson.cache.loss.n_outputs)
    with workers.comm.shared_buffer(size) as buffer:
        return blocks.train(lesson, workers.engine, batches, workers.comm, shared_buffer=buffer)


def train_by_rows(lesson: Lesson) -> Block:
    """Shards each train all the units on their own rows, and keep averaging their weights."""
    workers = lesson.cache.workers
    batches = lesson.batches(lesson.rng.spawn(workers.comm.size)[workers.comm.rank])
    averaging = lesson.averaging(len(batches), AVERAGING_PERIOD)
    return blocks.train(lesson, workers.engine, batches, Communicator(), **averaging)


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
