"""Shares blocks among replicas of unlike speed, at least one of which has a GPU."""

import time
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Doubles, Floats, Indices, Values
from hybridcc.cascade.blocks import Block, Lesson
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.config import LEAST_CANDIDATE
from hybridcc.cascade.layers import Layer
from hybridcc.cascade.losses import Loss, Regression
from hybridcc.cascade.network import Network
from hybridcc.cascade.trainers.cuda import checked_cache
from hybridcc.cascade.trainers.sharing import train_alone
from hybridcc.parallel import Workers

# A rank that takes part must first run the last block over all rows, which is this much of a round.
_CATCHING_UP = 0.2


def train_by_speed(lesson: Lesson) -> Block:
    """Each rank trains a candidate of a size that suits its speed, or none. A collective call."""
    cache, comm = cast(MixedCache, lesson.cache), lesson.cache.workers.comm
    units, rng = (
        shares(cache.speeds, lesson.units)[comm.rank],
        lesson.rng.spawn(comm.size)[comm.rank],
    )
    mine = [train_alone(lesson._replace(units=units, rng=rng))] if units else []
    cache.compare_speeds()
    return Block.mean([block for some in comm.allgather(mine) for block in some])


class MixedCache(Cache):
    """The first GPU evaluates for all. Any other rank fills its cache only when it has units."""

    def __init__(self, workers: Workers, inputs: Values, loss: Loss) -> None:
        super().__init__(workers, inputs, loss)
        with workers.comm.together():
            self._own = (checked_cache if workers.gpu else Cache)(workers.alone(), inputs, loss)
        # Until a round has been timed, the GPUs share the work equally.
        self.speeds: Doubles = np.array([float(bool(name)) for name in workers.gpu_names])
        self._evaluator = int(self.speeds.argmax())
        self._measured = 0.0

    def install(self, network: Network) -> None:
        self.network = network

    def train_block(self, engine: _core.Engine, **block: Any) -> int:
        self._own.install(self.network)
        steps, self._measured = _timed(self._own, engine, **block)
        return steps

    def compare_speeds(self) -> None:
        """A collective call, after a round. GPUs of one kind stay equal, so that fits repeat."""
        if len(set(self.workers.gpu_names)) > 1:
            if not self._measured and not self.workers.gpu:
                self._measured = _core_speed(self._own)
            self.speeds = np.array(self.workers.comm.allgather(self._measured))

    def _forward(self, layers: Sequence[Layer], rows: Indices) -> Floats:
        comm, values = self.workers.comm, np.empty(0, np.float32)
        if comm.rank == self._evaluator:
            self._own.install(self.network)
            values = self._own._forward(layers, rows)
        return comm.allgather(values)[self._evaluator]


def shares(speeds: Doubles, units: int) -> list[int]:
    """Each rank's units, such that all finish together. One with too few to be of use gets none."""
    order = np.argsort(-speeds, kind="stable")
    for count in range(np.count_nonzero(speeds), 0, -1):
        chosen, overhead = speeds[order[:count]], _CATCHING_UP * units
        exact = chosen / chosen.sum() * (units + count * overhead) - overhead
        if exact[-1] > LEAST_CANDIDATE - 0.5:
            break
    result = np.zeros(len(speeds), int)
    edges = np.minimum(np.round(exact.cumsum() / 8) * 8, units)
    result[order[:count]] = np.diff([0, *edges[:-1], units])
    return result.tolist()


def _timed(cache: Cache, engine: _core.Engine, **block: Any) -> tuple[int, float]:
    """The steps taken, and the weights trained on one row in a second."""
    start = time.perf_counter()
    steps = cache.train_block(engine, **block)
    work = steps * block["batches"].shape[1] * block["units"].size
    return steps, work / (time.perf_counter() - start)


def _core_speed(cache: Cache) -> float:
    """From a few steps on a few rows, which a rank takes while it waits for the GPUs."""
    inputs = cache.features[0][:240]
    few = Cache(cache.workers, inputs, Regression(np.ones((len(inputs), 1), np.float32)))
    descent = _core.Descent(decay=0, ridge=0, beta1=0.9, beta2=0.99, epsilon=1e-8, warmup=1)
    return _timed(
        few,
        cache.workers.local_engine,
        smoothing=0,
        batches=np.tile(np.arange(len(inputs)), (4, 1)),
        settings=_core.BlockSettings(0.01, 0.01, descent),
        units=np.zeros((1 + inputs.shape[1], 64), np.float32),
        output=np.zeros((64, 1), np.float32),
        bias=np.zeros(1, np.float32),
        shrinkage=0,
    )[1]
