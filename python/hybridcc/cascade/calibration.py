"""Reliability curves: what a model predicted on groups of validation rows, and what happened."""

from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding.rows import quantiles

_GROUPS = 10


def of_classes(labels: Array, probabilities: Doubles, weights: Doubles) -> dict[str, Any]:
    """Of two classes, the rarer one's probability; of more, that of the most probable."""
    if probabilities.shape[1] == 2:
        label = int(np.average(labels, weights=weights) <= 0.5)
        predicted, happened = probabilities[:, label], labels == label
    else:
        label, predicted = None, probabilities.max(axis=1)
        happened = probabilities.argmax(axis=1) == labels
    # Groups of equal size would put nearly all rows that are in doubt into one.
    doubt = np.sqrt(predicted * (1 - predicted)) + 1e-3
    return {"class": label} | _curve(predicted, happened, weights, weights * doubt, None)


def of_numbers(
    targets: Doubles, predictions: Doubles, weights: Doubles, level: float | None
) -> dict[str, Any]:
    """Of the first target: its mean, or its quantile of this `level`."""
    return {"quantile": level} | _curve(predictions[:, 0], targets[:, 0], weights, weights, level)


def _curve(
    predicted: Doubles, observed: Array, weights: Doubles, sizes: Doubles, level: float | None
) -> dict[str, list[float]]:
    """Rows are grouped by prediction into equal parts of their `sizes`. Ties stay together."""
    order = predicted.argsort()
    ascending, ends = predicted[order], sizes[order].cumsum()
    edges = ascending[ends.searchsorted(ends[-1] * np.arange(1, _GROUPS) / _GROUPS)]
    curve: dict[str, list[float]] = {"predicted": [], "observed": [], "rows": []}
    for rows in np.split(order, ascending.searchsorted(edges, "right")):
        if (own := weights[rows]).any():
            found = observed[rows]
            middle = (
                (own * found).sum() / own.sum() if level is None else quantiles(found, own, level)
            )
            curve["predicted"].append(float((own * predicted[rows]).sum() / own.sum()))
            curve["observed"].append(float(middle))
            curve["rows"].append(len(rows))
    return curve
