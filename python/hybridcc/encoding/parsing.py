"""Decides whether a column of text holds numbers, dates, times or words, and reads it.

A cell may have several readings: 1,234 has one for each decimal mark, and 01/02/2024 one for each
order of day and month. A column's cells rule out styles; what is still in doubt is refused.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding.dates import DATE_FORM, TIME_FORM, date_readings, time_readings
from hybridcc.encoding.numbers import NUMBER_FORM, number_readings, plain_numbers

Kind = Literal["number", "date", "time"]

MISSING = frozenset(
    {"", "?", "na", "n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
    | {"#n/a", "#n/a n/a", "#na", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)
_READERS = {"number": number_readings, "date": date_readings, "time": time_readings}
_FORMS = {"number": NUMBER_FORM, "date": DATE_FORM, "time": TIME_FORM}
_KINDS: tuple[Kind, ...] = "number", "date", "time"
_TRUTH = pa.array(["false", "true"])
_GAPS = pa.array(sorted(MISSING))
_POINT_OR_GROUP = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
# Words among numbers are mistakes, unless they are both this varied and this common, as in codes.
_MANY_WORDS, _MANY_WORDS_SHARE = 10, 0.05
_DOUBTS = {
    "number": "could have a decimal mark or a thousands separator; write the column with decimal "
    "points and no thousands separators",
    "date": "could have its day, month and year in several orders; write dates as 2024-03-28",
}


class CellError(ValueError):
    """A cell cannot be read. `row` is its position, from 0, among the cells that were passed."""

    def __init__(self, column: str, row: int, cause: str) -> None:
        super().__init__(column, row, cause)
        self.column, self.row, self.cause = column, row, cause

    def __str__(self) -> str:
        return f"column {self.column!r}, row {self.row}: {self.cause}"


@dataclass(frozen=True)
class Spelling:
    """What a column holds, and how training saw it written."""

    kind: Kind
    style: str = ""  # The decimal mark, or the order of a date's fields, as in "dmy".
    grouped: bool = False  # Whether the other mark was seen, as a thousands separator.


class _Clue(NamedTuple):
    """A cell that stands for all those of its kind that fit the same styles."""

    kind: str
    styles: str
    doubt: str  # Empty if all its readings agree, and "plain" for the likes of 1.234.
    example: str


def survey(cells: pa.ChunkedArray) -> Counter[str]:
    """Evidence about a column of text. That of several runs of rows may be added up."""
    if (values := plain_numbers(cells)) is not None:
        return _survey_plain(cells, values)
    counted = pc.value_counts(cells.drop_null())
    text, counts = tidy(counted.field(0)), counted.field(1).to_numpy()
    truth = np.asarray(pc.is_in(text, _TRUTH))
    evidence = Counter(truth=int(counts[truth].sum()))
    words = ~truth & ~is_missing(text)
    for kind in _KINDS:
        places = np.flatnonzero(words & _matches(text, _FORMS[kind]))
        if not len(places):
            continue
        some = text.take(places)
        readings = _READERS[kind](some)
        read = ~np.isnan(_extremes(list(readings.values()))[0])
        evidence[kind] = int(counts[places[read]].sum())
        evidence.update(_clues(kind, some, readings))
        if kind == "number":
            evidence.update(
                m for m in ".," if pc.any(pc.match_substring(some, m).filter(read)).as_py()
            )
        words[places[read]] = False
    evidence["word"] = int(counts[words].sum())
    examples = pc.unique(text.filter(words))[:_MANY_WORDS]
    evidence.update(f"word={word}" for word in examples.to_pylist())
    return +evidence


def are_words(cells: list[str]) -> bool:
    """Whether some of these are words, and none could be a number, a date, a time or a truth."""
    filled = {cell.lower() for cell in cells} - MISSING
    return bool(filled) and not re.search(r"\d|inf|true|false|[^\n -~]|  ", "\n".join(filled))


def choose(column: str, evidence: Counter[str]) -> Spelling | None:
    """How to read a column, or None if it holds words. Raises ValueError if that is in doubt."""
    kind = max(_KINDS, key=lambda kind: evidence[kind])
    filled = sum(evidence[key] for key in (*_KINDS, "truth", "word"))
    if evidence["number"] + evidence["truth"] < filled:
        varied = sum(key.startswith("word=") for key in evidence) >= _MANY_WORDS
        if 2 * evidence[kind] < filled or (
            varied and evidence["word"] > _MANY_WORDS_SHARE * filled
        ):
            return None
    clues = [_Clue(*key.split("\t")) for key in sorted(evidence) if key.startswith(f"{kind}\t")]
    fitting = set.intersection(*(set(clue.styles.split()) for clue in clues)) if clues else set()
    if len(fitting) == 1:
        (style,) = fitting
        return Spelling(kind, style, evidence[{".": ",", ",": "."}.get(style, "")] > 0)
    for clue in clues:
        if clue.doubt and (clue.doubt != "plain" or not fitting):
            mixed = " and ".join({c.styles: repr(c.example) for c in clues if not c.doubt}.values())
            mixed = "" if fitting else f" (it mixes {mixed})"
            raise ValueError(f"column {column!r}{mixed}: {clue.example!r} {_DOUBTS[kind]}")
    return Spelling(kind)


def parse(column: str, cells: pa.ChunkedArray, spelling: Spelling) -> Doubles:
    """Numbers, seconds since 1970 by the wall clock, or seconds since midnight; NaN for a gap.

    The cells themselves say how they are written. `spelling` settles only what they leave open.
    """
    points_group = spelling.style == "," and spelling.grouped
    plain = spelling.kind == "number" and not points_group
    if plain and (values := plain_numbers(cells)) is not None:
        return values
    distinct = pc.unique(cells)
    text = tidy(distinct)
    filled = ~is_missing(text)
    distinct, text = distinct.filter(filled), text.filter(filled)
    readings = _READERS[spelling.kind](text)
    low, high = _extremes(list(readings.values()))
    read = ~np.isnan(low)
    fitting = [style for style, values in readings.items() if not np.isnan(values[read]).any()]
    if fitting:
        low, high = _extremes([readings[style] for style in fitting])
    values = np.where(low == high, low, np.nan)
    if spelling.kind == "number":
        values = np.fmax(values, np.asarray(pc.index_in(text, _TRUTH).cast(pa.float64())))
    if len(fitting) > 1:
        for style, where in _defaults(text, spelling):
            if style in fitting:
                values = np.where(np.isnan(values) & where, readings[style], values)
    places = np.asarray(pc.index_in(cells, distinct).fill_null(len(distinct)))
    if (refused := np.append(np.isnan(values), False)).any():
        row = int(np.argmax(refused[places]))
        cause = _DOUBTS[spelling.kind] if read[places[row]] else f"is not a {spelling.kind}"
        raise CellError(column, row, f"{cells[row].as_py().strip()[:60]!r} {cause}")
    return np.append(values, np.nan)[places]


def _defaults(text: pa.Array, spelling: Spelling) -> list[tuple[str, Array | bool]]:
    """The styles to assume for cells in doubt, in order, each with the cells that it covers."""
    if spelling.kind != "number":
        return [(spelling.style, True)]
    seen = spelling.grouped or np.asarray(pc.match_substring(text, spelling.style))
    return [(spelling.style, seen), (".", _matches(text, _POINT_OR_GROUP))]


def _survey_plain(cells: pa.ChunkedArray, values: Doubles) -> Counter[str]:
    evidence = Counter(number=int((~np.isnan(values)).sum()))
    pointed = cells.filter(pc.match_substring(cells, "."))
    doubtful = pc.match_substring_regex(pointed, _POINT_OR_GROUP)
    for where in doubtful, pc.invert(doubtful):
        if len(example := pointed.filter(where)[:1]):
            text = tidy(pa.array(example.to_pylist()))
            evidence.update([".", *_clues("number", text, number_readings(text))])
    return +evidence


def _clues(kind: str, text: pa.Array, readings: dict[str, Doubles]) -> list[str]:
    valid = ~np.isnan(list(readings.values()))
    low, high = _extremes(list(readings.values()))
    doubt = (low < high).astype(int)
    if kind == "number":
        doubt += doubt * _matches(text, _POINT_OR_GROUP)
    telling = np.flatnonzero(valid.any(0) & (~valid.all(0) | (doubt > 0)))
    groups = 3 * (1 << np.arange(len(valid))) @ valid + doubt
    clues = []
    for place in telling[np.unique(groups[telling], return_index=True)[1]]:
        styles = " ".join(style for style, ok in zip(readings, valid[:, place], strict=True) if ok)
        clues.append(_Clue(kind, styles, ("", "open", "plain")[doubt[place]], text[place].as_py()))
    return ["\t".join(clue) for clue in clues]


def _extremes(readings: list[Doubles]) -> tuple[Doubles, Doubles]:
    return np.fmin.reduce(readings), np.fmax.reduce(readings)


def tidy(cells: pa.Array) -> pa.Array:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null("")))
    if pc.any(pc.match_substring_regex(text, r"[^ -~]|  ")).as_py():
        for typeset, plain in (r"[\s\p{Zs}]+", " "), ("[−–]", "-"), ("’", "'"):
            text = pc.replace_substring_regex(text, typeset, plain)
    return text


def is_missing(text: pa.Array) -> Array:
    return np.asarray(pc.is_in(text, _GAPS))


def _matches(text: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(text, pattern))
