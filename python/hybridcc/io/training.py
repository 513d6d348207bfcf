"""Reads a table to train on, and learns its schema from the rows of all ranks."""

import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array
from hybridcc.io.cells import TableError
from hybridcc.io.schema import Feature, Gaps, Schema, category_of
from hybridcc.io.spread import Ranks, SpreadTable
from hybridcc.io.table import Table
from hybridcc.io.targets import MOST_CLASSES, are_integers, count_labels, holds_classes, loosely

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000


class Request(NamedTuple):
    """What to learn from which table. `task` is auto, classification or regression."""

    path: Path
    targets: Sequence[str]
    task: str = "auto"
    text: Sequence[str] = ()
    ignore: Sequence[str] = ()


def read_training_table(request: Request, shards: Ranks) -> tuple[Schema, Array, Array]:
    """The schema, and this shard's inputs and answers. A collective call."""
    table = SpreadTable(request.path, request.targets, shards)
    targets = _find_targets(table.head, request)
    classes = request.task == "classification"
    if request.task == "auto" and len(targets) == 1:
        classes = holds_classes(table, targets[0])
    schema = Schema(_learn_features(table, request, targets), targets, classes)

    nothing = np.empty(0, object) if classes else np.empty((0, len(targets)))
    answers = np.concatenate([nothing, *table.each(schema.answers)])
    if classes and are_integers(_checked_labels(table, targets[0], request.task)):
        answers = answers.astype(np.int64)

    gaps = Gaps()
    table.each(gaps.note_empty_rows)
    parts = table.each(lambda piece: schema.inputs(piece, gaps, learning=True))
    width = len(schema.input_names)
    inputs = parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, width)), *parts])
    del parts
    Gaps.report(request.path, shards.allgather(gaps))
    return _with_medians(schema, table, inputs), inputs, answers


def _find_targets(head: Table, request: Request) -> list[str]:
    targets = list(request.targets)
    if head.is_npz and (not targets or (targets == ["y"] and "y" not in head.names)):
        targets = [name for name in head.names if re.fullmatch(r"y\d*", name)] or targets
    if not targets:
        raise TableError(f"{request.path}: say which column to predict, with --target COLUMN")
    targets = list(dict.fromkeys(map(head.find, targets)))
    if request.task == "classification" and len(targets) > 1:
        raise ValueError("classification takes one --target")
    return targets


def _learn_features(table: SpreadTable, request: Request, targets: list[str]) -> list[Feature]:
    """A column is numeric if at least half its filled cells are. Its median is not yet known."""
    as_text = {table.head.find(name) for name in request.text}
    skipped = {table.head.find(name) for name in (*targets, *request.ignore)}
    names = [name for name in table.head.names if name not in skipped]
    if not names:
        raise TableError(f"{table.path}: it has no column to learn from, beside the target")
    leads = table.collect(lambda piece: [piece.column(name).lead_of_numbers() for name in names])
    return [
        Feature(name, math.nan)
        if lead >= 0 and name not in as_text
        else Feature(name, categories=_categories(table, name))
        for name, lead in zip(names, np.sum(leads, axis=0), strict=True)
    ]


def _categories(table: SpreadTable, name: str) -> list[str]:
    def find(piece: Table) -> list[str]:
        return list({category_of(word) for word in piece.column(name).words()[0]})[
            : MOST_CATEGORIES + 1
        ]

    categories = sorted(set[str]().union(*table.collect(find)))
    if len(categories) > MOST_CATEGORIES:
        raise TableError(
            f"{table.path}: column {name!r} has more different texts than the limit of "
            f"{MOST_CATEGORIES}; leave it out with --ignore {name}"
        )
    if len(categories) > max(20, table.rows / 2):
        log.warning(
            "%s: column %r is text that hardly repeats, so it teaches nothing; "
            "make it plain numbers, or leave it out with --ignore",
            table.path,
            name,
        )
    return categories


def _checked_labels(table: SpreadTable, name: str, task: str) -> list[str]:
    labels, column = list(count_labels(table, name)), f"{table.path}: column {name!r}"
    if len(labels) == 1:
        raise TableError(f"{column} has only one class, {labels[0]!r}; two are needed")
    if len(labels) > MOST_CLASSES:
        raise TableError(f"{column} has more classes than the limit of {MOST_CLASSES}")
    spellings = Counter(loosely(label) for label in labels if len(label) > 1)
    alike = sorted(label for label in labels if spellings[loosely(label)] > 1)
    if alike and task == "auto":
        raise TableError(
            f"{column} spells one class in several ways ({', '.join(alike[:6])}); "
            "if they are different classes, pass --task classification"
        )
    return labels


def _with_medians(schema: Schema, table: SpreadTable, inputs: Array) -> Schema:
    """The schema with its medians, which also fill the gaps in `inputs`."""
    features = list(schema.features)
    starts = np.cumsum([0, *(len(feature.input_names) for feature in features)])
    numeric = [i for i, feature in enumerate(features) if feature.categories is None]
    for first in range(0, len(numeric), 16):  # Finding them takes a sorted copy.
        some = numeric[first : first + 16]
        for i, median in zip(some, table.medians(inputs[:, starts[some]]).tolist(), strict=True):
            features[i] = replace(features[i], median=median)
            np.nan_to_num(inputs[:, starts[i]], copy=False, nan=median)
    return replace(schema, features=features)
