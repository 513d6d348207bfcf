"""Each column of a table as numbers: its values, codes of categories, or the parts of a date."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array, Indices
from hybridcc.encoding import calendar, parsing
from hybridcc.encoding.columnar import Columnar
from hybridcc.encoding.frames import Frame, positions_of
from hybridcc.encoding.parsing import MISSING, Kind, Spelling

_KINDS = "number", "date", "time", "category", "ignored"
_MOST_COPIED = 1 << 24  # Cells.


def normalised(word: str) -> str:
    """A word without what tools vary: Unicode form, letter case, a final ".0", midnight."""
    word = unicodedata.normalize("NFKC", word)
    return re.sub(r"(?<=\d)(\.0|[ T]00:00:00(\.0+)?)$", "", word).casefold()


@lru_cache(1 << 16)
def category_of(word: str) -> str:
    # "Red" and "red" are one colour, but the single letters "a" and "A" are often two codes.
    return normalised(word) if len(word) > 1 else word


def ascii_lower(word: str) -> str:
    return word.encode().lower().decode()


def as_text(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without outer spaces, and with "" for a gap."""
    try:
        if pa.types.is_dictionary(cells.type):
            cells = (
                cells.cast(cells.type.value_type)
                if pa.types.is_floating(cells.type.value_type)
                else cells
            )
        text = cells.cast(pa.large_string())
        if pa.types.is_floating(cells.type):  # One gap turns a column of long codes into floats.
            whole = pc.and_(pc.equal(cells, pc.trunc(cells)), pc.less(pc.abs(cells), 2.0**62))
            digits = pc.if_else(whole, cells, None).cast(pa.int64(), False).cast(text.type)
            text = pc.coalesce(digits, text)
        return pc.utf8_trim_whitespace(text).fill_null("")
    except pa.ArrowException as error:
        raise ValueError(
            f"column {name!r} holds {cells.type}, not numbers, text or dates"
        ) from error


def distinct_text(name: str, cells: pa.ChunkedArray) -> tuple[list[str], Array]:
    """As in `as_text`, but only once for each distinct cell; and each cell's place among those."""
    coded = cells.combine_chunks() if pa.types.is_dictionary(cells.type) else None
    if coded is None or len(coded.dictionary) > len(cells):
        plain = cells if cells.type == pa.large_string() else as_text(name, cells)
        coded = plain.dictionary_encode().combine_chunks()
    words = [*as_text(name, pa.chunked_array([coded.dictionary])).to_pylist(), ""]
    places = coded.indices
    return words, np.asarray(
        places.cast(pa.int64()).fill_null(len(words) - 1) if places.null_count else places
    )


def kind_of(cells: pa.ChunkedArray) -> str:
    """What its type says: "number", "date", "time", "category", "text" or "empty"."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        return "category"
    if cells.null_count == len(cells):
        return "empty"
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date"
    if types.is_time(kind):
        return "time"
    numeric = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return "number" if types.is_duration(kind) or any(test(kind) for test in numeric) else "text"


def as_numbers(name: str, cells: pa.ChunkedArray, spelling: Spelling) -> Array:
    """NaN for a gap. Dates count seconds from 1970, and times from midnight, by the wall clock."""
    kind = kind_of(cells)
    if kind == "empty":
        return np.full(len(cells), np.nan, np.float32)
    if kind != spelling.kind:
        return parsing.parse(name, as_text(name, cells).cast(pa.string()), spelling)
    if not pa.types.is_temporal(cells.type):
        return np.asarray(cells.cast(pa.float32() if is_narrow(cells) else pa.float64(), False))
    if kind == "date":
        zoned = getattr(cells.type, "tz", None)
        cells = (pc.local_timestamp(cells) if zoned else cells).cast(pa.timestamp("us"), False)
    else:
        cells = cells.cast(pa.time64("us") if kind == "time" else pa.duration("us"), False)
    return np.asarray(cells.cast(pa.int64()).cast(pa.float64(), False)) / 1e6


def is_narrow(cells: pa.ChunkedArray) -> bool:
    """Whether float32 holds its values exactly."""
    kind = cells.type
    return kind == pa.float32() or (pa.types.is_primitive(kind) and kind.bit_width <= 16)


@dataclass(frozen=True)
class Column:
    """What training found a column to hold."""

    name: str
    kind: str = "number"
    spelling: Spelling | None = None  # Of its text in training.
    categories: tuple[str, ...] = ()  # The most frequent is first.
    parts: tuple[str, ...] = ()  # Of a date or a time.
    zone: str = ""  # Whose wall clock reads the dates that have a time zone.
    literal: bool = False  # Whether each word for a gap is a category of its own.
    # Spellings in training that take more than `ascii_lower` to become their category. For export.
    aliases: tuple[str, ...] = ()

    @property
    def slots(self) -> list[int]:
        """For each number that a cell becomes, how many categories it codes; 0 for a quantity."""
        if self.kind in ("number", "category"):
            return [len(self.categories)]
        return [calendar.PARTS[part].categories for part in self.parts]

    def read(self, cells: pa.ChunkedArray) -> list[Array]:
        """An array for each slot. A category that training never saw is −1."""
        if self.kind == "category":
            words, places = distinct_text(self.name, cells)
            return [np.array([self.code(word) for word in words], np.float32)[places]]
        if self.zone and getattr(cells.type, "tz", None):
            cells = cells.cast(pa.timestamp(cells.type.unit, self.zone))
        values = as_numbers(self.name, cells, self.spelling or Spelling(cast(Kind, self.kind)))
        return [calendar.PARTS[part].of(values) for part in self.parts] or [values]

    def read_objects(self, cells: list[Any]) -> list[float] | None:
        """Like `read`, for the commonest cells. None if there are others."""
        if self.kind == "number" and all(
            type(c) is float or (type(c) is int and abs(c) < 1e19) for c in cells
        ):
            return cells
        if self.kind == "category" and all(type(cell) is str for cell in cells):
            return [self.code(cell.strip()) for cell in cells]
        return None

    def view(self, cells: pa.ChunkedArray) -> list[pa.ChunkedArray]:
        """Like `read`, but plain numbers stay where they are."""
        plain = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
        if plain and self.kind == "number":
            return [cells]
        return [pa.chunked_array([values]) for values in self.read(cells)]

    def code(self, word: str) -> int:
        """That of a cell's text, without outer spaces."""
        category = category_of(word)
        return self._codes.get(
            category, self._gap_code if category in MISSING and not self.literal else -1
        )

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def _gap_code(self) -> int:
        """A file's "NA" is a frame's NaN, so one word for a gap stands in for another."""
        return min((self._codes[word] for word in MISSING if word in self._codes), default=-1)

    def to_json(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in self.__dataclass_fields__}
        saved["spelling"] = self.spelling and vars(self.spelling)
        return {key: value for key, value in saved.items() if value or key == "name"}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Column":
        spelling = Spelling(**saved["spelling"]) if "spelling" in saved else None
        categories, parts, aliases = (
            tuple(saved.get(key, ())) for key in ("categories", "parts", "aliases")
        )
        kind = saved["kind"]
        words = *categories, *aliases, *((spelling.kind, spelling.style) if spelling else ())
        if (
            kind not in _KINDS
            or not all(isinstance(word, str) for word in words)
            or (spelling and spelling.kind != kind != "ignored")
        ):
            raise ValueError("a column is of no known kind")
        return cls(
            str(saved["name"]),
            kind,
            spelling,
            categories,
            parts,
            str(saved.get("zone", "")),
            bool(saved.get("literal")),
            aliases,
        )


@dataclass(frozen=True)
class Schema:
    """The columns of the training table. Unless they were `named`, they are x0, x1, …."""

    columns: tuple[Column, ...]
    named: bool

    @cached_property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignored"]

    @cached_property
    def slots(self) -> list[int]:
        return [slot for column in self.used for slot in column.slots]

    @cached_property
    def columns_of_slots(self) -> Indices:
        counts = [len(column.slots) * (column.kind != "ignored") for column in self.columns]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def is_numeric(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def read(self, frame: Frame) -> Array:
        """A row of slots for each row. Named columns match by name, and others by position."""
        return self.view(frame)[:]

    def view(self, frame: Frame) -> Array | Columnar:
        """Like `read`, but a large frame is not copied."""
        if not frame.n_rows:
            return np.empty((0, len(self.slots)), np.float32)
        positions = self._positions(frame)
        if frame.matrix is not None and self.is_numeric:
            in_order = positions == list(range(frame.n_columns))
            return frame.matrix if in_order else frame.matrix[:, positions]
        if frame.objects is not None:
            return self._read_objects(frame, frame.objects(), positions)
        sources = [frame.column(position) for position in positions]
        pairs = list(zip(self.used, sources, strict=True))
        narrow = all(column.kind == "category" or is_narrow(cells) for column, cells in pairs)
        dtype = np.float32 if narrow else np.float64
        if frame.n_rows * len(self.slots) > _MOST_COPIED:
            return Columnar([slot for column, cells in pairs for slot in column.view(cells)], dtype)
        table = np.empty((frame.n_rows, len(self.slots)), dtype, "F")
        slots = (values for column, cells in pairs for values in column.read(cells))
        for place, values in enumerate(slots):
            table[:, place] = values
        return table

    def _read_objects(
        self, frame: Frame, objects: list[list[Any]], positions: Sequence[int]
    ) -> Array:
        """For a few rows, Arrow's calls would take far longer than the cells do."""
        slots: list[Any] = []
        for column, position in zip(self.used, positions, strict=True):
            values = column.read_objects(objects[position])
            slots += column.read(frame.column(position)) if values is None else [values]
        return np.array(slots, np.float64).T

    def _positions(self, frame: Frame) -> Sequence[int]:
        if self.named and frame.names is not None:
            return positions_of(frame.names, [column.name for column in self.used])
        numbers = list(map(str, range(len(self.columns)))) if frame.names else None
        if frame.names and numbers and set(frame.names) == set(numbers):  # pandas' default labels.
            places = positions_of(frame.names, numbers)
            return [p for p, c in zip(places, self.columns, strict=True) if c.kind != "ignored"]
        if frame.n_columns != len(self.columns):
            raise ValueError(
                f"X has {frame.n_columns} features, but the model is expecting "
                f"{len(self.columns)} features as input"
            )
        return [place for place, column in enumerate(self.columns) if column.kind != "ignored"]
