"""How many threads a rank may use."""

import math
import os
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController


@dataclass(frozen=True)
class Placement:
    """Where one rank may run."""

    host: str
    cores: frozenset[int]
    quota: float  # In cores, for the whole cgroup; infinite without a limit.

    @classmethod
    def here(cls) -> "Placement":
        if hasattr(os, "sched_getaffinity"):
            cores = frozenset(os.sched_getaffinity(0))
        else:
            cores = frozenset(range(os.cpu_count() or 1))
        return cls(socket.gethostname(), cores, _own_quota())

    def fair_share(self, everyone: Sequence["Placement"]) -> float:
        """This rank's part of its cores and quota. `everyone` includes this rank."""
        neighbours = [other for other in everyone if other.host == self.host]
        rivals = sum(1 for other in neighbours if other.cores & self.cores)
        return min(len(self.cores) / rivals, self.quota / len(neighbours))


def cgroup_quota(root: Path = Path("/sys/fs/cgroup")) -> float:
    """The container's processor limit in cores, under cgroup v2 or v1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (root / names[0]).exists():
            quota, period = " ".join((root / name).read_text() for name in names).split()
            return math.inf if quota in ("max", "-1") else int(quota) / int(period)
    return math.inf


_own_quota = cache(cgroup_quota)  # Reading it takes longer than predicting a row.


def thread_count(requested: int | None, fair_share: float) -> int:
    """`requested`, else OMP_NUM_THREADS, else the whole cores in `fair_share`."""
    if requested is not None:
        return int(requested)
    # OpenMP allows a list, with one count for each level of nesting.
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    return max(1, int(fair_share))


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Keeps BLAS off the other cores, and its rounding independent of how many there are."""
    return _pools().limit(limits=1, user_api="blas")
