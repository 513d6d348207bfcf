"""CSV for standard output."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TextIO


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or re.fullmatch(r"[+-]+|[+-][\d.,]+([eE][+-]?\d+)?|[=@]", cell):
        return cell
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(
    header: Sequence[str] | None,
    rows: Iterable[Iterable[object]],
    verbatim: bool = False,
    stream: TextIO | None = None,
) -> None:
    writer = csv.writer(stream or sys.stdout, lineterminator="\n")
    writer.writerows(
        row if verbatim else map(as_text, row) for row in chain([header] if header else [], rows)
    )
