"""Chooses the inputs that columns of quantities give."""

from itertools import pairwise

import numpy as np

from hybridcc.arrays import UNBOUNDED, Array, Doubles, Rows, spans
from hybridcc.encoding.features import INDICATOR, RAMP, Feature
from hybridcc.encoding.rows import Sample, gather_first
from hybridcc.encoding.scaling import Moments
from hybridcc.parallel import Workers, one_blas_thread

_BINS_IF_SQUEEZED = 8
_NEARLY_EQUAL = 0.99  # The correlation of two columns whose difference a network could not see.
_MOST_PAIRED = 512  # Columns. Comparing them takes their square.


def numeric_features(
    workers: Workers, table: Rows, sample: Sample, slots: list[int], moments: Moments, bins: Array
) -> tuple[list[Feature], list[Feature]]:
    """Whole columns with their gaps and differences, and then their bins. A collective call."""
    count = int(np.clip((1 << 17) // table.shape[1], 256, 4096))
    subsample = gather_first(workers.shards, table, sample, count)[:, slots].astype(np.float64)
    subsample[np.isinf(subsample)] = np.nan
    ordered, known = np.sort(subsample, axis=0), np.isfinite(subsample).sum(axis=0)

    def quantiles(parts: int) -> Doubles:
        places = np.linspace(0, 1, parts + 1)[:, None] * (known - 1).clip(0)
        return np.nan_to_num(np.take_along_axis(ordered, places.round().astype(int), axis=0))

    medians, deviations = quantiles(2)[1], moments.deviation[slots]
    whole = [Feature(RAMP, slot, fill=fill) for slot, fill in zip(slots, medians, strict=True)]
    odd = np.flatnonzero(~np.isfinite(deviations))
    for place, found in zip(
        odd, _ranges_and_gaps(workers, table, sample, np.take(slots, odd)), strict=True
    ):
        whole[place], *indicators = _with_indicators(whole[place], *found)
        whole += indicators
        deviations[place] = np.std(ordered[: max(1, known[place]), place])
    if len(slots) <= _MOST_PAIRED:
        whole += workers.comm.broadcast(_differences(subsample, slots))

    # A value that most rows have, such as 0, would take most of the knots.
    spare = np.zeros(ordered.shape, bool)
    spare[1:] = (ordered[1:] == ordered[:-1]) & (ordered[1:] == medians)
    spare &= spare.sum(axis=0) > known / 2
    ordered, known = np.sort(np.where(spare, np.nan, ordered), axis=0), known - spare.sum(axis=0)
    # A long tail, or a few values such as 999, squeeze most rows into a sliver of the scale.
    widths = np.diff(quantiles(_BINS_IF_SQUEEZED), axis=0)
    squeezed = ((widths > 0) & (widths < 0.05 * deviations)).mean(axis=0) >= 0.5
    wanted, ramps = np.maximum(bins, squeezed * _BINS_IF_SQUEEZED), []
    edges = {parts: quantiles(parts) for parts in set(wanted.tolist()) if parts > 1}
    for place in np.flatnonzero(wanted > 1):
        if len(knots := np.unique(edges[wanted[place]][:, place])) > 2:
            ramps += [
                whole[place]._replace(low=low, high=high, fill=np.clip(medians[place], low, high))
                for low, high in pairwise(knots)
            ]
    return whole, ramps


def _ranges_and_gaps(workers: Workers, table: Rows, sample: Sample, slots: Array) -> Doubles:
    """For each slot: its finite range, and whether it has gaps, −∞ and +∞."""
    if not len(slots):
        return np.empty((0, 5))
    found = np.full((5, len(slots)), -UNBOUNDED)
    used = np.bincount(sample.rows, minlength=len(table)) > 0
    for rows in spans(*table.shape):
        cells = table[rows][:, slots][used[rows]].astype(np.float64)
        ends = (np.max(v, 0, where=np.isfinite(v), initial=-UNBOUNDED) for v in (-cells, cells))
        seen = (test(cells).any(axis=0) for test in (np.isnan, np.isneginf, np.isposinf))
        found = np.maximum(found, [*ends, *seen])
    return np.max(workers.shards.allgather(found), axis=0).T * [-1, 1, 1, 1, 1]


def _with_indicators(
    column: Feature, low: float, high: float, gaps: float, below: float, above: float
) -> list[Feature]:
    """An infinity counts as the nearest finite value. Both it and a gap get an indicator."""
    low, high = (low, high) if low <= high else (0, 0)
    indicator = Feature(INDICATOR, column.source)
    return [
        column._replace(low=low if below else column.low, high=high if above else column.high),
        *[indicator._replace(low=1, high=0, fill=1)] * int(gaps),
        *[indicator._replace(low=low, high=high, fill=1)] * int(below or above),
    ]


def _differences(subsample: Doubles, slots: list[int]) -> list[Feature]:
    """For each column that nearly repeats an earlier one, as an end does a start, what it adds."""
    known = np.isfinite(subsample)
    means = np.where(known, subsample, 0).sum(axis=0) / known.sum(axis=0).clip(1)
    centred = np.where(known, subsample - means, 0)
    centred /= np.abs(centred).max(axis=0).clip(1e-300)
    with one_blas_thread():
        squares = np.square(centred).T @ known
        correlations = np.tril(centred.T @ centred, -1) / np.sqrt(squares * squares.T + 1e-300)
    features = []
    for place in np.flatnonzero(np.abs(correlations).max(axis=1, initial=0) > _NEARLY_EQUAL):
        partner = np.abs(correlations[place]).argmax()
        own, other = subsample[known[:, place] & known[:, partner]][:, [place, partner]].T
        if len(np.unique(other)) < 20:  # Few values agree by chance.
            continue
        slope = np.cov(own, other)[0, 1] / np.var(other, ddof=1)
        # An exact difference stays true when both columns move on, as timestamps do.
        if np.std(own - np.sign(slope) * other) <= 1.05 * np.std(own - slope * other):
            slope = np.sign(slope)
        if np.std(rest := own - slope * other) > 1e-6 * np.std(own):  # More than rounding.
            features.append(
                Feature(RAMP, slots[place], slots[partner], slope=slope, fill=np.median(rest))
            )
    return features
