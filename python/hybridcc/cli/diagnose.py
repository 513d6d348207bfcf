"""The command doctor."""

import math
import os
import platform
from itertools import groupby

import hybridcc
from hybridcc.cli.job import Job
from hybridcc.parallel import Workers
from hybridcc.parallel.cores import PINNED
from hybridcc.parallel.gpus import NO_GPU, visible_gpus
from hybridcc.parallel.launcher import mpi_library
from hybridcc.parallel.workers import simd_levels


def doctor(job: Job) -> None:
    workers = Workers(job.mpi)
    place = workers.placement
    binding = "unbound" if len(place.cores) == os.cpu_count() else "bound"
    quota = f", quota {place.quota:g}" if math.isfinite(place.quota) else ""
    line = (
        f"{place.host}, threads {workers.threads}, cores {_ranges(place.cores)} ({binding}{quota})"
    )
    lines, hosts = zip(*job.comm.allgather((line, place.host)), strict=True)
    facts = {
        "hybridcc": f"{hybridcc.__version__} on Python {platform.python_version()}",
        "SIMD": f"{workers.simd} (of {', '.join(simd_levels())})",
        "MPI": mpi_library()
        or "none found; for ranks, load an MPI module or add the [mpich] extra",
        "GPU": _gpus(),
        "ranks": str(job.comm.size),
        "hosts": str(len(set(hosts))),
    } | {f"rank {rank}": text for rank, text in enumerate(lines)}
    pinned = any(job.comm.allgather(place.is_pinned()))
    if pinned or workers.complaint:
        facts["note"] = workers.complaint or PINNED
    job.result("\n".join(f"{name:<10}{value}" for name, value in facts.items()))


def _gpus() -> str:
    try:
        return (
            ", ".join(f"{gpu.name} ({gpu.bytes / 2**30:.0f} GiB)" for gpu in visible_gpus())
            or NO_GPU
        )
    except (ValueError, OSError) as error:
        return str(error)


def _ranges(numbers: frozenset[int]) -> str:
    """{0, 1, 2, 5} as "0-2,5"."""
    groups = groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
