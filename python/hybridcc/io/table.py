"""Rows with named columns: all of a file, or a piece of it."""

import math
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from hybridcc.io.marks import settle

MOST_BYTES = 64 << 30
MOST_COLUMNS = 100_000


class TableError(ValueError):
    """A table cannot be used. The message names the file and the cause."""


def fold(name: str) -> str:
    """A name as it is compared: without regard to letter case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def check_size(size: int, columns: int = 0) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"it has {columns} columns, and the limit is {MOST_COLUMNS}")
    if size > MOST_BYTES:
        raise ValueError(
            f"it holds {size >> 30} GiB, and the limit for one rank is {MOST_BYTES >> 30} GiB"
        )


@dataclass(frozen=True)
class Portion:
    """From `start` to `stop`, as exact shares of a file, so that neighbours agree on the edge."""

    start: Fraction
    stop: Fraction
    piece_bytes: float

    def edges(self, count: int, unit_bytes: int = 1, most: float = math.inf) -> list[int]:
        """The edges of up to `most` equal pieces, in a file of `count` rows or bytes."""
        first, last = int(count * self.start), int(count * self.stop)
        pieces = max(1, math.ceil(min((last - first) * unit_bytes / self.piece_bytes, most)))
        return [first + (last - first) * edge // pieces for edge in range(pieces + 1)]


@dataclass(frozen=True)
class Table:
    path: Path
    data: pa.Table
    is_npz: bool = False
    rows_before: Callable[[], int] = int  # It may be slow, since only messages need it.
    empty_rows: Sequence[int] = ()  # For each row left out, the position before which it stood.
    decimal_mark: str = ""  # The file's, where it shows one.
    reread: Callable[[Collection[str]], pa.Table] | None = None  # With these columns as text.

    @property
    def names(self) -> list[str]:
        return self.data.column_names

    @property
    def skipped(self) -> int:
        return len(self.empty_rows)

    def row_number(self, position: int) -> int:
        """As a spreadsheet shows it."""
        return self.rows_before() + position + bisect_right(self.empty_rows, position) + 1

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.names:
            groups[fold(name)].append(name)
        return groups

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        matches = self._by_folded_name.get(fold(name), [])
        matches = [match for match in matches if match == name] or matches
        if len(matches) > 1:
            raise TableError(f"{self.path}: {len(matches)} columns are named {name!r}")
        if not matches:
            near = get_close_matches(name, self.names[:1000], n=1)
            shown = ", ".join(self.names[:12]) + (", …" if len(self.names) > 12 else "")
            hint = f"did you mean {near[0]!r}? " if near else ""
            if len(self.names) == 1:
                hint = "commas, tabs, semicolons or bars must separate the columns; "
            raise TableError(f"{self.path}: there is no column {name!r}; {hint}it has {shown}")
        return matches[0]

    def settled(self, name: str) -> pa.ChunkedArray:
        """A column that was asked for as typed, made ready to be read as numbers."""
        return settle(self.data[self.find(name)], self.decimal_mark)

    def with_text(self, names: Collection[str]) -> "Table":
        """With these columns as text. A CSV file is read again, so that 007 does not become 7."""
        typed = {n for n in map(self.find, names) if self.data[n].type != pa.string()}
        if typed and self.reread:
            text = [field.name for field in self.data.schema if field.type == pa.string()]
            return replace(self, data=self.reread([*text, *typed]))
        fields = [f.with_type(pa.string()) if f.name in typed else f for f in self.data.schema]
        return replace(self, data=self.data.cast(pa.schema(fields))) if typed else self


Piece = Callable[[], Table]  # Not yet read, since it may be another rank's to read.


def check_same_columns(tables: Sequence[Table]) -> None:
    first = tables[0]
    for table in tables:
        if odd := first._by_folded_name.keys() ^ table._by_folded_name.keys():
            raise TableError(
                f"{first.path} and {table.path} must have the same columns, "
                f"but only one of them has {min(odd)!r}"
            )


def concatenate(tables: Sequence[Table]) -> pa.Table:
    """The rows of one or more pieces. A column is text in all if it is text in any."""
    check_same_columns(tables)
    names, kinds = tables[0].names, defaultdict(set)
    for table in tables:
        for field in table.data.schema:
            kinds[fold(field.name)].add(field.type)
    mixed = [name for name in names if len(kinds[fold(name)]) > 1]
    common = {name: _common_type(kinds[fold(name)]) for name in mixed}
    text = [name for name in mixed if common[name] == pa.string()]
    parts = []
    for table in tables:
        try:
            data = table.with_text(text).data
            data = data if table.names == names else data.select(list(map(table.find, names)))
            types = zip(names, data.schema.types, strict=True)
            schema = pa.schema([(name, common.get(name, kind)) for name, kind in types])
            parts.append(data.rename_columns(names).cast(schema, safe=False))
        except pa.ArrowException as error:
            raise TableError(
                f"{table.path}: its types differ from other parts': {error}"
            ) from error
    return pa.concat_tables(parts)


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema([("", kind)]) for kind in types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
