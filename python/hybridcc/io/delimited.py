"""Reads CSV and its relatives, as people and spreadsheets save them, into cells of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

SEPARATORS = ",\t;|"
MOST_COLUMNS = 100_000
_MOST_LINE_BYTES = 4 << 20
_PREVIEW_ROWS = 60


def fold(name: str) -> str:
    """A name as it is compared: without regard to letter case or outer spaces."""
    return name.strip().casefold()


def read_delimited(path: Path, expected: Collection[str]) -> tuple[pd.DataFrame, str]:
    """The cells, indexed by row number as a spreadsheet shows it, and the separator.

    The header is the first row that has most of the `expected` names, so a title may precede it.
    """
    with path.open(encoding="utf-8-sig", newline="") as stream:
        lines = list(islice(iter(lambda: stream.readline(_MOST_LINE_BYTES), ""), _PREVIEW_ROWS))
    if any(len(line) >= _MOST_LINE_BYTES for line in lines):
        raise ValueError(f"a line is longer than the limit of {_MOST_LINE_BYTES >> 20} MiB")
    if any("\0" in line for line in lines):
        raise ValueError("this is not UTF-8 text; save it as CSV UTF-8")
    separator, title_lines, names = _find_header(lines, {fold(name) for name in expected})
    if len(names) > MOST_COLUMNS:
        raise ValueError(f"it has {len(names)} columns, and the limit is {MOST_COLUMNS}")

    with path.open("rb") as raw:
        data = raw.read()
    start = len("".join(lines[:title_lines]).encode()) + (3 if data[:3] == b"\xef\xbb\xbf" else 0)
    frame = _parse(memoryview(data)[start:], separator, len(names), title_lines)
    if b'"' in data:
        _check_quotes(frame, separator, data.count(b'"') % 2 == 1)
    frame.columns = pd.Index([name.strip() for name in names])
    return frame, separator


def _check_quotes(frame: pd.DataFrame, separator: str, unpaired: bool) -> None:
    """A stray quote swallows the rows after it into one cell."""
    width = frame.shape[1]
    if width < 4 and not unpaired:
        return  # A second line of real text could pass for a row of so narrow a table.
    whole_row = rf"[\r\n](?:[^\r\n]*[{separator}]){{{min(width - 1, 100)}}}"
    for _, cells in frame.items():
        if (swallowed := cells.str.contains(whole_row).fillna(False)).any():
            raise ValueError(f"row {swallowed.idxmax()} opens a quote that it does not close")


def _find_header(lines: list[str], expected: set[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines up to the end of the header, and the header's cells."""
    best: tuple[tuple[int, ...], str, int, list[str]] | None = None
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO("".join(lines), newline=""), delimiter=separator)
        rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
        widths = Counter(len(row) for _, row in rows)
        for end, row in rows:
            found = len(expected & {fold(cell) for cell in row})
            filled = sum(1 for cell in row if cell.strip())
            # A title has one or two cells, even when a spreadsheet pads it to the table's width.
            full = 2 * filled > len(row) and (len(row) > 1 or len(expected) == 1 == found)
            rank = (found * full, full * widths[len(row)], -end, len(row))
            if best is None or rank > best[0]:
                best = rank, separator, end, row
    if best is None:
        raise ValueError("it is empty")
    return best[1:]


def _parse(data: memoryview, separator: str, width: int, lines_before: int) -> pd.DataFrame:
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
            f"row {lines_before + row.number} has {row.actual_columns} cells, "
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
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    numbers = np.arange(1, len(frame) + len(blank) + 1)
    frame.index = lines_before + np.delete(numbers, np.array(blank, int) - 1)
    return frame
