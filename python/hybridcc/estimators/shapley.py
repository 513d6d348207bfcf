"""Explains a classifier of any kind, by asking it about rows between a reference and each row."""

from collections.abc import Callable

import numpy as np

from hybridcc.arrays import Array, Doubles, spans
from hybridcc.cascade.contributions import centred
from hybridcc.encoding.encoder import InputEncoder

_STEPS = 64  # A table of few columns gets several orders, up to about so many steps a row.


def sampled_shapley_values(
    logits: Callable[[Array], Array], encoder: InputEncoder, rows: Array, widest: int
) -> Doubles:
    """Rows × (columns + 1) × classes. The reference has the mean of each input.

    Columns take the row's values one at a time, in a fixed random order and in its reverse. That
    is exact where no more than two columns act together. `logits` holds `widest` values a row.
    """
    columns, owners = np.unique(encoder.columns_of_inputs()[0], return_inverse=True)
    reference, rng = encoder.scaler.centre, np.random.default_rng(0)
    orders = [rng.permutation(len(columns)) for _ in range(max(1, _STEPS // (2 * len(columns))))]
    orders += [len(columns) - 1 - turns for turns in orders]
    baseline = centred(logits(reference[None]))
    result = np.zeros((len(rows), len(encoder.schema.columns) + 1, baseline.shape[1]))
    row, step = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    for turns in orders:
        path = [
            logits(np.where(turns[owners] <= step[some, None], rows[row[some]], reference))
            for some in spans(len(row), widest)
        ]
        values = centred(np.concatenate(path)).reshape(len(rows), len(columns), -1)
        first = np.broadcast_to(baseline, (len(rows), *baseline.shape))
        result[:, columns] += np.diff(values, axis=1, prepend=first)[:, turns] / len(orders)
    result[:, -1] = baseline
    return result
