"""How a table's columns become a model's inputs and targets. It is saved with the model."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.io.cells import Column, TableError
from hybridcc.io.tables import Table
from hybridcc.io.targets import loosely, read_labels, read_values

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000


@dataclass(frozen=True)
class Feature:
    """A column of numbers with the `median` that fills its gaps, or of text with `categories`."""

    name: str
    median: float | None = None
    categories: list[str] | None = None

    @classmethod
    def learn(cls, column: Column, as_text: bool) -> "Feature":
        if column.is_numeric() and not as_text:
            values = column.numbers(f"; if this column holds categories, pass --text {column.name}")
            known = values[~np.isnan(values)]
            return cls(column.name, float(np.median(known)) if len(known) else 0.0)
        categories = sorted({_category(word) for word in column.words()[0]})
        if len(categories) > MOST_CATEGORIES:
            raise TableError(
                f"{column.path}: column {column.name!r} has {len(categories)} different texts, and "
                f"the limit is {MOST_CATEGORIES}; leave it out with --ignore {column.name}"
            )
        if len(categories) > max(20, len(column.cells) / 2):
            log.warning(
                "%s: column %r is text that hardly repeats, so it teaches nothing; "
                "make it plain numbers, or leave it out with --ignore",
                column.path,
                column.name,
            )
        return cls(column.name, categories=categories)

    @property
    def input_names(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}={category}" for category in self.categories]

    def encode(self, column: Column, out: Array) -> int:
        """Fill this feature's inputs. Returns how many cells were empty, or of a new category."""
        if self.categories is None:
            values = column.numbers()
            empty = np.isnan(values)
            if self.median is None and empty.any():
                column.refuse(empty, "it is empty, and a model fitted in Python has no median")
            out[:, 0] = np.where(empty, self.median or 0.0, values)
            return int(empty.sum())
        words, codes = column.words()
        places = {category: place for place, category in enumerate(self.categories)}
        hot = np.array([places.get(_category(word), -1) for word in words])[codes]
        out[hot >= 0, hot[hot >= 0]] = 1
        return int((hot < 0).sum())


def _category(word: str) -> str:
    # "Red" and "red" are one colour, but the single letters "a" and "A" are often two codes.
    return loosely(word) if len(word) > 1 else word


@dataclass(frozen=True)
class Schema:
    features: list[Feature]
    targets: list[str]
    classes: bool

    @classmethod
    def learn(
        cls,
        table: Table,
        targets: Sequence[str],
        classes: bool,
        text: Collection[str] = (),
        ignore: Collection[str] = (),
    ) -> "Schema":
        as_text = {table.find(name) for name in text}
        skipped = {table.find(name) for name in (*targets, *ignore)}
        features = [
            Feature.learn(table.column(name), name in as_text)
            for name in table.names
            if name not in skipped
        ]
        if not features:
            raise TableError(f"{table.path}: it has no column to learn from, beside the target")
        return cls(features, [table.find(name) for name in targets], classes)

    @property
    def input_names(self) -> list[str]:
        return [name for feature in self.features for name in feature.input_names]

    def inputs(self, table: Table) -> Array:
        """The model's inputs, from columns matched by name. Other columns are ignored."""
        columns = [table.find(feature.name) for feature in self.features]
        inputs = np.zeros((len(table.frame), len(self.input_names)), order="F")
        filled, unseen, start = dict[str, int](), dict[str, int](), 0
        for feature, name in zip(self.features, columns, strict=True):
            end = start + len(feature.input_names)
            if count := feature.encode(table.column(name), inputs[:, start:end]):
                (filled if feature.categories is None else unseen)[name] = count
            start = end
        if filled:
            log.warning(
                "%s: filled %s with the training median", table.path, _tally(filled, "empty cell")
            )
        if unseen:
            log.warning(
                "%s: ignored %s, whose text was not seen in training",
                table.path,
                _tally(unseen, "cell"),
            )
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


def _tally(counts: dict[str, int], thing: str) -> str:
    total = sum(counts.values())
    parts = [f"{name}: {count}" for name, count in counts.items()]
    return f"{total} {thing}{'s' * (total > 1)} ({', '.join(parts[:5])}{', …' * (len(parts) > 5)})"
