"""The command train."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hybridcc.arrays import Array
from hybridcc.cli.job import Job
from hybridcc.cli.output import count
from hybridcc.io.schema import Schema
from hybridcc.io.tables import table_files
from hybridcc.io.training import Request, read_training_table
from hybridcc.models import CascadeClassifier, CascadeRegressor
from hybridcc.parallel import Communicator


def parameters(
    settings: Sequence[str] | None, seed: int, sharded: bool, **more: Any
) -> dict[str, Any]:
    known = sorted(
        set(CascadeClassifier().get_params()) - {"checkpoint", "comm", "verbose", "warm_start"}
    )
    chosen = {"random_state": seed, "data": "sharded" if sharded else "replicated", **more}
    for setting in settings or []:
        key, equals, text = (part.strip().lower() for part in setting.partition("="))
        if not equals or key.replace("-", "_") not in known:
            raise ValueError(f"--set {setting}: expected KEY=VALUE, with one of {', '.join(known)}")
        value: Any = None if text == "none" else text
        with suppress(json.JSONDecodeError):
            value = json.loads(text)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        chosen[key.replace("-", "_")] = value
    CascadeClassifier(**chosen)._validate_params()
    return chosen


def read(job: Job, request: Request, parameters: dict[str, Any]) -> tuple[Schema, Array, Array]:
    """All rows, or with sharded data this rank's."""
    sharded = parameters.get("data") == "sharded"
    shards, replicas = (job.comm, Communicator()) if sharded else (Communicator(), job.comm)
    with replicas.together(), job.working(f"reading {request.path}"):
        schema, inputs, answers = read_training_table(request, shards)
    goal = "regression"
    if schema.classes:
        labels = set[Any]().union(*shards.allgather(set(answers.tolist())))
        goal = f"classification, {len(labels):,} classes"
    job.note(
        f"{count(shards.total(len(inputs)), 'row')}, {count(inputs.shape[1], 'input')}; {goal}"
        + " (guessed from the target; --task overrides)" * (request.task == "auto")
    )
    if words := [feature.name for feature in schema.features if feature.categories is not None]:
        job.note(f"read as categories: {', '.join(words)}")
    return schema, inputs, answers


def new_model(job: Job, schema: Schema, parameters: dict[str, Any]) -> Any:
    return (CascadeClassifier if schema.classes else CascadeRegressor)(comm=job.mpi, **parameters)


def train(job: Job, request: Request, output: Path, parameters: dict[str, Any]) -> None:
    output, parameters["checkpoint"] = job.comm.from_first((output, parameters["checkpoint"]))
    for path in filter(None, (output, parameters["checkpoint"])):
        with job.comm.together():
            sources = table_files(request.path)
            if path.resolve().parent == request.path.resolve():
                raise ValueError(
                    f"{path}: it would be taken for a part of the table; put it elsewhere"
                )
        job.check_output(path, *sources)
    if parameters["checkpoint"] and parameters["checkpoint"].resolve() == output.resolve():
        raise ValueError(f"{output}: the model and the checkpoint need different files")
    schema, inputs, answers = read(job, request, parameters)
    with job.working(f"training on {count(job.comm.size, 'rank')}"):
        model = new_model(job, schema, parameters).fit_table(schema, inputs, answers)
    with job.comm.together():
        if job.speaks:
            model.save(output)
    seconds = model.history_[-1]["seconds"]
    job.result(f"{output}: {count(model.n_units_, 'hidden unit')}, grown in {seconds:.2f} s")
