"""Times one job on a grid of ranks × threads."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from hybridcc.parallel.cores import Placement
from hybridcc.parallel.launcher import LaunchError, mpi_library
from hybridcc.tables.trial import MARK, Trial
from hybridcc.wording import count


def measure_scaling(
    trial: Trial,
    layouts: Sequence[tuple[int, int]],
    launcher: str | None = None,
    working: Callable[[str], AbstractContextManager[Any]] = nullcontext,
) -> Iterator[dict[str, Any]]:
    """The figures of each layout of (ranks, threads), relative to the first, which is (1, 1).

    Each runs in processes of its own, inside `working` of its name.
    """
    if launcher is None and max(layouts)[0] > 1:
        launcher = _default_launcher()
    elif launcher is not None and "{ranks}" not in launcher:
        raise ValueError("--launcher needs {ranks}, as in 'srun -c {threads} -n {ranks}'")
    serial_seconds = 0.0
    for ranks, threads in layouts:
        with working(f"{count(ranks, 'rank')} × {count(threads, 'thread')}"):
            run = _launch(trial, launcher, ranks, threads)
        serial_seconds = serial_seconds or run["seconds"]
        yield run | measures(serial_seconds, run)


def measures(serial_seconds: float, run: dict[str, Any]) -> dict[str, Any]:
    """The serial fraction is the one for which Amdahl's law gives this speedup."""
    workers, speedup = run["ranks"] * run["threads"], serial_seconds / run["seconds"]
    return {
        "speedup": speedup,
        "efficiency": speedup / workers,
        "overhead_seconds": workers * run["seconds"] - serial_seconds,
        "serial_fraction": (workers / speedup - 1) / (workers - 1) if workers > 1 else None,
    }


def grid(
    ranks: Sequence[int] | None = None, threads: Sequence[int] | None = None
) -> list[tuple[int, int]]:
    """The serial layout is first. Unless asked, none has more than twice this node's cores."""
    here = Placement.here()
    cores = max(2, int(here.fair_share([here])))
    usual = [2**power for power in range(cores.bit_length())]
    pairs = {(r, t) for r in ranks or usual for t in threads or usual}
    if threads is None:
        pairs = {(r, t) for r, t in pairs if t == 1 or r * t <= 2 * cores}
    elif ranks is None:
        pairs = {(r, t) for r, t in pairs if r == 1 or r * t <= 2 * cores}
    return sorted(pairs | {(1, 1)}, key=lambda layout: (layout[0] * layout[1], layout[0]))


def _default_launcher() -> str:
    library = mpi_library()
    open_mpi = library is not None and "Open MPI" in library
    own = str(Path(sys.executable).parent)  # Where MPICH's wheel puts its launcher.
    folders = [own] * (not open_mpi) + [folder for folder in os.get_exec_path() if folder != own]
    mpirun = shutil.which("mpirun", path=os.pathsep.join(folders)) or shutil.which("mpirun")
    if library is None or mpirun is None:
        raise LaunchError(
            "no MPI was found; load your cluster's MPI module, install hybridcc's [mpich] extra, "
            "name a --launcher, or measure threads alone with --ranks 1"
        )
    return f"{shlex.quote(mpirun)} {'--bind-to none --oversubscribe ' * open_mpi}-n {{ranks}}"


def _launch(trial: Trial, launcher: str | None, ranks: int, threads: int) -> dict[str, Any]:
    start = (launcher or "").replace("{ranks}", str(ranks)).replace("{threads}", str(threads))
    done = subprocess.run(
        shlex.split(start) + trial.command(threads),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    found = [line.partition(MARK)[2] for line in done.stdout.splitlines() if MARK in line]
    if done.returncode or len(found) != 1:
        errors = [line.partition("error: ")[2] for line in done.stderr.splitlines()]
        cause = next(filter(None, errors), None)
        raise LaunchError(cause or f"{start or 'the trial'} failed: {done.stderr.strip()[-2000:]}")
    figures = json.loads(found[0])
    if figures["ranks"] != ranks:
        raise LaunchError(f"{start} started {count(figures['ranks'], 'rank')}, not {ranks}")
    return figures
