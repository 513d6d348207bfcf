"""Reads CSV and its relatives, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hybridcc.arrays import Array
from hybridcc.io.header import Header, as_utf8, read_header
from hybridcc.io.marks import settle
from hybridcc.io.source import Source
from hybridcc.io.table import Piece, Portion, Table, check_size, fold

_WHOLE_ROWS = 8
_PLAIN_TYPES = pa.float64(), pa.int64(), pa.string(), pa.null()


def delimited_pieces(
    source: Source, expected: Collection[str], portion: Portion, text: Collection[str]
) -> Iterator[Piece]:
    """Columns of plain numbers and gaps arrive as numbers, unless `text` names them."""
    path, as_typed = source.file, set(map(fold, text))
    header = read_header(path, expected)
    first, *others = (header.end + edge for edge in portion.edges(path.stat().st_size - header.end))
    start = _row_start(path, header, first)
    for edge in others:
        if edge <= start and edge != others[-1]:
            continue  # The search for `start` has already passed it.
        stop = _row_start(path, header, edge)
        if stop < start:
            raise ValueError("its quotes leave in doubt where rows start, so it cannot be cut up")
        check_size(stop - start)
        yield _Span(source, header, start, stop, as_typed).read
        start = stop


def _row_start(path: Path, header: Header, place: int) -> int:
    """A byte from `place` on at which a row starts, found without reading what came before.

    A later place never gives an earlier byte, so the ranks' shares meet.
    A line may start inside a quoted cell, but several whole rows hardly follow from there without
    the parser finding its way out. If they do, the piece before has an open quote, and is refused.
    """
    if place == header.end:
        return place
    with path.open(encoding="latin-1", newline="") as stream:
        stream.seek(place)
        place += len(stream.readline())  # It may have lost its start.
        lines: Iterator[str] = stream
        while True:
            lines, ahead = tee(lines)
            if (length := _whole_rows(ahead, header)) is not None:
                return place + length
            place += len(next(lines))


def _whole_rows(lines: Iterator[str], header: Header) -> int | None:
    """The length of the first few rows, or None if one of them does not fit the header."""
    lines, again = tee(lines)
    rows = csv.reader(lines, delimiter=header.separator)
    try:
        filled = (row for row in rows if any(cell.strip() for cell in row))
        fits = all(len(row) == len(header.names) for row in islice(filled, _WHOLE_ROWS))
    except csv.Error:
        return None
    return sum(map(len, islice(again, rows.line_num))) if fits else None


@dataclass(frozen=True)
class _Span:
    """The bytes of some whole rows."""

    source: Source
    header: Header
    start: int
    stop: int
    as_typed: set[str]

    def read(self, text: Collection[str] = ()) -> Table:
        with self.source.file.open("rb") as stream:
            stream.seek(self.start)
            data = as_utf8(stream.read(self.stop - self.start))
        names, mark = self.header.names, self.header.decimal_mark
        wanted = self.as_typed | set(map(fold, text))
        places = {i for i, name in enumerate(names) if fold(name) in wanted}
        cells, short = self._parse(data, places | self.header.text_places)
        odd = {i for i, kind in enumerate(cells.schema.types) if kind not in _PLAIN_TYPES}
        if odd:
            cells, short = self._parse(data, places | self.header.text_places | odd)
        blank = _blank_rows(cells)
        if blank.any():  # Only the text tells an empty row from a row of NA.
            blank = _blank_rows(self._parse(data, range(len(names)))[0])
        kept = np.delete(np.arange(len(cells) + len(short)), short)[~blank]
        cells = cells.filter(~blank) if blank.any() else cells
        if b'"' in data:
            self._check_quotes(cells, kept, unpaired=data.count(b'"') % 2 == 1)
        empty = np.delete(np.arange(len(blank) + len(short)), kept)
        empty -= np.arange(len(empty))
        if self.stop == self.source.file.stat().st_size:
            empty = empty[empty < len(cells)]
        columns = [
            column.cast(pa.float64()) if column.type == pa.null()
            else column if fold(name) in self.as_typed
            else settle(column, mark)
            for name, column in zip(names, cells.columns, strict=True)
            if name  # A trailing separator, or pandas' index, makes a column without one.
        ]  # fmt: skip
        table = pa.table(columns, names=list(filter(None, names)))
        return Table(
            self.source.path, table, False, self._rows_before, empty.tolist(), mark, self._reread
        )

    def _reread(self, text: Collection[str]) -> pa.Table:
        return self.read(text).data

    def _rows_before(self) -> int:
        with self.source.file.open("rb") as stream:
            lines, last = 0, b""
            while data := stream.read(min(1 << 24, self.start - stream.tell())):
                lines += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                last = data[-1:]
        return lines

    def _parse(self, data: bytes, text_places: Collection[int]) -> tuple[pa.Table, list[int]]:
        """The cells, and the places of the blank rows that were dropped for their width."""
        separator, width = self.header.separator, len(self.header.names)
        names = list(map(str, range(width)))
        types = {str(place): pa.string() for place in text_places}
        if not data:
            return pa.schema([(n, types.get(n, pa.null())) for n in names]).empty_table(), []
        short: list[int] = []
        ragged: list[arrow_csv.InvalidRow] = []

        def misfit(row: arrow_csv.InvalidRow) -> str:
            if re.fullmatch(rf"[\s{re.escape(separator)}]*", row.text):
                short.append(row.number - 1)
                return "skip"
            ragged.append(row)
            return "error"

        def attempt(careful: bool) -> pa.Table:
            return arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                # Arrow numbers the rows only when it reads on one thread.
                arrow_csv.ReadOptions(
                    column_names=names,
                    use_threads=not careful,
                    block_size=1 << (24 if careful else 21),
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=b'"' in data,
                    ignore_empty_lines=False,
                    invalid_row_handler=misfit if careful else None,
                ),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    true_values=[],
                    false_values=[],
                    decimal_point=self.header.decimal_mark or ".",
                ),
            )

        with suppress(pa.ArrowInvalid):
            return attempt(careful=False), []
        try:
            return attempt(careful=True), short
        except pa.ArrowInvalid as error:
            if not ragged:
                raise
            raise ValueError(
                f"row {self._rows_before() + ragged[0].number} has {ragged[0].actual_columns} "
                f"cells, but the header has {width}"
            ) from error

    def _check_quotes(self, cells: pa.Table, places: Array, unpaired: bool) -> None:
        """A stray quote swallows the rows after it into one cell."""
        width = cells.num_columns
        if width < 4 and not unpaired:
            return  # A second line of real text could pass for a row of so narrow a table.
        whole_row = rf"[\r\n](?:[^\r\n]*[{self.header.separator}]){{{min(width - 1, 100)}}}"
        for column in cells.columns:
            if column.type == pa.string():
                found = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
                if found >= 0:
                    row = self._rows_before() + places[found] + 1
                    raise ValueError(f"row {row} opens a quote that it does not close")


def _blank_rows(cells: pa.Table) -> Array:
    """In a table of one column, an empty line is a row with an empty cell."""
    blank = np.full(len(cells), cells.num_columns > 1)
    for column in cells.columns:
        if not blank.any():
            break
        text = column.type == pa.string()
        blank &= np.asarray(
            pc.equal(pc.utf8_trim_whitespace(column), "") if text else column.is_null()
        )
    return blank
