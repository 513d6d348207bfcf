"""When training may multiply in bytes, which is up to four times as fast as in floats.

Rounding then adds noise of about a fiftieth of a deviation to each value. That is lost in the noise
of a batch, if there are many rows, many values in each, and only classes to tell apart.
"""

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Values, empty_values
from hybridcc.models.preparation.sampling import SMALL_TABLE
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Workers

WIDE = 96  # Columns. Fewer stay floats, until a block of units has joined them.
_WIDEST = 100_000


def as_compact(engine: _core.Engine, values: Floats) -> Values:
    rows, columns = values.shape
    unchanged = Scaler.plain(np.zeros(columns), np.ones(columns))
    return unchanged.apply(engine, values, empty_values(rows, columns, True))


def may_use_bytes(precision: str, workers: Workers, rows: int, most_columns: int) -> bool:
    fast = _core.has_fast_bytes(workers.simd) and not workers.card_names
    return precision == "auto" and fast and rows > SMALL_TABLE and most_columns <= _WIDEST
