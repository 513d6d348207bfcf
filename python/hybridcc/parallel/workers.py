"""The ranks, threads and SIMD level of one job, resolved once and passed down."""

import copy
import logging
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, spans
from hybridcc.parallel.communicator import Communicator
from hybridcc.parallel.cores import Placement, ranks_with_cores, thread_count
from hybridcc.parallel.gpus import NO_GPU, choose_gpus, visible_gpus
from hybridcc.parallel.launcher import launched_ranks_on_node
from hybridcc.parallel.mpi import communicator


def simd_levels() -> list[str]:
    """The levels that this process may use, slowest first. HYBRIDCC_SIMD forces one."""
    levels = _core.simd_levels()
    forced = os.environ.get("HYBRIDCC_SIMD", "").strip().lower()
    if forced and forced not in levels:
        raise ValueError(f"HYBRIDCC_SIMD is {forced!r}, but this processor has {', '.join(levels)}")
    return levels[: levels.index(forced) + 1] if forced else levels


def single_engine() -> _core.Engine:
    """One thread, at the best level."""
    return _single_engine(os.environ.get("HYBRIDCC_SIMD"))


@cache
def _single_engine(forced: str | None) -> _core.Engine:
    return _core.Engine(simd_levels()[-1], 1)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)


@dataclass
class _Clock:
    started: float
    allowed: float

    def is_late(self, share: float = 1) -> bool:
        return time.perf_counter() - self.started >= share * self.allowed


class Workers:
    """Creating one is a collective call. `max_time` is in seconds from now.

    `comm` joins all ranks. Either they hold the same rows, and are each other's `replicas`, or they
    hold different ones, and are each other's `shards`. The other of the two has one member.
    """

    def __init__(
        self,
        comm: Any = None,
        n_threads: int | None = None,
        max_time: float | None = None,
        sharded: bool = False,
        device: str = "cpu",
    ) -> None:
        started = time.perf_counter()
        self.comm = communicator(comm)
        self.shards = self.comm if sharded else Communicator()
        self.replicas = Communicator() if sharded else self.comm
        with self.comm.together():
            self.placement, levels = Placement.here(), simd_levels()
        placements, all_levels, devices = zip(
            *self.comm.allgather((self.placement, levels, device)), strict=True
        )
        self.gpu: Any = None
        self.gpu_names: list[str | None] = []  # For each rank, if any has a GPU.
        if set(devices) != {"cpu"}:
            self._take_gpus(device)

        # Ranks must round alike, so they use the best level that all of them have.
        common = [level for level in levels if all(level in theirs for theirs in all_levels)]
        if not common:
            raise ValueError("the ranks run on different processor architectures")
        self.simd = common[-1]

        share = self.placement.fair_share(placements)
        # Ranks of the launcher that are outside this communicator need cores too.
        inside = sum(other.host == self.placement.host for other in placements)
        share /= max(1, launched_ranks_on_node() / inside)
        self.threads = thread_count(n_threads, share)
        complaint = self.placement.complaint(placements, self.threads, share)
        crowded, complaints = zip(
            *self.comm.allgather((self.threads > share, complaint)), strict=True
        )
        self.crowded = any(crowded)  # Somewhere, workers outnumber cores.
        self.hosts = [placement.host for placement in placements]
        self.with_cores = ranks_with_cores(placements)
        if self.crowded:
            self.comm.yield_while_waiting()
        self.complaint: str | None = next(filter(None, complaints), None)

        # The engine must not refer back to this object, since the collector cannot see into it.
        self._clock = clock = _Clock(started, math.inf if max_time is None else max_time)
        # For short phases that every rank does whole: they ignore the clock, and so stay alike.
        self.local_engine = _core.Engine(self.simd, self.threads)
        # For work that is this rank's own.
        self.own_engine = _core.Engine(self.simd, self.threads, should_stop=clock.is_late)
        self.engine = self.engine_of_ranks(own_rows=sharded)

    def engine_of_ranks(self, own_rows: bool, timed: bool = True) -> _core.Engine:
        """For a phase in which the ranks work on the same rows, or each on its own."""
        own_rows = own_rows and self.comm.size > 1
        clock = self._clock.is_late if timed else None
        return _core.Engine(self.simd, self.threads, self.comm, clock, own_rows)

    def _take_gpus(self, device: str) -> None:
        with self.comm.together():
            gpus = [] if device == "cpu" else visible_gpus()
            if device == "cuda" and not gpus:
                raise ValueError(NO_GPU)
        choice = choose_gpus(self.comm.allgather((device, [gpu.uuid for gpu in gpus])))[
            self.comm.rank
        ]
        self.gpu = None if choice is None else gpus[choice]
        self.gpu_names = self.comm.allgather(self.gpu and self.gpu.name)
        if not any(self.gpu_names):
            raise ValueError(NO_GPU)

    @property
    def devices(self) -> str:
        """What does the arithmetic, in a few words."""
        kinds = Counter(name or f"{self.simd} kernels" for name in self.gpu_names)
        return (
            ", ".join(f"{ranks} × {kind}" for kind, ranks in kinds.items())
            or f"{self.simd} kernels"
        )

    def alone(self) -> "Workers":
        """This rank and its threads, for a task of its own."""
        own = copy.copy(self)
        own.comm = own.shards = own.replicas = Communicator()
        own.engine = self.own_engine
        return own

    def among(self, ranks: Sequence[int]) -> "Workers | None":
        """Only these ranks, or None on any other. A collective call."""
        comm, some = self.comm.among(ranks), copy.copy(self)
        some.comm = comm
        some.shards, some.replicas = (
            comm if c.size > 1 else c for c in (self.shards, self.replicas)
        )
        some.engine = some.engine_of_ranks(own_rows=self.shards.size > 1)
        return some if self.comm.rank in ranks else None

    def warn_of_waste(self) -> None:
        if self.complaint and self.comm.rank == 0:
            _warn_once(self.complaint)

    def count_earlier(self, seconds: float) -> None:
        """Count the time of an earlier run of the same job."""
        self._clock.started -= seconds

    def own_seconds(self) -> float:
        return time.perf_counter() - self._clock.started

    def seconds(self) -> float:
        """Time since the job began, by rank 0's clock. A collective call."""
        return self.comm.broadcast(self.own_seconds())

    def seconds_left(self) -> float:
        """Of `max_time`, by rank 0's clock. A collective call."""
        return self._clock.allowed - self.seconds()

    def out_of_time(self, share: float = 1) -> bool:
        """Whether any rank has passed this share of `max_time`. A collective call."""
        return any(self.comm.allgather(self._clock.is_late(share)))


def map_rows(
    run: Callable[[_core.Engine, Array], Array], table: Array, widest: int, n_threads: int | None
) -> Array:
    """What `run` gives for each row, in this process. It holds up to `widest` values for one."""
    if len(table) <= 1:  # Counting the cores would take longer than the row does.
        return run(single_engine(), table)
    # Short runs stay in the cache between the steps of `run`, but threads need some rows each.
    workers = Workers(None, n_threads)
    engine, runs = (
        workers.engine,
        spans(len(table), max(widest, min(8 * widest, 2048 // workers.threads))),
    )
    first = run(engine, table[runs[0]])
    if len(runs) == 1:
        return first
    outputs = np.empty((len(table), *first.shape[1:]), first.dtype)
    outputs[runs[0]] = first
    for rows in runs[1:]:
        outputs[rows] = run(engine, table[rows])
    return outputs
