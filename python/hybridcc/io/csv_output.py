"""Writes CSV whose text a spreadsheet will not run."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TextIO

FORMULA = r"^[-=+@\t\r]"
HARMLESS = r"^(?:[+-]+|[+-][\d.,]+(?:[eE][+-]?\d+)?|[=@])$"


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and re.match(FORMULA, cell) and not re.fullmatch(HARMLESS, cell)
    return f"'{cell}" if risky else cell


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
