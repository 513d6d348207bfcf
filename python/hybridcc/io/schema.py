"""How a table's columns become a model's inputs and targets. It is saved with the model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.io.cells import Column
from hybridcc.io.table import Table
from hybridcc.io.targets import loosely, read_labels, read_values

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Feature:
    """A column of numbers with the `median` that fills its gaps, or of text with `categories`."""

    name: str
    median: float | None = None
    categories: list[str] | None = None

    @property
    def input_names(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]

    def encode(self, column: Column, out: Array, learning: bool) -> int:
        """Fill this feature's inputs. Returns how many cells were empty, or of a new category."""
        if self.categories is None:
            values = column.numbers(
                learning * f"; if this column holds categories, pass --text {column.name}"
            )
            empty = np.isnan(values)
            if self.median is None and empty.any():
                column.refuse(empty, "it is empty, and a model fitted in Python has no median")
            out[:, 0] = np.where(empty, self.median or 0.0, values)
            return int(empty.sum())
        words, codes = column.words()
        places = {category: place for place, category in enumerate(self.categories)}
        hot = np.array([places.get(category_of(word), -1) for word in words])[codes]
        out[hot >= 0, hot[hot >= 0]] = 1
        return int((hot < 0).sum())


def category_of(word: str) -> str:
    # "Red" and "red" are one colour, but the single letters "a" and "A" are often two codes.
    return loosely(word) if len(word) > 1 else word


@dataclass(frozen=True)
class Schema:
    features: list[Feature]
    targets: list[str]
    classes: bool

    @property
    def input_names(self) -> list[str]:
        return [name for feature in self.features for name in feature.input_names]

    def inputs(self, table: Table, gaps: "Gaps", learning: bool = False) -> Array:
        """The model's inputs, from columns matched by name. Other columns are ignored."""
        columns = [table.column(feature.name) for feature in self.features]
        inputs = np.zeros((len(table.frame), len(self.input_names)), order="F")
        start = 0
        for feature, column in zip(self.features, columns, strict=True):
            end = start + len(feature.input_names)
            count = feature.encode(column, inputs[:, start:end], learning)
            (gaps.filled if feature.categories is None else gaps.unseen)[column.name] += count
            start = end
        return inputs

    def answers(self, table: Table) -> Array:
        """The targets: labels as typed, or numbers with one column for each target."""
        columns = [table.column(name) for name in self.targets]
        if self.classes:
            return read_labels(columns[0])
        return np.column_stack([read_values(column) for column in columns])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Schema":
        features = [Feature(**feature) for feature in saved["features"]]
        return cls(features, saved["targets"], saved["classes"])


@dataclass
class Gaps:
    """Empty rows, and for each column the cells that gave no input of their own."""

    filled: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    first_skipped: tuple[Path, int] | None = None

    def note_empty_rows(self, table: Table) -> None:
        self.skipped += len(table.skipped)
        if table.skipped and self.first_skipped is None:
            self.first_skipped = table.path, table.rows_before() + table.skipped[0]

    @staticmethod
    def report(path: Path, everyone: Sequence["Gaps"]) -> None:
        if skipped := sum(gaps.skipped for gaps in everyone):
            file, row = min(gaps.first_skipped for gaps in everyone if gaps.first_skipped)
            log.warning("%s: skipped empty rows (%d, from row %d on)", file, skipped, row)
        if filled := sum((gaps.filled for gaps in everyone), Counter[str]()):
            log.warning(
                "%s: filled %s with the training median", path, _tally(filled, "empty cell")
            )
        if unseen := sum((gaps.unseen for gaps in everyone), Counter[str]()):
            log.warning(
                "%s: ignored %s, whose text was not seen in training", path, _tally(unseen, "cell")
            )


def _tally(counts: dict[str, int], thing: str) -> str:
    total = sum(counts.values())
    parts = [f"{name}: {count}" for name, count in counts.items()]
    return f"{total} {thing}{'s' * (total > 1)} ({', '.join(parts[:5])}{', …' * (len(parts) > 5)})"
