"""A training table as numbers, with its targets, and its rows in canonical order."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from hybridcc.arrays import UNBOUNDED, Array, Doubles, digest
from hybridcc.encoding import categorical
from hybridcc.encoding.columnar import Columnar
from hybridcc.encoding.columns import Schema, as_text
from hybridcc.encoding.frames import Frame, as_column
from hybridcc.encoding.inference import infer_schema
from hybridcc.encoding.rows import (
    Sample,
    distinct_rows,
    occurrences,
    part_common_rows,
    repeats_by_nature,
    row_keys,
)
from hybridcc.encoding.targets import Targets, find_classes, label_codes
from hybridcc.parallel import Communicator, Workers
from hybridcc.wording import count

log = logging.getLogger(__name__)


class Labelled(NamedTuple):
    """What the caller passed, checked. `y` has labels, or a column of floats for each target."""

    X: Frame
    y: Array  # Only for the rows that are `answered`.
    answered: Array
    weights: Doubles
    groups: Any = None
    target_names: tuple[str, ...] = ()


class HeldOut(NamedTuple):
    """The caller's validation rows."""

    slots: Array
    answers: Array
    weights: Doubles


@dataclass(frozen=True, eq=False)
class Examples:
    schema: Schema
    targets: Targets
    table: Array | Columnar  # The schema's slots.
    answers: Array  # Codes of classes, or scaled numbers.
    keys: Array
    sample: Sample  # The rows that count.
    grouped: bool
    fingerprint: str  # Of this rank's rows, as they were given.

    @classmethod
    def read(
        cls,
        workers: Workers,
        given: Labelled,
        categorical_features: Sequence[Any] | None = None,
        known: tuple[Schema, Targets] | None = None,
        loss: str = "squared_error",
    ) -> "Examples":
        """A warm start passes the schema and targets that are `known`. A collective call."""
        shards, weights = workers.shards, given.weights * given.answered
        mine = [np.count_nonzero(weights), np.sum(~given.answered), given.groups is not None]
        n_given, unanswered, grouped = shards.allreduce(np.array(mine, int))
        if known:
            schema = known[0]
        else:
            schema = infer_schema(workers, given.X, weights, categorical_features)
        if not shards.allreduce(len(given.y)):
            raise ValueError("the target is empty in every row")
        if not n_given:
            raise ValueError("sample_weight is zero for every row; at least one must be non-zero")
        if unanswered and workers.comm.rank == 0:
            log.warning("left out %s whose target is empty", count(unanswered, "row"))

        targets, answers = _answers(workers, given, known[1] if known else None)
        with workers.comm.together():
            table = schema.view(given.X)
            if grouped and given.groups is None and len(table):
                raise ValueError("groups were given on other ranks, but not on this one")
            groups = None if given.groups is None else _hashed(given.groups, len(table))
        keys = row_keys(workers.engine, table, answers, groups)
        fingerprint, sample = (
            digest(keys["row"], weights),
            distinct_rows(workers.engine, keys, weights),
        )
        if repeats_by_nature(shards, table, keys, sample, n_given, bool(grouped)):
            spread, keys = occurrences(shards, keys, sample, n_given, bool(grouped))
            table, answers = table[spread.rows], answers[spread.rows]
            sample = distinct_rows(workers.engine, keys, spread.weights)
        elif part_common_rows(keys, sample, weights > 0, shards.rank, bool(grouped)):
            sample = distinct_rows(workers.engine, keys, weights)
        if targets.classes is None:
            targets = targets.scaled_for(workers, loss, answers, sample)
            assert targets.scaler is not None
            answers = targets.scaler.apply(workers.engine, answers)
        return cls(schema, targets, table, answers, keys, sample, bool(grouped), fingerprint)

    def read_validation(self, workers: Workers, given: Labelled) -> HeldOut:
        """A collective call."""
        classes, scaler = self.targets.classes, self.targets.scaler
        with workers.comm.together():
            slots = self.schema.read(given.X)[given.answered]
            if classes is not None:
                answers = label_codes(classes, given.y)
                # No round could do better than another on a class that training lacks.
                slots, answers = slots[answers >= 0], answers[answers >= 0]
            else:
                assert scaler is not None
                if given.y.size != len(slots) * self.targets.n_outputs:
                    raise ValueError("y_val and y have different numbers of targets")
                answers = given.y.reshape(-1, self.targets.n_outputs)
                if self.targets.logarithmic and (answers < 0).any():
                    raise ValueError("loss='poisson' needs y_val that is not negative")
                answers = scaler.covering(-UNBOUNDED, UNBOUNDED).apply(workers.engine, answers)
        if not workers.shards.allreduce(len(slots)):
            raise ValueError("y_val has no target that a model of y could predict")
        return HeldOut(slots, answers, np.ones(len(slots)))

    @property
    def n_classes(self) -> int:
        return 0 if self.targets.classes is None else len(self.targets.classes)

    @cached_property
    def target_values(self) -> Doubles:
        """For the target statistics of categories, in the order of `sample`."""
        needed = any(map(categorical.needs_statistics, self.schema.slots))
        rows = self.sample.rows if needed else self.sample.rows[:0]
        return categorical.target_values(self.answers[rows], self.n_classes)

    def slot(self, place: int) -> Array:
        """Its values, in the order of `sample`."""
        table = self.table
        values = table[:, place] if isinstance(table, np.ndarray) else table.columns[place]
        return np.asarray(values)[self.sample.rows]

    def class_factors(self, shards: Communicator, class_weight: dict[Any, float] | str) -> Doubles:
        """Each class's, from "balanced" or from factors by label. A collective call."""
        labels, classes = self.answers[self.sample.rows], np.asarray(self.targets.classes).tolist()
        masses = shards.allreduce(np.bincount(labels, self.sample.weights, len(classes)) * 1.0)
        if isinstance(class_weight, str):
            return np.divide(masses.mean(), masses, np.ones(len(classes)), where=masses > 0)
        unknown = [label for label in class_weight if label not in classes]
        if unknown and not set(classes) <= set(class_weight):
            raise ValueError(f"class_weight has {unknown}, which are not among the classes")
        factors = np.array([class_weight.get(label, 1) for label in classes], float)
        if not (np.isfinite(factors) & (factors >= 0)).all() or not factors @ masses:
            raise ValueError("class_weight must be finite, not negative, and not all zero")
        return factors

    def by_class(self) -> list[Sample]:
        labels = self.answers[self.sample.rows]
        ends = np.cumsum(np.bincount(labels, minlength=self.n_classes))
        return [self.sample[part] for part in np.split(labels.argsort(kind="stable"), ends[:-1])]


def _answers(workers: Workers, given: Labelled, known: Targets | None) -> tuple[Targets, Array]:
    """Codes of classes or unscaled numbers, with zeros where there is no answer."""
    y, targets = given.y, known or Targets(max(workers.shards.allgather(given.target_names)))
    shapes = {shape[1:] for shape in workers.shards.allgather(y.shape) if shape[0]}
    if len(shapes) > 1:
        raise ValueError("the ranks were given different numbers of targets")
    if shape := shapes.pop():
        if known and shape != (known.n_outputs,):
            raise ValueError("warm_start cannot change the number of targets")
        y = y.reshape(len(y), *shape)
    else:
        classes = find_classes(workers.shards, y)
        if known is None:
            if len(classes) < 2:
                raise ValueError(f"y has only one class, {classes.item()!r}; two are needed")
            targets = replace(targets, classes=classes)
        assert targets.classes is not None
        if len(new := classes[label_codes(targets.classes, classes) < 0]):
            raise ValueError(f"warm_start cannot add classes, and y has {new.tolist()}")
        y = label_codes(targets.classes, y)
    answers = np.zeros((len(given.answered), *shape), y.dtype)
    answers[given.answered] = y
    return targets, answers


def _hashed(groups: Any, n_rows: int) -> Array:
    """A hash of each row's group that is the same on every rank."""
    text = as_text("groups", as_column(groups)).combine_chunks().dictionary_encode()
    if len(text) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but groups has {len(text)}")
    names = text.dictionary.to_pylist()
    hashes = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(hashes, "<u8")[np.asarray(text.indices)]
