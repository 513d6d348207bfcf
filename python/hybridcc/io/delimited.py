"""Reads CSV and its relatives, as people and spreadsheets save them, into cells of text."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hybridcc.io.header import Header, read_header
from hybridcc.io.portion import Portion
from hybridcc.io.table import Piece, Table, check_size

_WHOLE_ROWS = 8


def delimited_pieces(path: Path, expected: Collection[str], portion: Portion) -> Iterator[Piece]:
    """Rows are numbered as a spreadsheet shows them."""
    header, lines = read_header(path, expected), _LineCounter(path)
    first, *others = (header.end + edge for edge in portion.edges(path.stat().st_size - header.end))
    start = _row_start(path, header, first)
    for edge in others:
        if edge <= start and edge != others[-1]:
            continue  # The search for `start` has already passed it.
        stop = _row_start(path, header, edge)
        if stop < start:
            raise ValueError("its quotes leave in doubt where rows start, so it cannot be cut up")
        check_size(stop - start)
        yield partial(_read, path, header, start, stop, partial(lines.before, start))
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


class _LineCounter:
    """Only messages need to know how many lines precede a piece. It counts on from last time."""

    def __init__(self, path: Path) -> None:
        self._path, self._place, self._lines = path, 0, 0

    def before(self, place: int) -> int:
        if place < self._place:
            self._place = self._lines = 0
        with self._path.open("rb") as stream:
            stream.seek(self._place)
            last = b""
            while data := stream.read(min(1 << 24, place - stream.tell())):
                self._lines += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                last = data[-1:]
        self._place = place
        return self._lines


def _read(path: Path, header: Header, start: int, stop: int, before: Callable[[], int]) -> Table:
    with path.open("rb") as stream:
        stream.seek(start)
        data = stream.read(stop - start)
    frame = _parse(data, header.separator, len(header.names), before)
    if b'"' in data:
        _check_quotes(frame, header.separator, data.count(b'"') % 2 == 1, before)
    frame.columns = pd.Index(header.names)
    frame, skipped = _without_blanks(frame)
    return Table(path, frame, header.separator != ",", rows_before=before, skipped=skipped)


def _check_quotes(
    frame: pd.DataFrame, separator: str, unpaired: bool, before: Callable[[], int]
) -> None:
    """A stray quote swallows the rows after it into one cell."""
    width = frame.shape[1]
    if width < 4 and not unpaired:
        return  # A second line of real text could pass for a row of so narrow a table.
    whole_row = rf"[\r\n](?:[^\r\n]*[{separator}]){{{min(width - 1, 100)}}}"
    for _, cells in frame.items():
        if (swallowed := cells.str.contains(whole_row).fillna(False)).any():
            raise ValueError(
                f"row {before() + swallowed.idxmax()} opens a quote that it does not close"
            )


def _parse(data: bytes, separator: str, width: int, before: Callable[[], int]) -> pd.DataFrame:
    names = [str(number) for number in range(width)]
    if not len(data):
        return pd.DataFrame(columns=names, dtype="string[pyarrow]")
    blank: list[int] = []
    ragged: list[str] = []

    def misfit(row: arrow_csv.InvalidRow) -> str:
        if re.fullmatch(rf"[\s{re.escape(separator)}]*", row.text):
            blank.append(row.number)
            return "skip"
        ragged.append(
            f"row {before() + row.number} has {row.actual_columns} cells, "
            f"but the header has {width}"
        )
        return "error"

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            # Arrow numbers the rows only when it reads on one thread.
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=16 << 20),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=misfit,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(ragged[0] if ragged else str(error)) from error
    frame = table.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
    numbers = np.arange(1, len(frame) + len(blank) + 1)
    frame.index = np.delete(numbers, np.array(blank, int) - 1)
    return frame


def _without_blanks(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """Drop empty rows, and columns without a name: a trailing separator, or pandas' index."""
    if frame.shape[1] == 1:  # Here "" is how a row with an empty cell is written.
        blank = frame.iloc[:, 0].str.isspace().fillna(True).to_numpy(bool)
    else:
        blank = np.ones(len(frame), bool)
        for _, cells in frame.items():
            blank &= (cells.str.strip() == "").fillna(True).to_numpy(bool)
            if not blank.any():
                break
    inner = frame.index[np.flatnonzero(np.trim_zeros(~blank, "b") == 0)].tolist()
    named = frame.loc[:, frame.columns != ""]
    return named[~blank] if blank.any() else named, inner
