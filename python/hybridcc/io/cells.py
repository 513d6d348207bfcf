"""Turns one column's cells into numbers or words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array, Doubles

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_COMMA_NUMBER = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2},\d{3}$"
# A number in dress: 1,234.50, 1 234, $5, 12%, (3), −4.
_DRESSED = r"^[(+\-−]?[$€£¥]?\s?[\-−]?\d[\d.,'\s\x{a0}\x{202f}]*[%$€£¥)\-]?$"
# What R, pandas, databases and spreadsheets write for a missing number.
_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "?"])


class TableError(ValueError):
    """A table cannot be used. The message names the file and the cause."""


@dataclass(frozen=True)
class Column:
    """`cells` is indexed by row number, less `rows_before()`."""

    path: Path
    cells: pd.Series
    decimal_commas: bool
    rows_before: Callable[[], int]
    known_signs: frozenset[str] | None

    @property
    def name(self) -> str:
        return str(self.cells.name)

    def refuse(self, where: Array, cause: str) -> NoReturn:
        """Raise an error about the first cell at which `where` is true."""
        place = int(np.argmax(where))
        cause = cause.replace("{}", repr(self._text[place].as_py()[:60]), 1)
        row = self.rows_before() + self.cells.index[place]
        raise TableError(f"{self.path}: row {row}, column {self.name!r}: {cause}")

    @cached_property
    def _arrow(self) -> pa.ChunkedArray:
        values = pa.array(self.cells, from_pandas=True)
        return (
            values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values
        )

    @cached_property
    def _text(self) -> pa.ChunkedArray:
        if pa.types.is_boolean(self._arrow.type):
            return pc.if_else(self._arrow, "True", "False").fill_null("")
        try:
            return pc.utf8_trim_whitespace(self._arrow.cast(pa.string())).fill_null("")
        except pa.ArrowException as error:
            raise TableError(
                f"{self.path}: column {self.name!r} holds {self._arrow.type}, not numbers or text"
            ) from error

    def _matches(self, pattern: str) -> Array:
        return np.asarray(pc.match_substring_regex(self._text, pattern))

    def words(self) -> tuple[list[str], Array]:
        """The distinct cells as typed, and each row's place among them."""
        distinct = pc.unique(self._text)
        return distinct.to_pylist(), np.asarray(pc.index_in(self._text, distinct))

    @cached_property
    def parsed(self) -> tuple[Doubles, Array]:
        """The numbers, with NaN where there is none; and which cells hold something else."""
        try:
            if not pa.types.is_temporal(self._arrow.type):
                values = np.asarray(self._arrow.cast(pa.float64(), safe=False))
                return np.where(np.isinf(values), np.nan, values), np.isinf(values)
        except pa.ArrowException:
            pass  # Not every cell is a plain number.
        text = self._plain_text()
        numeric = pc.match_substring_regex(text, _NUMBER)
        values = np.asarray(pc.if_else(numeric, text, "nan").cast(pa.float64()))
        missing = np.asarray(pc.is_in(pc.utf8_lower(text), _MISSING))
        return np.where(np.isinf(values), np.nan, values), ~np.isfinite(values) & ~missing

    def _plain_text(self) -> pa.ChunkedArray:
        if self._matches(r"(?i)^(true|false|)$").all():
            truth = pc.replace_substring(pc.utf8_lower(self._text), "true", "1")
            return pc.replace_substring(truth, "false", "0")
        if not self.decimal_commas or (self.known_signs or self.comma_signs()) != {"comma"}:
            return self._text  # Any commas are ambiguous, so their cells are refused.
        return pc.replace_substring(self._text, ",", ".")

    def comma_signs(self) -> frozenset[str]:
        """Which decimal signs it surely has. A comma before three digits could group thousands."""
        signs = {
            "comma": (self._matches(_COMMA_NUMBER) & ~self._matches(_GROUPED)).any(),
            "point": self._matches(r"^[+-]?\d*\.\d").any(),
        }
        return frozenset(sign for sign, found in signs.items() if found)

    def lead_of_numbers(self) -> int:
        """How many more of its filled cells look like numbers than like words."""
        values, odd = self.parsed
        dressed = (odd & self._matches(_DRESSED)).sum() if odd.any() else 0
        return int(np.isfinite(values).sum() + dressed - (odd.sum() - dressed))

    def numbers(self, advice: str = "") -> Doubles:
        """NaN for an empty cell; anything else that is not a finite number is refused."""
        values, odd = self.parsed
        if not odd.any():
            return values
        if (dressed := odd & self._matches(_DRESSED)).any():
            self.refuse(
                dressed,
                "{} is not a plain number; write it with a decimal point, and without thousands "
                "separators or signs of currency",
            )
        self.refuse(odd, "{} is not a finite number" + advice)
