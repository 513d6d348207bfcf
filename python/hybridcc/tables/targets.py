"""Reads target columns, and tells classes from quantities."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding import parsing
from hybridcc.encoding.columns import as_numbers, as_text, category_of, kind_of, normalised
from hybridcc.encoding.numbers import number_readings
from hybridcc.encoding.parsing import MISSING, Spelling
from hybridcc.encoding.targets import MOST_CLASSES
from hybridcc.io.table import TableError
from hybridcc.parallel import Communicator
from hybridcc.tables.shard import Shard, naming

_FEW_VALUES = 20
# Programs write these for a gap. "NA" and "None" may be North America and no damage.
_NEVER_LABELS = frozenset({"", "nan", "NaN", "null", "NULL", "#N/A", "<NA>", "\\N"})
_NAME_OF_A_CODE = re.compile(r"\b(class|label|id|code|category|type|group|band)$")
_NAME_OF_A_COUNT = re.compile(r"\b(age|count|total|quantity|qty|years|days)\b|^(n|num|number of) ")


def _words(name: str, cells: pa.ChunkedArray, most: int | None = None) -> tuple[list[str], Array]:
    """The distinct labels as text, or the `most` first, and each row's place among them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if not (pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type)):
        cells = as_text(name, cells)
    coded = cells.combine_chunks().dictionary_encode("encode")
    words = ("" if word is None else str(word) for word in coded.dictionary[:most].to_pylist())
    return [unicodedata.normalize("NFC", word) for word in words], np.asarray(coded.indices)


def _count(name: str, cells: pa.ChunkedArray, shards: Communicator) -> Counter[str]:
    """How often each label occurs. Far past MOST_CLASSES, some are left out. A collective call."""
    counts = Counter[str]()
    with shards.together():
        words, codes = _words(name, cells, 2 * MOST_CLASSES)
        for word, times in zip(words, np.bincount(codes)[: len(words)].tolist(), strict=True):
            counts[word] += times
    counts = sum(shards.allgather(counts), Counter[str]())
    filled = [word for word in counts if word.lower() not in MISSING]
    numeric = not np.isnan(_values(filled)).any() and not any(map(_is_padded, filled))
    kept = filled if numeric else counts.keys() - _NEVER_LABELS
    return Counter({word: counts[word] for word in sorted(kept)})


def _values(words: Sequence[str]) -> Doubles:
    readings = number_readings(parsing.tidy(pa.array(words, pa.string())))
    return np.where(np.isnan(readings["."]), readings[","], readings["."])


def _is_padded(word: str) -> bool:
    return bool(re.fullmatch(r"0[0-9]+", word))


def holds_classes(shard: Shard, name: str, shards: Communicator) -> bool:
    """Guess whether a target names classes. A word astray is refused. A collective call."""
    labels = _count(name, shard.settled(name), shards)
    values, counts = _values(list(labels)), np.array(list(labels.values()))
    words = np.isnan(values)
    if 2 * counts[words].sum() > counts.sum() or any(map(_is_padded, labels)):
        return True
    distinct, places = np.unique(values[~words], return_inverse=True)
    if not 0 < len(labels) <= MOST_CLASSES:
        return False
    if not _are_codes(name, distinct, np.bincount(places, counts[~words])):
        return False
    lone = pa.array(np.array(list(labels))[words & (counts == 1)], pa.large_string())
    if len(lone) and counts[words].sum() < 0.1 * counts.sum():
        with shards.together():
            if (here := np.asarray(pc.is_in(as_text(name, shard.cells(name)), lone))).any():
                cause = "is not a number; if it is a class, pass --task classification"
                shard.refuse(here, name, cause)
    return True


def _are_codes(name: str, values: Doubles, counts: Array) -> bool:
    """Whether these sorted values, each so common, stand for classes."""
    if not np.isfinite(values).all() or (values != values.round()).any():
        return False
    if len(values) <= 2:
        return True
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    if counts.mean() < 2:
        return False
    if _NAME_OF_A_CODE.search(name):
        return len(values) <= _FEW_VALUES or counts.min() >= 2
    if _NAME_OF_A_COUNT.search(name) or _tail_off(values, counts):
        return False
    if len(values) <= _FEW_VALUES:
        return True
    # People are numbered from 0, 1 or 101, or with holes. A run from elsewhere is a scale.
    is_a_scale = np.ptp(values) < 1.1 * len(values) and values[0] % 100 > 1
    return bool(counts.min() >= 2 and counts.max() <= 2 * counts.min() and not is_a_scale)


def _tail_off(values: Doubles, counts: Array) -> bool:
    """Whether neighbouring values rise to one peak and then thin out, as counts do."""
    if len(values) < 5 or values[3] - values[0] != 3 or 4 * counts[-1] > counts.max():
        return False
    counts = counts[int(values[0] == 0) :]  # Zero often has a peak of its own.
    peak = counts.argmax()
    for slope in counts[peak:], counts[peak::-1]:
        lowest = np.minimum.accumulate(slope)
        if (slope - lowest > 3 * np.sqrt(slope + lowest)).any():  # More than sampling noise.
            return False
    return True


def find_labels(shard: Shard, name: str, confirmed: bool, shards: Communicator) -> Array:
    """The classes: numbers if those print as they were typed, and else text. A collective call."""
    labels = list(_count(name, shard.cells(name), shards))
    column = f"{shard.table.path}: column {name!r}"
    if len(labels) < 2:
        found = f"has only one class, {labels[0]!r}; two are needed" if labels else "is empty"
        raise TableError(f"{column} {found}")
    if len(labels) > MOST_CLASSES:
        raise TableError(f"{column} has more classes than the limit of {MOST_CLASSES:,}")
    spellings = Counter(map(category_of, labels))
    alike = [label for label in labels if spellings[category_of(label)] > 1]
    if alike and not confirmed:
        raise TableError(
            f"{column} spells one class in several ways ({', '.join(alike[:6])}); "
            "if they are different classes, pass --task classification"
        )
    whole = r"(0|-?[1-9][0-9]{0,%d})"
    kinds: dict[str, Callable[[str], Any]] = {whole % 17: int, whole % 14 + r"\.0": float}
    for form, kind in kinds.items():
        if all(re.fullmatch(form, label) for label in labels):
            return np.array(list(map(kind, labels)))
    return np.array(labels, object)


def class_codes(shard: Shard, name: str, classes: Array) -> tuple[Array, list[str]]:
    """Each row's place among `classes`, −1 for a gap or −2 for another label; and those labels.

    A label also matches the one class that differs only in letter case or a final ".0".
    """
    known = [unicodedata.normalize("NFC", label) for label in classes.astype(str).tolist()]
    counts = Counter(map(normalised, known))
    exact = {label: code for code, label in enumerate(known)}
    loose = {normalised(w): code for w, code in exact.items() if counts[normalised(w)] == 1}

    def code(word: str) -> int:
        if word in exact or word in _NEVER_LABELS:
            return exact.get(word, -1)
        return loose.get(normalised(word), -1 if word.lower() in MISSING else -2)

    words, places = _words(name, shard.cells(name))
    codes = np.array(list(map(code, words)), np.int32)
    return codes[places], [words[place] for place in np.flatnonzero(codes == -2)]


def read_numbers(shard: Shard, name: str, shards: Communicator) -> Doubles:
    """Finite numbers, with NaN for a gap. A collective call."""
    with naming([shard], shards):
        with shards.together():
            cells, evidence = shard.settled(name), Counter[str]()
            if kind_of(cells) != "number":
                text = as_text(name, cells).cast(pa.string())
                cells = pc.if_else(pc.equal(text, ""), None, text)
                evidence = parsing.survey(cells)
        spelling = parsing.choose(name, sum(shards.allgather(evidence), Counter[str]()))
        if spelling is None or spelling.kind != "number":
            spelling = Spelling("number")
        with shards.together():
            values = as_numbers(name, cells, spelling).astype(np.float64)
            if np.isinf(values).any():
                shard.refuse(np.isinf(values), name, "is not a finite number")
    return values
