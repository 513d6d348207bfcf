"""The command train."""

import ast
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hybridcc.cli.job import Job
from hybridcc.estimators import CLASSIFIERS, CascadeRegressor
from hybridcc.estimators.images import ImageClassifier
from hybridcc.io.archive import write_archive
from hybridcc.io.outputs import CHECKPOINT, MODEL
from hybridcc.io.tables import check_not_a_part, table_files
from hybridcc.parallel import Workers
from hybridcc.tables import Request, read_training_table
from hybridcc.tables.shard import copies_fit
from hybridcc.wording import count

_NOT_SETTINGS = {"categorical_features", "checkpoint", "comm", "verbose", "warm_start"}
REGRESSION_PARAMETERS = {"loss", "quantile"}
_READ_AS = {"category": "categories", "date": "dates", "time": "times of day"}


def parameters(model: str, settings: Sequence[str] | None, **options: Any) -> dict[str, Any]:
    """Those of `--set`, and the `options` that are not None."""
    kind = CLASSIFIERS[model]
    chosen = {name: value for name, value in options.items() if value is not None}
    for name in chosen.keys() - kind().get_params():
        option = name.replace("data", "sharded").replace("_", "-")
        raise ValueError(f"--{option} is only for --model cascade")
    known = sorted(
        kind().get_params().keys() - _NOT_SETTINGS
        | (REGRESSION_PARAMETERS if model == "cascade" else set())
    )
    for setting in settings or []:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals or (key := key.lower().replace("-", "_")) not in known:
            raise ValueError(f"--set {setting}: expected KEY=VALUE, with one of {', '.join(known)}")
        chosen[key] = _value(text)
    if chosen.keys() & REGRESSION_PARAMETERS:
        if "class_weight" in chosen:
            raise ValueError("class weights need classes, and a loss is for a quantity")
        CascadeRegressor(**chosen).check_parameters()
    else:
        kind(**chosen).check_parameters()
    return chosen


def _value(text: str) -> Any:
    """A word, a number, numbers as in 256,256 or (256,) or 28x28, or a dict as in {"Yes": 5}."""
    with suppress(ValueError, TypeError, SyntaxError, RecursionError):
        if text.startswith("{"):
            return ast.literal_eval(text)
        value = ast.literal_eval(re.sub(r"(?<=\d) *[xX×] *(?=\d)", ",", text).capitalize())
        return int(value) if isinstance(value, float) and value.is_integer() else value
    return text.lower()


def train(job: Job, request: Request, output: Path, name: str, parameters: dict[str, Any]) -> None:
    if name != "cascade" and (request.validation or request.group):
        raise ValueError("--validation and --group are only for --model cascade")
    if parameters.keys() & REGRESSION_PARAMETERS:
        if request.task == "classification":
            raise ValueError("a loss is for a quantity, and --task asks for classes")
        request = request._replace(task="regression")
    output, checkpoint = job.comm.broadcast((output, parameters.get("checkpoint")))
    inputs = [Path(path) for path in (request.path, request.validation) if path]
    with job.comm.together():
        for source in inputs:
            table_files(source)
            for path in filter(None, (output, checkpoint)):
                check_not_a_part(path, source)
    job.check_outputs([(output, MODEL), (checkpoint, CHECKPOINT)], inputs)
    workers = Workers(job.mpi, device=parameters.get("device", "cpu"))  # Refuses a missing GPU.
    if name == "cascade" and "data" not in parameters and not copies_fit(inputs[0], workers):
        job.note("a copy of the table for each rank would not fit in memory, so it is sharded")
        parameters = parameters | {"data": "sharded"}
    with job.working(f"reading {request.path}"):
        table = read_training_table(request, job.mpi, parameters.get("data") == "sharded")
    classes = table.classes
    job.note(
        f"{count(table.n_rows, 'row')}, {count(table.X.num_columns, 'column')}; "
        + ("regression" if classes is None else f"classification, {len(classes):,} classes")
        + " (guessed from the target; --task overrides)" * (request.task == "auto")
    )
    with job.comm.together():
        model = table.estimator(name, **parameters)
        if job.speaks and job.force and checkpoint and not CHECKPOINT.recognises(checkpoint):
            checkpoint.resolve().unlink(missing_ok=True)  # The fit would try to resume from it.
    start = time.perf_counter()
    with job.working(f"training on {count(job.comm.size, 'rank')}"):
        table.fit(model)
    size, seconds = next(iter(model.summary().values())), time.perf_counter() - start
    for kind, plural in _READ_AS.items():
        if names := [c.name for c in model.encoder_.schema.columns if c.kind == kind]:
            job.note(f"read as {plural}: {', '.join(names)}")
    if isinstance(model, ImageClassifier):
        job.note("each row was read as an image of {} × {} × {}".format(*model.image_shape_))
    with job.comm.together():
        if job.speaks:
            write_archive(output, model.to_contents(), force=job.force)
    job.result(f"{output}: {size}, trained in {seconds:.2f} s")
