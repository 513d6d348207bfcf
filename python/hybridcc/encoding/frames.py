"""One view of pandas and polars frames, Arrow tables, arrays and sparse matrices."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from hybridcc.arrays import Array
from hybridcc.io.table import fold

MOST_SPARSE_CELLS = 1 << 32
_FEW_ROWS = 32


@dataclass(frozen=True)
class Frame:
    """Columns are converted only when they are asked for."""

    names: list[str] | None
    shape: tuple[int, ...]
    column: Callable[[int], pa.ChunkedArray]
    matrix: Array | None = None  # All the cells, if all are plain numbers.
    objects: Callable[[], list[list[Any]]] | None = None  # Each column's cells, if there are few.

    @property
    def n_rows(self) -> int:
        return self.shape[0]

    @property
    def n_columns(self) -> int:
        return self.shape[1]


def positions_of(names: list[str], wanted: Sequence[str]) -> list[int]:
    """Where the columns of these names are. Letter case counts only where it must."""
    if names == wanted:
        return list(range(len(wanted)))
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(fold(name), []).append(place)
    positions = []
    for name in wanted:
        found = places.get(fold(name), [])
        found = [place for place in found if names[place] == name] or found
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name!r}")
        if not found:
            near = get_close_matches(name, names[:1000], n=1)
            hint = f"; is it {near[0]!r}?" if near else ""
            raise ValueError(f"there is no column {name!r} among the feature names{hint}")
        positions += found
    return positions


def is_frame(X: Any) -> bool:
    return _is_pandas(X) or (hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"))


def as_frame(X: Any) -> Frame:
    if _is_pandas(X):
        plain = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in X.dtypes.tolist())
        names = list(map(str, labels := X.columns.tolist()))
        return Frame(
            None if labels == list(range(X.shape[1])) else _distinct(names),
            X.shape,
            cache(lambda place: as_column(X.iloc[:, place])),
            X.to_numpy() if plain else None,
            (lambda: X.to_numpy(object).T.tolist()) if len(X) <= _FEW_ROWS else None,
        )
    if is_frame(X):
        table = X if isinstance(X, pa.Table) else pa.table(X)
        objects = (
            (lambda: [_plain_cells(cells) for cells in table.columns])
            if len(table) <= _FEW_ROWS
            else None
        )
        return Frame(
            table.column_names, table.shape, lambda place: as_column(table[place]), None, objects
        )
    if hasattr(X, "toarray"):
        if X.shape[0] * X.shape[1] > MOST_SPARSE_CELLS:
            raise ValueError(
                f"a sparse matrix is made dense, and may have {MOST_SPARSE_CELLS:,} cells; this "
                f"one is {X.shape[0]:,} × {X.shape[1]:,}, so reduce it first, as by TruncatedSVD"
            )
        X = X.toarray()
    cells = np.asarray(X)
    if np.ma.is_masked(X):
        cells = np.where(X.mask, np.nan, cells)
    if cells.ndim != 2:
        if cells.size:
            raise ValueError(f"X must have rows and columns, not the shape {cells.shape}")
        cells = cells.reshape(0, 0)
    matrix = cells if cells.dtype.kind in "biuf" else None
    return Frame(None, cells.shape, lambda place: as_column(cells[:, place]), matrix)


def as_column(values: Any) -> pa.ChunkedArray:
    """In Arrow, with NaN as null, and all kinds of text as `large_string`."""
    if not isinstance(values, pa.ChunkedArray):
        if type(getattr(values, "dtype", None)).__name__ == "SparseDtype":
            values = np.asarray(values)
        if (
            type(getattr(getattr(values, "dtype", None), "categories", None)).__name__
            == "IntervalIndex"
        ):
            values = values.astype(str).astype("category")  # From pandas.cut.
        try:
            values = pa.chunked_array(pa.array(values, from_pandas=True))
        except (pa.ArrowException, TypeError, OverflowError):  # Objects of several types.
            values = pa.chunked_array([[str(cell) for cell in values]], pa.large_string())
    kind = values.type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return values.cast(pa.dictionary(pa.int64(), pa.large_string()))
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        return values.cast(pa.large_string())
    return values


def _plain_cells(cells: pa.ChunkedArray) -> list[Any]:
    """Nones, which only Arrow's path reads, for dates or text that Python cannot hold."""
    with suppress(ValueError, OverflowError):
        return cells.to_pylist()
    return [None] * len(cells)


def _is_pandas(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        name, times = Counter(names).most_common(1)[0]
        raise ValueError(f"{times} columns are named {name!r}")
    return names
