"""Finds the header and the separator of a CSV file."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hybridcc.io.table import fold

SEPARATORS = ",\t;|"
MOST_COLUMNS = 100_000
_MOST_LINE_BYTES = 4 << 20
_PREVIEW_ROWS = 60


class Header(NamedTuple):
    names: list[str]
    separator: str
    end: int  # The first byte after it.


def read_header(path: Path, expected: Collection[str]) -> Header:
    """It is the first row that has most of the `expected` names, so a title may precede it."""
    with path.open(encoding="utf-8", newline="") as stream:
        lines = list(islice(iter(lambda: stream.readline(_MOST_LINE_BYTES), ""), _PREVIEW_ROWS))
    if any(len(line) >= _MOST_LINE_BYTES for line in lines):
        raise ValueError(f"a line is longer than the limit of {_MOST_LINE_BYTES >> 20} MiB")
    if any("\0" in line for line in lines):
        raise ValueError("this is not UTF-8 text; save it as CSV UTF-8")
    text = "".join(lines).removeprefix("\ufeff")
    usual_limit = csv.field_size_limit(len(text) + 1)  # With a wrong separator, a row is one cell.
    try:
        separator, count, names = _find_header(text, {fold(name) for name in expected})
    finally:
        csv.field_size_limit(usual_limit)
    if len(names) > MOST_COLUMNS:
        raise ValueError(f"it has {len(names)} columns, and the limit is {MOST_COLUMNS}")
    return Header([name.strip() for name in names], separator, len("".join(lines[:count]).encode()))


def _find_header(text: str, expected: set[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines up to the end of the header, and the header's cells."""
    best: tuple[tuple[int, ...], str, int, list[str]] | None = None
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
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
