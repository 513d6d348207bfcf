"""The array types that pass between modules."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]

_CHUNK_VALUES = 1 << 22


def chunks(table: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of rows as C-contiguous floats or doubles, copied only if they are not that already."""
    dtype = np.float32 if np.can_cast(table.dtype, np.float32) else np.float64
    step = max(1, _CHUNK_VALUES // table.shape[1])
    for start in range(0, len(table), step):
        rows = slice(start, min(start + step, len(table)))
        yield rows, np.require(table[rows], dtype, ["C", "A"])
