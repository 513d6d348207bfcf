"""Brings the caller's columns to a common scale, without copying the whole table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hybridcc import _core
from hybridcc.arrays import (
    Array,
    Doubles,
    Floats,
    Indices,
    Values,
    chosen_chunks,
    chunks,
    empty_values,
    native,
    spans,
)
from hybridcc.io.archive import checked, under
from hybridcc.models.preparation.sampling import Sample
from hybridcc.parallel import Communicator, Workers

_LARGEST_INPUT = 1e12  # Far outside any training data, and small enough that no layer overflows.


@dataclass(frozen=True)
class Scaler:
    """``z = (row - centre) * gain`` within ``±limit``, then ``z + z @ axes @ correction``.

    A constant column has no gain. Most tables need no axes.
    """

    centre: Doubles
    gain: Doubles
    limit: Floats
    axes: Floats
    correction: Floats

    @classmethod
    def fit(cls, workers: Workers, table: Array, sample: Sample) -> "Scaler":
        """A collective call."""
        weights = np.bincount(sample.rows, sample.weights, len(table)).astype(np.float64)
        # Measuring from one of the rows cancels a large offset before anything is squared.
        origin = workers.shards.concatenate(table[sample.rows[:1]])[0].astype(np.float64)
        # Replicas take whole runs of rows, which are then added in order, whatever their number.
        runs = spans(*table.shape)
        parts = workers.replicas.split(len(runs))
        each = np.zeros((len(runs), 4, table.shape[1]))
        for run in range(len(runs))[parts[workers.replicas.rank]]:
            rows = runs[run]
            _core.add_moments(workers.engine, native(table[rows]), weights[rows], origin, each[run])
        workers.replicas.share_rows(each, parts)
        of_shards, masses = zip(
            *workers.shards.allgather((_pool(each), weights.sum())), strict=True
        )
        moments = _pool(np.array(of_shards))
        if not np.isfinite(moments).all():
            column = np.argmin(np.isfinite(moments).all(axis=0))
            raise ValueError(f"the values in column {column} are too far apart to be scaled")
        mean, square = moments[:2] / sum(masses)
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        # A column that is nearly always the same, such as a rare category or a picture's corner,
        # would shout on the few rows where it differs. Damp it by a bounded factor.
        scale = np.clip((moments[3] - moments[2]) / 12, deviation, 4 * deviation)
        return cls.plain(origin + mean, scale)

    @classmethod
    def plain(cls, centre: Doubles, scale: Doubles) -> "Scaler":
        none = np.zeros((len(scale), 0), np.float32)
        limit = np.full(len(scale), _LARGEST_INPUT, np.float32)
        return cls(centre, _reciprocal(scale), limit, none, none.T)

    @classmethod
    def for_inputs(cls, workers: Workers, table: Array, sample: Sample) -> "Scaler":
        scaler = cls.fit(workers, table, sample).without_sentinels(workers.shards, table, sample)
        return scaler._with_components_in_proportion()

    def _with_components_in_proportion(self) -> "Scaler":
        """Columns that are centred, and ever smaller, are principal components.

        The last ones are mostly noise, so they are left smaller than the first, within a bound.
        """
        scale = self.scale
        if len(scale) < 10 or (np.abs(self.centre) > scale / 2).any() or scale[0] <= 2 * scale[-1]:
            return self
        if np.corrcoef(scale.argsort(kind="stable"), np.arange(len(scale)))[0, 1] > -0.95:
            return self
        shares = np.maximum(scale / np.sqrt(np.square(scale).mean()), 0.25)
        return replace(self, gain=self.gain * shares, limit=(self.limit * shares).astype("f4"))

    @classmethod
    def read(cls, arrays: Mapping[str, Array], name: str, columns: int) -> "Scaler":
        axes = checked(arrays, f"{name}/axes", np.float32, columns, None, may_be_empty=True)
        return cls(
            checked(arrays, f"{name}/centre", np.float64, columns),
            checked(arrays, f"{name}/gain", np.float64, columns),
            checked(arrays, f"{name}/limit", np.float32, columns),
            axes,
            checked(
                arrays, f"{name}/correction", np.float32, axes.shape[1], columns, may_be_empty=True
            ),
        )

    def arrays(self, name: str) -> dict[str, Array]:
        return under(name, vars(self))

    def without_sentinels(self, shards: Communicator, table: Array, sample: Sample) -> "Scaler":
        """Rescale columns where a few values, such as 999 for "unknown", lie far beyond a gap.

        They would flatten all the others. They are capped at twice the largest ordinary value.
        A collective call.
        """
        some = sample.rows[:: 1 + shards.total(len(sample)) // 200]
        glimpse = np.sort(shards.concatenate(table[some]), axis=0).astype(np.float64)
        low, middle, high = glimpse[np.array([1, 5, 9]) * len(glimpse) // 10]
        centre, gain, limit = self.centre.copy(), self.gain.copy(), self.limit.copy()
        # Only a column whose scale dwarfs the spread of its bulk can be one.
        suspects = (high > low) & (gain * (high - low) < 0.5)
        for column in np.flatnonzero(suspects):
            fence = 10 * (high[column] - low[column])
            if _gap(Communicator(), glimpse[:, column] - middle[column], fence) < 10:
                continue
            offsets = table[sample.rows, column].astype(np.float64) - middle[column]
            if 10 <= _gap(shards, offsets, fence) < np.inf:
                ordinary = offsets[np.abs(offsets) <= fence]
                mean, deviation = mean_and_deviation(shards, ordinary)
                centre[column], gain[column] = middle[column] + mean, 1 / deviation
                farthest = max(shards.allgather(np.abs(ordinary - mean).max(initial=0)))
                limit[column] = 2 * farthest * gain[column]
        return replace(self, centre=centre, gain=gain, limit=limit)

    def ignored_but_varying(self, table: Array) -> Indices:
        """The columns that were constant, and in this table are not that constant."""
        constant = np.flatnonzero(self.gain == 0)
        return constant[(table[:, constant] != self.centre[constant]).any(axis=0)]

    def apply_together(self, workers: Workers, table: Array, compact: bool = False) -> Values:
        """`apply`, shared among the replicas."""
        scaled = empty_values(len(table), table.shape[1], compact)
        parts = workers.replicas.split(len(table))
        mine = parts[workers.replicas.rank]
        self.apply(workers.engine, table[mine], scaled[mine])
        workers.replicas.share_rows(scaled, parts)
        return scaled

    def apply(
        self,
        engine: _core.Engine,
        table: Array,
        out: Values | None = None,
        chosen: Indices | None = None,
    ) -> Values:
        """Scale the table, or only its `chosen` rows."""
        scaled = np.empty(table.shape, np.float32) if out is None else out
        for rows, chunk in chunks(table) if chosen is None else chosen_chunks(table, chosen):
            _core.standardise(
                engine,
                chunk,
                self.centre,
                self.gain,
                self.limit,
                self.axes,
                self.correction,
                scaled[rows],
            )
        return scaled

    def chosen(self, engine: _core.Engine, table: Array, rows: Indices) -> Floats:
        return self.apply(engine, table, np.empty((len(rows), table.shape[1]), np.float32), rows)

    def undo(self, scaled: Floats) -> Doubles:
        """The inverse of `apply`, for a scaler without axes."""
        return scaled * self.scale + self.centre

    @property
    def scale(self) -> Doubles:
        return _reciprocal(self.gain)


def mean_and_deviation(shards: Communicator, values: Array) -> tuple[Doubles, Doubles]:
    """Over the rows of all shards, for values without a large offset. A collective call."""
    values = values.astype(np.float64)
    count, total, squares = shards.total(np.array([(values**k).sum(axis=0) for k in range(3)]))
    return total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))


def _pool(moments: Doubles) -> Doubles:
    """Joins several sets of sums, sums of squares, least offsets and greatest offsets."""
    low, high = moments[:, 2].min(axis=0, initial=0), moments[:, 3].max(axis=0, initial=0)
    return np.vstack([moments[:, :2].sum(axis=0), low, high])


def _gap(shards: Communicator, offsets: Doubles, fence: float) -> float:
    """The nearest distance beyond the fence, over the farthest within it."""
    sizes = np.abs(offsets)
    mine = sizes[sizes > fence].min(initial=np.inf), sizes[sizes <= fence].max(initial=0)
    beyond, within = np.transpose(shards.allgather(mine))
    return beyond.min() / within.max()


def _reciprocal(values: Doubles) -> Doubles:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
