"""The commands train, predict and score."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from hybridcc.arrays import Array
from hybridcc.cli.job import Job
from hybridcc.cli.output import count, write_csv
from hybridcc.io.tables import read_table
from hybridcc.io.targets import as_known_labels
from hybridcc.loading import load_estimator
from hybridcc.models import CascadeClassifier, CascadeRegressor
from hybridcc.models.tabular import model_input, read_training_table, schema_of


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    known = sorted(set(CascadeClassifier().get_params()) - {"comm", "verbose", "warm_start"})
    parameters = {}
    for setting in settings:
        key, equals, text = (part.strip().lower() for part in setting.partition("="))
        if not equals or key.replace("-", "_") not in known:
            raise ValueError(f"--set {setting}: expected KEY=VALUE, with one of {', '.join(known)}")
        value: Any = None if text == "none" else text
        with suppress(json.JSONDecodeError):
            value = json.loads(text)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        parameters[key.replace("-", "_")] = value
    CascadeClassifier(**parameters)._validate_params()
    return parameters


def train(
    job: Job,
    path: Path,
    output: Path,
    targets: Sequence[str],
    task: str,
    text: Sequence[str],
    ignore: Sequence[str],
    parameters: dict[str, Any],
) -> None:
    job.check_output(output, path)
    with job.comm.together(), job.working(f"reading {path}"):
        schema, inputs, answers = read_training_table(path, targets, task, text, ignore)
    goal = f"classification, {len(set(answers)):,} classes" if schema.classes else "regression"
    job.note(
        f"{count(len(inputs), 'row')}, {count(inputs.shape[1], 'input')}; {goal}"
        + " (guessed from the target; --task overrides)" * (task == "auto")
    )
    if words := [feature.name for feature in schema.features if feature.categories is not None]:
        job.note(f"read as categories: {', '.join(words)}")
    model = (CascadeClassifier if schema.classes else CascadeRegressor)(comm=job.mpi, **parameters)
    with job.working(f"training on {count(job.comm.size, 'rank')}"):
        model.fit(inputs, answers)
    model.table_schema_ = schema
    with job.comm.together():
        if job.speaks:
            model.save(output)
    seconds = model.history_[-1]["seconds"]
    job.result(f"{output}: {count(model.n_units_, 'hidden unit')}, grown in {seconds:.2f} s")


def predict(
    job: Job, model_path: Path, path: Path, probabilities: bool, verbatim: bool, threads: int | None
) -> None:
    with job.comm.together():
        model = load_estimator(model_path).set_params(n_threads=threads)
        if probabilities and not is_classifier(model):
            raise ValueError(f"{model_path}: it predicts numbers, which have no probabilities")
        schema = schema_of(model)
        inputs = schema.inputs(read_table(path, [feature.name for feature in schema.features]))
    predictions = _on_all_ranks(job, model, "predict", inputs).reshape(len(inputs), -1)
    header = (
        ["prediction"]
        if len(schema.targets) == 1
        else [f"prediction_{name}" for name in schema.targets]
    )
    rows = predictions.tolist()
    if probabilities:
        header += [f"probability_{label}" for label in model.classes_]
        shares = _on_all_ranks(job, model, "predict_proba", inputs).round(6).tolist()
        rows = [row + share for row, share in zip(rows, shares, strict=True)]
    if job.speaks:
        write_csv(header, rows, verbatim)


def score(
    job: Job, model_path: Path, path: Path, targets: list[str], as_json: bool, threads: int | None
) -> None:
    with job.comm.together():
        model = load_estimator(model_path).set_params(n_threads=threads)
        schema = schema_of(model)
        schema = replace(schema, targets=targets or schema.targets)
        table = read_table(path, [feature.name for feature in schema.features] + schema.targets)
        answers, inputs = schema.answers(table), schema.inputs(table)
        if not schema.classes and len(answers) < 2:
            raise ValueError(f"{path}: R² needs at least two rows")
    predictions = _on_all_ranks(job, model, "predict", inputs)
    if schema.classes:
        answers = as_known_labels(answers, model.classes_)
        name, value = "accuracy", float(np.mean(answers == predictions.astype(str)))
        if len(strange := np.setdiff1d(answers, model.classes_.astype(str))):
            job.note(f"warning: {path}: the model has no class {', '.join(strange[:5])}")
    else:
        name, value = "r2", float(r2_score(answers, predictions))
    job.result(json.dumps({name: value}) if as_json else f"{name} {value:.4f}")


def _on_all_ranks(job: Job, model: Any, method: str, inputs: Array) -> Array:
    mine = inputs[job.comm.split(len(inputs))[job.comm.rank]]
    with job.comm.together():
        part = [getattr(model, method)(model_input(model, mine))] if len(mine) else []
    return np.concatenate([piece for parts in job.comm.allgather(part) for piece in parts])
