"""The command scaling."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hybridcc.cli.job import Job
from hybridcc.cli.trial import MARK, Trial
from hybridcc.parallel.cores import Placement
from hybridcc.parallel.launcher import LaunchError, mpi_library
from hybridcc.wording import count


def run(
    job: Job,
    trial: Trial,
    ranks: str | None,
    threads: str | None,
    launcher: str | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    if job.comm.size > 1:
        raise ValueError("scaling starts its own ranks, so run it without mpirun or srun")
    if plot is not None:
        from hybridcc.cli import plots

        job.check_outputs([plots.output(plot)], [trial.request.path])
    layouts = _layouts(ranks, threads)
    if launcher is None and max(layouts)[0] > 1:
        launcher = _default_launcher()
    elif launcher is not None and "{ranks}" not in launcher:
        raise ValueError("--launcher needs {ranks}, as in 'srun -c {threads} -n {ranks}'")

    runs: list[dict[str, Any]] = []
    try:
        for n_ranks, n_threads in layouts:
            with job.working(f"{count(n_ranks, 'rank')} × {count(n_threads, 'thread')}"):
                runs.append(_launch(trial, launcher, n_ranks, n_threads))
            runs[-1] |= measures(runs[0]["seconds"], runs[-1])
    finally:
        if runs:  # One layout's failure does not cost the others.
            job.result(json.dumps(runs) if as_json else _table(runs))
    if plot is not None:
        from hybridcc.cli.scaling_plot import draw

        plots.save(draw(runs, trial.request.path.name), plot)


def measures(serial_seconds: float, run: dict[str, Any]) -> dict[str, Any]:
    """The serial fraction is the one for which Amdahl's law gives this speedup."""
    workers, speedup = run["ranks"] * run["threads"], serial_seconds / run["seconds"]
    return {
        "speedup": speedup,
        "efficiency": speedup / workers,
        "overhead_seconds": workers * run["seconds"] - serial_seconds,
        "serial_fraction": (workers / speedup - 1) / (workers - 1) if workers > 1 else None,
    }


def _layouts(ranks: str | None, threads: str | None) -> list[tuple[int, int]]:
    """The serial layout is first. Unless asked, none has more than twice this node's cores."""
    here = Placement.here()
    cores = max(2, int(here.fair_share([here])))
    usual = [2**power for power in range(cores.bit_length())]

    def parse(option: str, text: str | None) -> list[int]:
        words = [] if text is None else text.replace(",", " ").split() or [""]
        if not all(word.isdecimal() and int(word) > 0 for word in words):
            raise ValueError(f"{option} {text}: expected counts, as in 1,2,4")
        return list(map(int, words)) or usual

    grid = {(r, t) for r in parse("--ranks", ranks) for t in parse("--threads", threads)}
    if threads is None:
        grid = {(r, t) for r, t in grid if t == 1 or r * t <= 2 * cores}
    elif ranks is None:
        grid = {(r, t) for r, t in grid if r == 1 or r * t <= 2 * cores}
    return sorted(grid | {(1, 1)}, key=lambda layout: (layout[0] * layout[1], layout[0]))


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


def _table(runs: list[dict[str, Any]]) -> str:
    quality = "accuracy" if "accuracy" in runs[0] else "r2"
    columns = {
        "ranks": ("ranks", "d"),
        "threads": ("threads", "d"),
        "seconds": ("seconds", ".3f"),
        "compute": ("compute_seconds", ".3f"),
        "communication": ("communication_seconds", ".3f"),
        "speedup": ("speedup", ".2f"),
        "efficiency": ("efficiency", ".0%"),
        "overhead": ("overhead_seconds", ".3f"),
        "serial fraction": ("serial_fraction", ".1%"),
        quality: (quality, ".4f"),
    }
    lines = ["  ".join(name.rjust(6) for name in columns)]
    for run in runs:
        cells = (
            ("-" if run[key] is None else format(run[key], style)).rjust(max(6, len(name)))
            for name, (key, style) in columns.items()
        )
        lines.append("  ".join(cells) + "  more workers than cores" * run["oversubscribed"])
    return "\n".join(lines)
