"""How many threads a rank may use."""

import math
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

from hybridcc.parallel.launcher import launched_by_open_mpi

PINNED = (
    "Open MPI has bound each rank to a single core, which leaves OpenMP no others; "
    "pass mpirun --bind-to none, or --map-by slot:PE=THREADS"
)


def _node_cores() -> int:
    return os.cpu_count() or 1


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
            cores = frozenset(range(_node_cores()))
        return cls(socket.gethostname(), cores, _own_quota())

    def complaint(self, everyone: Sequence["Placement"], threads: int, share: float) -> str | None:
        """What wastes this rank's cores, if anything does."""
        used = frozenset().union(*(other.cores for other in everyone if other.host == self.host))
        if self.is_pinned() and (len(used) < _node_cores() or threads > len(self.cores)):
            return PINNED
        if threads > max(1, share):
            return (
                f"{threads} threads a rank share {share:.3g} of this node's cores; "
                "lower the number of threads, or unset OMP_NUM_THREADS"
            )
        return None

    def is_pinned(self) -> bool:
        """Whether Open MPI has bound this rank to one core, which may have two hardware threads."""
        if not launched_by_open_mpi() or len(self.cores) > 2 or len(self.cores) == _node_cores():
            return False
        topology = "/sys/devices/system/cpu/cpu{}/topology/core_id"
        return len({Path(topology.format(core)).read_text() for core in self.cores}) == 1

    def fair_share(self, everyone: Sequence["Placement"]) -> float:
        """This rank's part of its cores and quota. `everyone` includes this rank."""
        neighbours = [other for other in everyone if other.host == self.host]
        rivals = sum(1 for other in neighbours if other.cores & self.cores)
        return min(len(self.cores) / rivals, self.quota / len(neighbours))


def ranks_with_cores(everyone: Sequence[Placement]) -> list[int]:
    """As many of each host's ranks as it has cores for."""
    chosen = []
    for host in dict.fromkeys(placement.host for placement in everyone):
        ranks = [rank for rank, placement in enumerate(everyone) if placement.host == host]
        cores = len(frozenset().union(*(everyone[rank].cores for rank in ranks)))
        chosen += ranks[: math.ceil(min(cores, everyone[ranks[0]].quota))]
    return sorted(chosen)


def cgroup_quota(root: Path = Path("/")) -> float:
    """The tightest processor limit, in cores, of this process's cgroup and those above it."""
    membership, limits = root / "proc/self/cgroup", [math.inf]
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 names its controllers, and version 2 does not.
        top = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(group.lstrip("/"))
        for folder in (top / path for path in (own, *own.parents)):
            if (folder / names[0]).exists():
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                limits.append(math.inf if quota in ("max", "-1") else int(quota) / int(period))
    return min(limits)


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
def _pools(with_scipy: bool) -> ThreadpoolController:
    """Of the libraries that are loaded by now. SciPy brings a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keeps BLAS off the other cores, and its rounding independent of how many there are."""
    with _pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield
