"""Reads a target column, and tells classes from quantities."""

import re
import unicodedata
from collections import Counter

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.io.cells import Column

_FEW_VALUES = 20


def loosely(word: str) -> str:
    """A word without what tools vary: Unicode form, letter case, a final ".0", midnight."""
    word = unicodedata.normalize("NFKC", word)
    return re.sub(r"(?<=\d)(\.0|[ T]00:00:00(\.0+)?)$", "", word).casefold()


def read_labels(column: Column) -> Array:
    """The labels as typed. They are integers if every one would be printed the same as one."""
    words, codes = column.words()
    if "" in words:
        column.refuse(codes == words.index(""), "the target is empty")
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", word) for word in words):
        return np.array([int(word) for word in words])[codes]
    return np.array(words, object)[codes]


def read_values(column: Column) -> Doubles:
    values = column.numbers()
    if np.isnan(values).any():
        column.refuse(np.isnan(values), "the target is empty")
    return values


def holds_classes(column: Column) -> bool:
    """Guess whether a target names classes. A word astray among numbers is refused."""
    words, codes = column.words()
    if "" in words:
        column.refuse(codes == words.index(""), "the target is empty")
    if not column.is_numeric() or any(re.fullmatch(r"0[0-9]+", word) for word in words):
        return True
    values = column.parsed[0]
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if not _are_codes(distinct, counts):
        return not len(distinct)
    lone_words = np.isnan(values) & (np.bincount(codes)[codes] == 1)
    if lone_words.any() and np.isnan(values).mean() < 0.1:
        column.refuse(
            lone_words, "{} is not a number; if it is a class, pass --task classification"
        )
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
