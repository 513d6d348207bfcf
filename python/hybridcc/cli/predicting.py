"""The commands predict and score. Both go through a table a piece at a time."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hybridcc.arrays import Array
from hybridcc.cli.job import Job
from hybridcc.cli.output import write_csv
from hybridcc.io.cells import TableError
from hybridcc.io.schema import Gaps
from hybridcc.io.spread import check_same_files
from hybridcc.io.table import Table
from hybridcc.io.tables import pieces
from hybridcc.io.targets import as_known_labels
from hybridcc.loading import load_estimator
from hybridcc.estimators.tabular import model_input, schema_of
from hybridcc.parallel import Workers

T = TypeVar("T")

PIECE_BYTES = 32 << 20
# Many categories or classes make a row far larger than it is in the file.
_MOST_VALUES = 1 << 23


def _open(job: Job, path: Path, threads: int | None) -> Any:
    with job.comm.together():
        model = load_estimator(path)
    return model.set_params(n_threads=Workers(job.mpi, threads).threads)


def _through(
    job: Job, model: Any, path: Path, more: Sequence[str], work: Callable[[Any, Table], T]
) -> Iterator[T]:
    """`work` of the inputs of each run of rows, in order. All ranks work; only the first yields."""
    check_same_files(path, job.comm)
    schema, gaps, rows = schema_of(model), Gaps(), 0
    stream = pieces(path, [*(f.name for f in schema.features), *more], piece_bytes=PIECE_BYTES)
    step = 1 + _MOST_VALUES // (model.n_features_in_ + len(getattr(model, "classes_", ())))
    while True:
        mine, taken = [], 0
        with job.comm.together():
            for taken, piece in enumerate(islice(stream, job.comm.size), 1):
                if taken - 1 == job.comm.rank:
                    gaps.note_empty_rows(table := piece())
                    rows += len(table.frame)
                    for start in range(0, len(table.frame), step):
                        run = replace(table, frame=table.frame.iloc[start : start + step])
                        mine.append(work(model_input(model, schema.inputs(run, gaps)), run))
        if not taken:
            break
        yield from chain.from_iterable(job.comm.gather(mine))
    if not job.comm.allreduce(rows):
        raise TableError(f"{path}: it has no rows of data")
    Gaps.report(path, job.comm.allgather(gaps))


def predict(
    job: Job, model_path: Path, path: Path, probabilities: bool, verbatim: bool, threads: int | None
) -> None:
    model = _open(job, model_path, threads)
    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"{model_path}: a {type(model).__name__} gives no probabilities")
    targets = schema_of(model).targets
    header = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
    header += ["status"] * hasattr(model, "rejects")
    if probabilities:
        header += [f"probability_{label}" for label in model.classes_]

    def work(inputs: Any, _: Table) -> list[Array]:
        if probabilities:
            shares = model.predict_proba(inputs)
            columns = [model.classes_[shares.argmax(axis=1)], *shares.round(6).T]
        else:
            columns = list(model.predict(inputs).reshape(len(inputs), -1).T)
        if hasattr(model, "rejects"):
            columns.insert(1, np.where(model.rejects(inputs), "unknown", "match"))
        return columns

    for number, columns in enumerate(_through(job, model, path, [], work)):
        rows = zip(*(column.tolist() for column in columns), strict=True)
        write_csv(None if number else header, rows, verbatim)


def score(
    job: Job, model_path: Path, path: Path, targets: list[str], as_json: bool, threads: int | None
) -> None:
    model = _open(job, model_path, threads)
    schema = schema_of(model)
    schema = replace(schema, targets=targets or schema.targets)
    pairs = _through(
        job, model, path, schema.targets, lambda x, table: (schema.answers(table), model.predict(x))
    )
    if not job.speaks:
        deque(pairs, 0)
        return
    if schema.classes:
        name, value = "accuracy", _accuracy(job, path, model.classes_, pairs)
    else:
        name, value = "r2", _r2(path, pairs)
    job.result(json.dumps({name: value}) if as_json else f"{name} {value:.4f}")


def _accuracy(job: Job, path: Path, classes: Array, pairs: Iterator[tuple[Array, Array]]) -> float:
    right, rows, strange = 0, 0, list[str]()
    for answers, predictions in pairs:
        labels = as_known_labels(answers, classes)
        right, rows = right + int(np.sum(labels == predictions.astype(str))), rows + len(labels)
        strange = sorted({*strange, *np.setdiff1d(labels, classes.astype(str))})[:5]
    if strange:
        job.note(f"warning: {path}: the model has no class {', '.join(strange)}")
    return right / rows


def _r2(path: Path, pairs: Iterator[tuple[Array, Array]]) -> float:
    """The mean over the targets. A constant one scores 1 if it is met exactly, and otherwise 0."""
    rows, origin, sums = 0, None, np.zeros((3, 1))
    for answers, predictions in pairs:
        origin = answers[0] if origin is None else origin  # Cancels a large offset.
        misses = answers - predictions.reshape(answers.shape)
        sums = sums + np.sum([answers - origin, (answers - origin) ** 2, misses**2], axis=1)
        rows += len(answers)
    if rows < 2:
        raise ValueError(f"{path}: R² needs at least two rows")
    spread = sums[1] - sums[0] ** 2 / rows
    return float(1 - np.divide(sums[2], spread, out=1.0 * (sums[2] > 0), where=spread > 0).mean())
