"""The commands predict, score and export."""

import json
import sys
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hybridcc import tables
from hybridcc.cli.job import Job
from hybridcc.io.atomic import replacing
from hybridcc.io.outputs import ONNX
from hybridcc.io.table_output import as_csv
from hybridcc.io.tables import check_not_a_part
from hybridcc.loading import load_predictor
from hybridcc.parallel import Workers
from hybridcc.tables.prediction import PREDICTIONS
from hybridcc.wording import count

_MOST_RECALLS = 30


def _open(job: Job, path: Path, threads: int | None) -> Any:
    threads = Workers(job.mpi, threads).threads
    with job.comm.together():
        return load_predictor(path, threads)


def predict(
    job: Job,
    model_path: Path,
    path: Path,
    output: Path | None,
    probabilities: bool,
    explain: bool,
    keep: list[str],
    verbatim: bool,
    threads: int | None,
) -> None:
    with job.comm.together():
        if output:
            check_not_a_part(output, path)
    job.check_outputs([(output, PREDICTIONS)], [model_path, path])
    model = _open(job, model_path, threads)
    pieces = tables.predict(model, path, probabilities, keep, job.mpi, explain)
    texts = (as_csv(piece, not number, verbatim).encode() for number, piece in enumerate(pieces))
    if output is None or not job.speaks:
        sys.stdout.buffer.writelines(texts)
        return
    first = list(islice(texts, 1))  # `replacing` would blame the output for an unreadable table.
    with replacing(output) as stream:
        stream.writelines(chain(first, texts))


def score(
    job: Job, model_path: Path, path: Path, targets: list[str], as_json: bool, threads: int | None
) -> None:
    figures = tables.score(_open(job, model_path, threads), path, targets, job.mpi)
    job.result(json.dumps(figures) if as_json else "\n".join(metric_lines(figures)))


def export(job: Job, model_path: Path, output: Path) -> None:
    job.check_outputs([(output, ONNX)], [model_path])
    model = _open(job, model_path, 1)
    with job.comm.together():
        if job.speaks:
            model.to_onnx(output)
    job.result(f"{output}: an ONNX model of {count(len(model.encoder_.schema.used), 'column')}")


def metric_lines(figures: dict[str, Any]) -> list[str]:
    """Of very many classes, only those with the lowest recall are shown."""
    lines = [f"{name} {value:.4f}" for name, value in figures.items() if isinstance(value, float)]
    recall = {label: v for label, v in figures.get("recall", {}).items() if v is not None}
    shown = set(sorted(recall, key=recall.__getitem__)[:_MOST_RECALLS])
    lines += [f"recall {value:.4f} {label}" for label, value in recall.items() if label in shown]
    if hidden := len(recall) - len(shown):
        lines.append(f"and {hidden:,} more, whose recall is no lower")
    return lines
