"""The ranks, threads and SIMD level of one job, resolved once and passed down."""

import math
import os
import time
from collections.abc import Callable
from typing import Any

from hybridcc import _core
from hybridcc.parallel.communicator import communicator
from hybridcc.parallel.cores import Placement, thread_count
from hybridcc.parallel.launcher import launched_ranks_on_node


def simd_levels() -> list[str]:
    """The levels that this process may use, slowest first. HYBRIDCC_SIMD forces one."""
    levels = _core.simd_levels()
    forced = os.environ.get("HYBRIDCC_SIMD", "").strip().lower()
    if forced and forced not in levels:
        raise ValueError(f"HYBRIDCC_SIMD is {forced!r}, but this processor has {', '.join(levels)}")
    return levels[: levels.index(forced) + 1] if forced else levels


class Workers:
    """Creating one is a collective call. `max_time` is in seconds from now."""

    def __init__(
        self, comm: Any = None, n_threads: int | None = None, max_time: float | None = None
    ) -> None:
        self.started = time.perf_counter()
        self.comm = communicator(comm)
        with self.comm.together():
            self.placement, levels = Placement.here(), simd_levels()
        placements, all_levels = zip(*self.comm.allgather((self.placement, levels)), strict=True)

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
        if any(self.comm.allgather(self.threads > share)):
            self.comm.yield_while_waiting()

        deadline = self.started + (math.inf if max_time is None else max_time)
        self._is_late: Callable[[], bool] = lambda: time.perf_counter() >= deadline
        # For short phases that every rank does whole: they ignore the clock, and so stay alike.
        self.local_engine = _core.Engine(self.simd, self.threads)
        self.engine = _core.Engine(
            self.simd,
            self.threads,
            self.comm.rank,
            self.comm.size,
            self.comm.add_in_place,
            self._is_late,
        )

    def seconds(self) -> float:
        """Time since the job began, by rank 0's clock. A collective call."""
        return self.comm.from_first(time.perf_counter() - self.started)

    def out_of_time(self) -> bool:
        """Whether any rank has passed `max_time`. A collective call."""
        return any(self.comm.allgather(self._is_late()))
