"""Joins estimators to table files."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from hybridcc.arrays import Array
from hybridcc.io.cells import TableError
from hybridcc.io.schema import Feature, Schema
from hybridcc.io.tables import read_table
from hybridcc.io.targets import holds_classes, loosely

MOST_CLASSES = 20_000


def read_training_table(
    path: Path, targets: Sequence[str], task: str, text: Sequence[str], ignore: Sequence[str]
) -> tuple[Schema, Array, Array]:
    """The schema, inputs and answers. `task` is auto, classification or regression."""
    table = read_table(path, targets)
    if not targets or (list(targets) == ["y"] and "y" not in table.names):
        # The array y of an NPZ file needs no naming.
        targets = [
            name for name in table.names if re.fullmatch(r"y\d*", name)
        ] * table.is_npz or targets
    if not targets:
        raise TableError(f"{path}: say which column to predict, with --target COLUMN")
    targets = list(dict.fromkeys(map(table.find, targets)))
    if task == "classification" and len(targets) > 1:
        raise ValueError("classification takes one --target")
    classes = task == "classification"
    if task == "auto" and len(targets) == 1:
        classes = holds_classes(table.column(targets[0]))
    schema = Schema.learn(table, targets, classes, text, ignore)
    answers = schema.answers(table)
    if classes:
        labels = set(answers.tolist())
        column = f"{path}: column {schema.targets[0]!r}"
        if len(labels) == 1:
            raise TableError(f"{column} has only one class, {labels.pop()!r}; two are needed")
        spellings = Counter(loosely(label) for label in map(str, labels) if len(label) > 1)
        alike = sorted(str(label) for label in labels if spellings[loosely(str(label))] > 1)
        if alike and task == "auto":
            raise TableError(
                f"{column} spells one class in several ways ({', '.join(alike[:6])}); "
                "if they are different classes, pass --task classification"
            )
        if len(labels) > MOST_CLASSES:
            raise TableError(f"{column} has {len(labels)} classes, and the limit is {MOST_CLASSES}")
    return schema, schema.inputs(table), answers


def schema_of(model: Any) -> Schema:
    """A model's own schema. One that was fitted in Python reads plain numbers, and target y."""
    if hasattr(model, "table_schema_"):
        return model.table_schema_
    names = getattr(model, "feature_names_in_", [f"x{i}" for i in range(model.n_features_in_)])
    outputs = 1 if is_classifier(model) else model.network_.output.units
    targets = ["y"] if outputs == 1 else [f"y{i}" for i in range(outputs)]
    return Schema([Feature(name) for name in names], targets, is_classifier(model))


def model_input(model: Any, inputs: Array) -> Any:
    """The inputs with the column names that the model was fitted with, if it had any."""
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(inputs, columns=model.feature_names_in_, copy=False)
    return inputs
