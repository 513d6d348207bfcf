"""Writes an Arrow table as CSV, by the rules of csv_output.py."""

import io
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hybridcc.io.csv_output import FORMULA, HARMLESS, write_csv


def as_csv(table: pa.Table, header: bool, verbatim: bool = False) -> str:
    """Like `write_csv`, for many rows. A null is an empty cell."""
    columns = [cells if verbatim else _all_as_text(cells) for cells in table.columns]
    table = pa.table([cells.cast(pa.string()) for cells in columns], table.column_names)
    write_csv(table.column_names if header else None, [], verbatim, text := io.StringIO())
    # Arrow quotes all text or none, and would write a lone empty cell as a line that readers skip.
    if table.num_columns > 1 or not table[0].null_count:
        options = arrow_csv.WriteOptions(include_header=False, quoting_style="none")
        with suppress(pa.ArrowInvalid):
            arrow_csv.write_csv(table, rows := io.BytesIO(), options)
            return text.getvalue() + rows.getvalue().decode()
    write_csv(None, zip(*(cells.to_pylist() for cells in table.columns), strict=True), True, text)
    return text.getvalue()


def _all_as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells
    formula, harmless = (pc.match_substring_regex(cells, form) for form in (FORMULA, HARMLESS))
    return pc.if_else(pc.and_not(formula, harmless), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
