"""The command scaling."""

import json
from pathlib import Path
from typing import Any

from hybridcc.cli.job import Job
from hybridcc.tables.scaling import grid, measure_scaling
from hybridcc.tables.trial import Trial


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
    table = Path(trial.request.path)
    if plot is not None:
        from hybridcc.plots import files, scaling

        job.check_outputs([files.output(plot)], [table])
    layouts = grid(_counts("--ranks", ranks), _counts("--threads", threads))
    runs: list[dict[str, Any]] = []
    try:
        runs.extend(measure_scaling(trial, layouts, launcher, job.working))
    finally:
        if runs:  # One layout's failure does not cost the others.
            job.result(json.dumps(runs) if as_json else _table(runs))
    if plot is not None:
        files.save(scaling.draw(runs, table.name), plot)


def _counts(option: str, text: str | None) -> list[int] | None:
    if text is None:
        return None
    words = text.replace(",", " ").split() or [""]
    if not all(word.isdecimal() and int(word) > 0 for word in words):
        raise ValueError(f"{option} {text}: expected counts, as in 1,2,4")
    return list(map(int, words))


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
