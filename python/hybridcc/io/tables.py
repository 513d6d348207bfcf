"""Opens CSV, TSV, Parquet and NPZ files as tables with named columns."""

import csv
import logging
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from hybridcc.arrays import Array
from hybridcc.io.cells import Column, TableError
from hybridcc.io.delimited import fold, read_delimited
from hybridcc.io.npy import read_npy

log = logging.getLogger(__name__)

MOST_BYTES = 64 << 30


@dataclass(frozen=True)
class Table:
    """`frame` is indexed by row number."""

    path: Path
    frame: pd.DataFrame
    decimal_commas: bool = False  # Whether its numbers may have them.
    is_npz: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.names:
            groups[fold(name)].append(name)
        return groups

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        matches = self._by_folded_name.get(fold(name), [])
        matches = [match for match in matches if match == name] or matches
        if len(matches) > 1:
            raise TableError(f"{self.path}: {len(matches)} columns are named {name!r}")
        if not matches:
            near = get_close_matches(name, self.names[:1000], n=1)
            shown = ", ".join(self.names[:12]) + (", …" if len(self.names) > 12 else "")
            hint = f"did you mean {near[0]!r}? " if near else ""
            if len(self.names) == 1:
                hint = "commas, tabs, semicolons or bars must separate the columns; "
            raise TableError(f"{self.path}: there is no column {name!r}; {hint}it has {shown}")
        return matches[0]

    def column(self, name: str) -> Column:
        return Column(self.path, self.frame[self.find(name)], self.decimal_commas)


def read_table(path: Path, expected: Collection[str] = ()) -> Table:
    """Read a table, whatever its extension. `expected` names help to find the header."""
    if path.exists() and not path.is_file():
        raise TableError(f"{path}: a table must be a regular file, not a folder or a pipe")
    with path.open("rb") as stream:
        magic = stream.read(4)
    try:
        _check_size(path.stat().st_size)
        if magic == b"PAR1":
            table = Table(path, _read_parquet(path))
        elif magic == b"PK\x03\x04":
            table = Table(path, _read_npz(path), is_npz=True)
        else:
            frame, separator = read_delimited(path, expected)
            table = Table(path, _without_blanks(path, frame), separator != ",")
    except UnicodeDecodeError as error:
        raise TableError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, csv.Error, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(f"{path}: {error}") from error
    if not len(table.frame):
        raise TableError(f"{path}: it has no rows of data")
    return table


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it holds {size >> 30} GiB, and the limit is {MOST_BYTES >> 30} GiB")


def _without_blanks(path: Path, frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, and columns without a name: a trailing separator, or pandas' index."""
    if frame.shape[1] == 1:  # Here "" is how a row with an empty cell is written.
        blank = frame.iloc[:, 0].str.isspace().fillna(True).to_numpy(bool)
    else:
        blank = np.ones(len(frame), bool)
        for _, cells in frame.items():
            blank &= (cells.str.strip() == "").fillna(True).to_numpy(bool)
            if not blank.any():
                break
    if len(inner := np.flatnonzero(np.trim_zeros(~blank, "b") == 0)):
        first = frame.index[inner[0]]
        log.warning("%s: skipped empty rows (%d, from row %d on)", path, len(inner), first)
    named = frame.loc[:, frame.columns != ""]
    return named[~blank] if blank.any() else named


def _read_parquet(path: Path) -> pd.DataFrame:
    file = parquet.ParquetFile(path)
    _check_size(file.metadata.num_rows * file.metadata.num_columns * 4)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    frame = file.read(names).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def _read_npz(path: Path) -> pd.DataFrame:
    """The columns of X are named x0, x1, …; y is named y, or y0, y1, … if it has several."""
    arrays: dict[str, Array] = {}
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if fold(entry.filename) in ("x.npy", "y.npy"):
                _check_size(entry.file_size)
                with archive.open(entry) as member:
                    arrays[fold(entry.filename)[0]] = read_npy(member, entry.file_size)
    if "x" not in arrays:
        raise ValueError("an NPZ file needs an array X; save a workbook as CSV instead")
    if arrays["x"].ndim != 2 or arrays["x"].dtype.kind not in "biuf":
        raise ValueError("X must be a two-dimensional array of numbers")
    frame = pd.DataFrame(arrays["x"], copy=False).add_prefix("x")
    if "y" in arrays:
        y = arrays["y"]
        if y.ndim not in (1, 2) or len(y) != len(frame):
            raise ValueError(f"X has {len(frame)} rows, but y has the shape {y.shape}")
        targets = pd.DataFrame(y.astype(str) if y.dtype.kind == "S" else y).add_prefix("y")
        frame = pd.concat(
            [frame, targets.set_axis(["y"], axis=1) if y.size == len(y) else targets], axis=1
        )
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame
