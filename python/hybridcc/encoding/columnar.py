"""A large frame's slots, which are laid out in rows only when some are asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hybridcc.arrays import Array, Indices

_RUN_VALUES = 1 << 17  # So many turn from columns to rows within a core's cache.


@dataclass(frozen=True, eq=False)
class Columnar:
    """A null is NaN. Columns that held numbers already share the frame's memory."""

    columns: list[pa.ChunkedArray]
    dtype: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Indices | slice) -> Array:
        if isinstance(rows, slice):
            columns = [np.asarray(column[rows]) for column in self.columns]
        else:
            first, last = (rows.min(), rows.max()) if len(rows) else (0, 0)
            near = rows - first
            columns = [np.asarray(column[first : last + 1])[near] for column in self.columns]
        table = np.empty((len(columns[0]), len(columns)), self.dtype)
        step = max(256, _RUN_VALUES // len(columns))
        for start in range(0, len(table), step):
            run = slice(start, start + step)
            table[run] = np.array([column[run] for column in columns], self.dtype).T
        return table
