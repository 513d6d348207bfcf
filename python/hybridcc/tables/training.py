"""Reads a table to train on, and fits an estimator to it."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding.columns import Schema, as_text
from hybridcc.encoding.parsing import MISSING
from hybridcc.estimators import CLASSIFIERS, CascadeRegressor
from hybridcc.estimators.cascade import CascadeEstimator
from hybridcc.estimators.images import ImageClassifier
from hybridcc.io.table import Table, TableError
from hybridcc.parallel import Communicator, communicator
from hybridcc.tables.audit import Audit
from hybridcc.tables.shard import Shard, check_same_files, naming
from hybridcc.tables.targets import class_codes, find_labels, holds_classes, read_numbers

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """What to learn from which table. The fields are the options of `hybridcc train`."""

    path: str | Path
    targets: Sequence[str] = ()
    task: str = "auto"  # Or "classification", or "regression".
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()
    group: str | None = None
    weight: str | None = None
    validation: str | Path | None = None


@dataclass(frozen=True)
class TrainingTable:
    """This rank's rows, as the arguments of `fit`. A null in `y` is an empty target."""

    X: pa.Table
    y: pa.Table
    classes: Array | None  # None for quantities.
    n_rows: int  # Of all shards.
    categorical: list[str]
    arguments: dict[str, Any]  # Any of sample_weight, groups, X_val and y_val.
    sources: list[Shard]
    comm: Any
    sharded: bool

    def estimator(self, model: str = "cascade", **parameters: Any) -> Any:
        """An estimator for this task and these ranks, by its name in `--model`."""
        if model != "cascade" and self.classes is None:
            raise ValueError(
                f"--model {model} only names classes, and the target is a quantity; "
                "pass --task classification, or --model cascade"
            )
        weights = parameters.get("class_weight")
        if weights is not None and self.classes is None:
            raise ValueError("class weights need classes, and the target is a quantity")
        if isinstance(weights, dict) and self.classes is not None:
            labels = {str(label): label for label in self.classes.tolist()}
            parameters["class_weight"] = {labels.get(str(k), k): w for k, w in weights.items()}
        if self.categorical and model == "cascade":
            parameters["categorical_features"] = self.categorical
        if self.sharded:
            parameters["data"] = "sharded"
        kind: Any = CascadeRegressor if self.classes is None else CLASSIFIERS[model]
        return kind(comm=self.comm, **parameters)

    def fit(self, estimator: Any) -> Any:
        """Fit and return it. An error names the file, and the row and column of a bad cell."""
        X, comm = self.X, communicator(self.comm)
        if not isinstance(estimator, CascadeEstimator):
            for name in self.categorical:
                place = X.column_names.index(name)
                X = X.set_column(place, name, as_text(name, X[name]).dictionary_encode())
        advice = "; to read the column as categories, pass --text {}"
        with naming(self.sources, comm, advice * (not isinstance(estimator, ImageClassifier))):
            estimator.fit(X, self.y, **self.arguments)
        audit = Audit(self.sources[0].table.path)
        audit.empty_rows = sum(part.skipped for part, _ in self.sources[0].parts)
        audit.gaps = _gaps(X, estimator.encoder_.schema)
        audit.report(comm if self.sharded else Communicator(), comm.rank == 0)
        return estimator


def read_training_table(request: Request, comm: Any = None, sharded: bool = False) -> TrainingTable:
    """Read all rows or, if `sharded`, this rank's share. `comm` is an mpi4py communicator."""
    if request.task not in ("auto", "classification", "regression"):
        raise ValueError(f"the task is auto, classification or regression, not {request.task!r}")
    ranks = communicator(comm)
    if sharded:
        return _read(request, ranks, comm, sharded)
    for path in map(Path, filter(None, (request.path, request.validation))):
        if ranks.size > 1 and path.is_fifo():
            check_same_files(path, ranks)
    with ranks.together():
        return _read(request, Communicator(), comm, sharded)


def _read(request: Request, shards: Communicator, comm: Any, sharded: bool) -> TrainingTable:
    as_typed = [*request.targets, *request.text, *filter(None, [request.group])]
    shard = Shard.read(Path(request.path), request.targets, as_typed, shards)
    table, targets = shard.table, _find_targets(shard.table, request)
    others = [*targets, *request.ignore, *filter(None, (request.group, request.weight))]
    skipped = set(map(table.find, others))
    names = [table.find(name) for name in table.names if name not in skipped]
    if not names:
        raise TableError(f"{table.path}: it has no column to learn from, beside the target")
    categorical = [name for name in map(table.find, request.text) if name not in skipped]

    classes, confirmed = None, request.task == "classification"
    guess = request.task == "auto" and len(targets) == 1
    with naming([shard], shards):
        if confirmed or (guess and holds_classes(shard, targets[0], shards)):
            classes = find_labels(shard, targets[0], confirmed, shards)
    X, y = table.data.select(names), _answers(shard, targets, classes, shards)

    sources, arguments = [shard], dict[str, Any]()
    if request.weight:
        arguments["sample_weight"] = _weights(shard, table.find(request.weight), shards)
    if request.group:
        arguments["groups"] = shard.cells(request.group)
    if request.validation:
        words = [field.name for field in X.schema if field.type == pa.string()]
        other = Shard.read(Path(request.validation), targets, [*targets, *words], shards)
        arguments["X_val"] = pa.table(
            {n: other.cells(n) if n in categorical else other.settled(n) for n in names}
        )
        arguments["y_val"] = _answers(other, targets, classes, shards)
        sources.append(other)
    pa.default_memory_pool().release_unused()
    rows = shards.allreduce(len(X))
    return TrainingTable(X, y, classes, rows, categorical, arguments, sources, comm, sharded)


def _find_targets(table: Table, request: Request) -> list[str]:
    targets = list(request.targets)
    if table.is_npz and (not targets or (targets == ["y"] and "y" not in table.names)):
        targets = [name for name in table.names if re.fullmatch(r"y\d*", name)] or targets
    if not targets:
        raise TableError(f"{table.path}: say which column to predict, with --target COLUMN")
    targets = list(dict.fromkeys(map(table.find, targets)))
    if request.task == "classification" and len(targets) > 1:
        raise ValueError("classification takes one --target")
    return targets


def _answers(
    shard: Shard, targets: list[str], classes: Array | None, shards: Communicator
) -> pa.Table:
    if classes is None:
        return pa.table({name: read_numbers(shard, name, shards) for name in targets})
    codes, strange = class_codes(shard, targets[0], classes)
    if strange := sorted(set[str]().union(*shards.allgather(strange[:5]))):
        shown = ", ".join(strange[:5])
        log.warning("%s: left out the rows of %s, which training lacks", shard.table.path, shown)
    return pa.table({targets[0]: pa.array(classes).take(pa.array(codes, mask=codes < 0))})


def _weights(shard: Shard, name: str, shards: Communicator) -> Doubles:
    weights = read_numbers(shard, name, shards)
    with shards.together():
        if (bad := ~(weights >= 0)).any():
            shard.refuse(bad, name, "is not a weight, which is a number from 0 up")
    return weights


def _gaps(X: pa.Table, schema: Schema) -> Counter[str]:
    """Counted from the cells, since the encoder would have to parse them all again."""
    gaps = Counter[str]()
    for name in (column.name for column in schema.used if column.kind != "category"):
        if (cells := X[name]).type == pa.string():
            empty = pc.is_in(pc.utf8_lower(as_text(name, cells)), pa.array(sorted(MISSING)))
        else:
            empty = pc.is_null(cells, nan_is_null=True)
        gaps[name] = pc.sum(empty, min_count=0).as_py()
    return gaps
