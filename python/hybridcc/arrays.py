"""The array types that pass between modules."""

import hashlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
# Scaled rows: float32, or int8 with an offset of 128, and one more byte for an exponent.
Values = NDArray[Any]

UNBOUNDED = 1e150  # In place of infinity, which a model file does not hold.
_CHUNK_VALUES = 1 << 22


class Rows(Protocol):
    """An array, or something that makes an array of the rows that it is asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> Array: ...


def spans(rows: int, columns: int) -> list[slice]:
    """Runs of rows that are small enough to copy."""
    step = max(1, _CHUNK_VALUES // columns)
    return [slice(start, start + step) for start in range(0, rows, step)]


def empty_values(rows: int, columns: int, int8: bool) -> Values:
    return np.empty((rows, columns + int8), np.uint8 if int8 else np.float32)


def columns_of(values: Values) -> int:
    return values.shape[1] - int(values.dtype == np.uint8)


def is_native(table: Array) -> bool:
    flags, dtype = table.flags, table.dtype
    return dtype.char in "fd" and dtype.isnative and flags.c_contiguous and flags.aligned


def native(table: Array) -> Array:
    """As C-contiguous floats or doubles, copied only if it is not that already."""
    if is_native(table):
        return table
    dtype = np.float32 if np.can_cast(table.dtype, np.float32) else np.float64
    return np.require(table, dtype, ["C", "A"])


def chunks(table: Rows, rows: Indices | slice = slice(None)) -> Iterator[tuple[slice, Array]]:
    """Runs of ``table[rows]``, with their places in it. Gathered ones fit a core's cache."""
    if isinstance(rows, slice):
        first, last, _ = rows.indices(len(table))
        for run in spans(last - first, table.shape[1]):
            yield run, native(table[first + run.start : min(first + run.stop, last)])
    else:
        for run in spans(len(rows), 16 * table.shape[1]):
            yield run, native(table[rows[run]])


def digest(*arrays: Array) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()
