"""Reads a target column, and tells classes from quantities."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.io.cells import Column
from hybridcc.io.spread import SpreadTable
from hybridcc.io.table import Table

MOST_CLASSES = 20_000
_FEW_VALUES = 20


def loosely(word: str) -> str:
    """A word without what tools vary: Unicode form, letter case, a final ".0", midnight."""
    word = unicodedata.normalize("NFKC", word)
    return re.sub(r"(?<=\d)(\.0|[ T]00:00:00(\.0+)?)$", "", word).casefold()


def read_labels(column: Column) -> Array:
    """The labels as typed."""
    words, codes = _filled_words(column)
    return np.array(words, object)[codes]


def _filled_words(column: Column) -> tuple[list[str], Array]:
    words, codes = column.words()
    if "" in words:
        column.refuse(codes == words.index(""), "the target is empty")
    return words, codes


def are_integers(labels: Iterable[str]) -> bool:
    """Whether every label would be printed the same as an integer."""
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels)


def count_labels(table: SpreadTable, name: str) -> Counter[str]:
    """How often each label occurs. Past MOST_CLASSES, some are left out. A collective call."""

    def count(piece: Table) -> Counter[str]:
        words, codes = _filled_words(piece.column(name))
        return Counter(
            dict(zip(words[: MOST_CLASSES + 1], np.bincount(codes).tolist(), strict=False))
        )

    total = Counter[str]()
    for counts in table.collect(count):
        total.update(counts)
    return total


def read_values(column: Column) -> Doubles:
    values = column.numbers()
    if np.isnan(values).any():
        column.refuse(np.isnan(values), "the target is empty")
    return values


def holds_classes(table: SpreadTable, name: str) -> bool:
    """Guess whether a target names classes. A word astray among numbers is refused."""
    labels = count_labels(table, name)
    if sum(table.collect(lambda piece: piece.column(name).lead_of_numbers())) < 0:
        return True
    if any(re.fullmatch(r"0[0-9]+", label) for label in labels):
        return True
    if len(labels) > MOST_CLASSES:
        return False
    found = table.collect(lambda piece: np.unique(piece.column(name).parsed[0], return_counts=True))
    values, tallies = map(np.concatenate, zip(*found, strict=True))
    numbers = np.isfinite(values)
    distinct, places = np.unique(values[numbers], return_inverse=True)
    if not _are_codes(distinct, np.bincount(places, tallies[numbers])):
        return not len(distinct)

    def refuse_lone_words(piece: Table) -> None:
        column = piece.column(name)
        words, codes = column.words()
        lone = np.isnan(column.parsed[0]) & np.array([labels[word] == 1 for word in words])[codes]
        if lone.any():
            column.refuse(lone, "{} is not a number; if it is a class, pass --task classification")

    if 0 < tallies[~numbers].sum() < 0.1 * table.rows:
        table.each(refuse_lone_words)
    return True


def _are_codes(distinct: Array, counts: Array) -> bool:
    """Whole numbers that repeat, and that are either few or about equally common."""
    if not len(distinct) or (distinct != np.round(distinct)).any():
        return False
    if len(distinct) <= _FEW_VALUES:
        return bool(len(distinct) <= 2 or counts.mean() >= 2)
    return bool(counts.min() >= 2 and counts.max() <= 2 * counts.min())


def as_known_labels(labels: Array, classes: Array) -> Array:
    """Labels as text, respelt as the one class that differs only in letter case or a final ".0"."""
    known = classes.astype(str).tolist()
    counts = Counter(map(loosely, known))
    spelling = {loosely(word): word for word in known if counts[loosely(word)] == 1}
    distinct, codes = np.unique(labels.astype(str), return_inverse=True)
    return np.array([spelling.get(loosely(word), word) for word in distinct.tolist()])[codes]
