"""Writes a workbook's sheet as CSV, so that both have one reader of titles, headers and gaps."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import python_calamine as calamine

from hybridcc.io.header import PREVIEW_ROWS
from hybridcc.io.source import check_expansion
from hybridcc.io.table import fold

_MOST_CELLS = 100_000_000
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')


def check_workbook(archive: zipfile.ZipFile, size: int) -> None:
    """calamine holds a sheet's whole rectangle, however few of its cells are filled."""
    check_expansion(sum(entry.file_size for entry in archive.infolist()), size)
    for name in archive.namelist():
        with archive.open(name) as stream:
            extent = _EXTENT.search(stream.read(4096))
        if extent:
            columns = sum((letter - 64) * 26**i for i, letter in enumerate(extent[1][::-1]))
            if columns * int(extent[2]) > _MOST_CELLS:
                raise ValueError(f"a sheet spans more than the limit of {_MOST_CELLS:,} cells")


def sheet_as_csv(file: Path, expected: Collection[str]) -> Iterator[bytes]:
    """Of the visible sheets with cells, the first that has most of the `expected` names."""
    wanted = set(map(fold, expected))

    def fit(sheet: calamine.CalamineSheet) -> tuple[int, bool]:
        head = {fold(_text(cell)) for row in sheet.to_python(nrows=PREVIEW_ROWS) for cell in row}
        return len(wanted & head), bool(head)

    try:
        with file.open("rb") as stream, calamine.load_workbook(stream) as book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            sheet = max(
                (book.get_sheet_by_name(n, load_merged_cells=False) for n in names), key=fit
            )
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except calamine.CalamineError as error:
        raise ValueError(f"this workbook cannot be read: {error}") from error
    # Beside text such as 1,5 the number 1.234 would pass for thousands, which 1.2340 cannot.
    commas = (re.fullmatch(r"\W*[\d. ]+,\d+\W*", c) for row in rows for c in row if type(c) is str)
    zero = "0" if any(commas) else ""
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(_text(cell, zero) for cell in row)
        yield line.getvalue().encode()


def _text(cell: Any, zero: str = "") -> str:
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + zero if text[-4:-3] == "." else text
    return str(cell)
