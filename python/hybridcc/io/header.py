"""Finds the header, the separator and the decimal mark of a CSV file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hybridcc.io.marks import shows
from hybridcc.io.table import check_size, fold

SEPARATORS = ",\t;|"
PREVIEW_ROWS = 60
_MOST_LINE_BYTES = 4 << 20
_SAMPLE_BYTES = 256 << 10
_NOT_TEXT = "this is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8"


class Header(NamedTuple):
    names: list[str]
    separator: str
    end: int  # The first byte after it.
    decimal_mark: str  # Empty if the first rows show both marks, or neither.
    text_places: set[int]  # The columns that Arrow must not convert.


def as_utf8(data: bytes) -> bytes:
    if data.isascii():
        return data
    from charset_normalizer import from_bytes

    # No threshold applies, since a table is rightly much more of a jumble than prose.
    matches = from_bytes(
        data, threshold=float("inf"), cp_isolation=["utf_8", "cp1252"], preemptive_behaviour=False
    )
    if not matches:
        raise ValueError(_NOT_TEXT)
    # The library's own ranking, made for prose, puts Windows-1252 above valid UTF-8 at times.
    return str(max(matches, key=lambda match: match.encoding == "utf_8")).encode()


def read_header(path: Path, expected: Collection[str]) -> Header:
    """It is the first row that has most of the `expected` names, so a title may precede it."""
    with path.open(encoding="latin-1", newline="") as stream:
        lines = list(islice(iter(lambda: stream.readline(_MOST_LINE_BYTES), ""), PREVIEW_ROWS))
        more = stream.read(_SAMPLE_BYTES)
    if any(len(line) >= _MOST_LINE_BYTES for line in lines):
        raise ValueError(f"a line is longer than the limit of {_MOST_LINE_BYTES >> 20} MiB")
    if any("\0" in line for line in lines):
        raise ValueError(_NOT_TEXT)
    text = as_utf8("".join(lines).encode("latin-1")).decode()
    if len(more) == _SAMPLE_BYTES:
        more = more[: 1 + max(map(more.rfind, "\r\n"))]
    sample = text + as_utf8(more.encode("latin-1")).decode()
    usual_limit = csv.field_size_limit(
        len(sample) + 1
    )  # With a wrong separator, a row is one cell.
    try:
        separator, count, names = _find_header(text, {fold(name) for name in expected})
        check_size(0, len(names))
        body = islice(io.StringIO(sample, newline=""), count, None)
        rows = [row for row in csv.reader(body, delimiter=separator) if row]
    finally:
        csv.field_size_limit(usual_limit)
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    marks = [mark for mark in ".," if shows(cells, mark)]
    mark = marks[0] if len(marks) == 1 else "." if separator == "," else ""
    # Arrow would convert dates; and without a known mark, 1.096 may yet prove to be thousands.
    risky = re.compile(r"\d[-:]\d" + ("" if mark else r"|^\W*[1-9]\d{0,2}\.\d{3}\W*$"))
    looked_at = rows[:1] if mark else rows
    places = {place for row in looked_at for place, cell in enumerate(row) if risky.search(cell)}
    names = [name.strip() for name in names]
    return Header(names, separator, sum(map(len, lines[:count])), mark, places)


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
