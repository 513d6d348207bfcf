"""The command train."""

import ast
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hybridcc.arrays import Array
from hybridcc.cli.job import Job
from hybridcc.io.archive import write_archive
from hybridcc.io.outputs import CHECKPOINT, MODEL
from hybridcc.io.schema import Schema
from hybridcc.io.tables import table_files
from hybridcc.io.training import Request, read_training_table
from hybridcc.estimators import CLASSIFIERS, CascadeRegressor
from hybridcc.estimators.images import ImageClassifier
from hybridcc.parallel import Communicator, Workers
from hybridcc.wording import count


def parameters(model: str, settings: Sequence[str] | None, **options: Any) -> dict[str, Any]:
    """Those of `--set`, and the `options` that are not None."""
    kind = CLASSIFIERS[model]
    chosen = {name: value for name, value in options.items() if value is not None}
    for name in chosen.keys() - kind().get_params():
        raise ValueError(f"--{name.replace('data', 'sharded')} is only for --model cascade")
    known = sorted(kind().get_params().keys() - {"checkpoint", "comm", "verbose", "warm_start"})
    for setting in settings or []:
        key, equals, text = (part.strip().lower() for part in setting.partition("="))
        if not equals or key.replace("-", "_") not in known:
            raise ValueError(f"--set {setting}: expected KEY=VALUE, with one of {', '.join(known)}")
        chosen[key.replace("-", "_")] = _value(text)
    kind(**chosen)._validate_params()
    return chosen


def _value(text: str) -> Any:
    """A word, a number, or numbers as in 256,256 or (256,) or 28x28."""
    with suppress(ValueError, SyntaxError, RecursionError):
        value = ast.literal_eval(re.sub(r"(?<=\d) *[x×] *(?=\d)", ",", text).capitalize())
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return text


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
        f"{count(shards.allreduce(len(inputs)), 'row')}, {count(inputs.shape[1], 'input')}; {goal}"
        + " (guessed from the target; --task overrides)" * (request.task == "auto")
    )
    if words := [feature.name for feature in schema.features if feature.categories is not None]:
        job.note(f"read as categories: {', '.join(words)}")
    return schema, inputs, answers


def new_model(job: Job, schema: Schema, parameters: dict[str, Any], model: str = "cascade") -> Any:
    kind = CLASSIFIERS[model]
    if not schema.classes and model != "cascade":
        raise ValueError(
            f"--model {model} only names classes, and the target is a quantity; "
            "pass --task classification, or --model cascade"
        )
    words = [feature.name for feature in schema.features if feature.categories is not None]
    if words and issubclass(kind, ImageClassifier):
        raise ValueError(f"--model {model} reads pixels, but {words[0]!r} is text; --ignore it")
    return (kind if schema.classes else CascadeRegressor)(comm=job.mpi, **parameters)


def train(job: Job, request: Request, output: Path, name: str, parameters: dict[str, Any]) -> None:
    output, checkpoint = job.comm.broadcast((output, parameters.get("checkpoint")))
    with job.comm.together():
        table_files(request.path)
        for path in filter(None, (output, checkpoint)):
            if path.resolve().parent == request.path.resolve():
                raise ValueError(
                    f"{path}: it would be taken for a part of the table; put it elsewhere"
                )
    job.check_outputs([(output, MODEL), (checkpoint, CHECKPOINT)], [request.path])
    Workers(job.mpi, device=parameters.get("device", "cpu"))  # Refuses a missing GPU at once.
    schema, inputs, answers = read(job, request, parameters)
    with job.comm.together():
        if job.speaks and job.force and checkpoint and not CHECKPOINT.recognises(checkpoint):
            checkpoint.resolve().unlink(missing_ok=True)  # The fit would try to resume from it.
    start = time.perf_counter()
    with job.working(f"training on {count(job.comm.size, 'rank')}"):
        model = new_model(job, schema, parameters, name).fit_table(schema, inputs, answers)
    if isinstance(model, ImageClassifier):
        job.note("each row was read as an image of {} × {} × {}".format(*model.image_shape_))
    size, seconds = next(iter(model.summary().values())), time.perf_counter() - start
    with job.comm.together():
        if job.speaks:
            write_archive(output, model.to_contents(), force=job.force)
    job.result(f"{output}: {size}, trained in {seconds:.2f} s")
