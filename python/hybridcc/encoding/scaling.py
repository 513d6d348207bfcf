"""Brings inputs to a common scale, without copying the whole table."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import (
    UNBOUNDED,
    Array,
    Doubles,
    Floats,
    Indices,
    Rows,
    Values,
    chunks,
    empty_values,
    native,
    spans,
)
from hybridcc.encoding.features import NO_FOLDS, Expanded, Features
from hybridcc.encoding.rows import Sample
from hybridcc.io.archive import checked
from hybridcc.parallel import Communicator, Workers

_LARGEST_INPUT = 1e12  # Far outside any training data, and small enough that no layer overflows.


class Moments(NamedTuple):
    """Of each column. The deviation is not finite if one of its values is not."""

    mean: Doubles
    deviation: Doubles
    low: Doubles
    high: Doubles

    @classmethod
    def of(cls, workers: Workers, table: Rows, sample: Sample, width: int = 0) -> "Moments":
        """Making a row of the table may take `width` values. A collective call."""
        weights = np.bincount(sample.rows, sample.weights, len(table)).astype(np.float64)
        # Measuring from one of the rows cancels a large offset before anything is squared.
        origin = workers.shards.concatenate(table[sample.rows[:1]])[0].astype(np.float64)
        # Replicas take whole runs of rows, which are then added in order, whatever their number.
        runs = spans(len(table), max(table.shape[1], width))
        parts = workers.replicas.split(len(runs))
        each = np.zeros((len(runs), 4, table.shape[1]))
        for run in range(len(runs))[parts[workers.replicas.rank]]:
            rows = runs[run]
            _core.add_moments(workers.engine, native(table[rows]), weights[rows], origin, each[run])
        workers.replicas.share_rows(each, parts)
        with np.errstate(invalid="ignore", over="ignore"):
            everyone = workers.shards.allgather((_pool(each), weights.sum()))
            sums, squares, low, high = _pool(np.array([own for own, _ in everyone]))
            mass = sum(mass for _, mass in everyone)
            deviation = np.sqrt(np.maximum(squares / mass - (sums / mass) ** 2, 0))
            return cls(origin + sums / mass, deviation, origin + low, origin + high)


@dataclass(frozen=True, eq=False)
class Scaler:
    """``z = (clip(row, low, high) - centre) * gain``, and then ``z + z @ axes @ correction``.

    NaN counts as the centre. A constant column has no gain. Most tables need no axes.
    """

    centre: Doubles
    gain: Doubles
    low: Doubles
    high: Doubles
    axes: Floats
    correction: Floats

    @classmethod
    def of(cls, moments: Moments) -> "Scaler":
        """Nothing is known beyond the training range, so values there count as its ends."""
        mean, deviation, low, high = moments
        if not np.isfinite(deviation).all():
            raise ValueError("the values in a column are too far apart to be scaled")
        # A column that is nearly always the same, such as a rare category or a picture's corner,
        # would dominate the few rows where it differs. Its gain is lowered by a bounded factor.
        scale = np.clip((high - low) / 12, deviation, 4 * deviation)
        return replace(cls.plain(mean, scale), low=low, high=high)

    @classmethod
    def plain(cls, centre: Doubles, scale: Doubles) -> "Scaler":
        none, bound = np.zeros((len(scale), 0), np.float32), np.full(len(scale), UNBOUNDED)
        return cls(centre, _reciprocal(scale), -bound, bound, none, none.T)

    @classmethod
    def identity(cls, columns: int) -> "Scaler":
        return cls.plain(np.zeros(columns), np.ones(columns))

    @classmethod
    def read(cls, arrays: Mapping[str, Array], name: str, columns: int) -> "Scaler":
        vectors = (
            checked(arrays, f"{name}/{f.name}", np.float64, columns) for f in fields(cls)[:4]
        )
        axes = checked(arrays, f"{name}/axes", np.float32, columns, None, may_be_empty=True)
        shape = axes.shape[1], columns
        correction = checked(arrays, f"{name}/correction", np.float32, *shape, may_be_empty=True)
        return cls(*vectors, axes, correction)  # type: ignore[call-arg]

    def arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}/{field.name}": getattr(self, field.name) for field in fields(self)}

    def covering(self, low: Doubles | float, high: Doubles | float) -> "Scaler":
        """With a range that takes in this one too."""
        return replace(self, low=np.fmin(self.low, low), high=np.fmax(self.high, high))

    def parts(self) -> tuple["Scaler", "Scaler | None"]:
        """The scaling of each column alone, and the whitening that follows it, if any."""
        if not self.axes.size:
            return self, None
        plain = Scaler.identity(len(self.gain))
        return replace(self, axes=plain.axes, correction=plain.correction), replace(
            plain, axes=self.axes, correction=self.correction
        )

    @cached_property
    def kernel_arguments(self) -> tuple[Doubles, Doubles, Floats, Floats]:
        """The centre, the gain, and the range after scaling."""
        with np.errstate(over="ignore"):
            ends = (np.array([self.low, self.high]) - self.centre) * self.gain
        low, high = ends.clip(-_LARGEST_INPUT, _LARGEST_INPUT).astype(np.float32)
        return self.centre, self.gain, low, high

    def native(self, n_slots: int, features: Features | None) -> _core.Scaler:
        """It reads slots, and derives the `features` on the way. It does not whiten."""
        arrays = features and (features.wiring, features.constants, features.values)
        return _core.Scaler(*self.kernel_arguments, n_slots, arrays or None)

    def apply_together(self, workers: Workers, table: Rows, int8: bool = False) -> Values:
        """`apply`, shared among the replicas."""
        scaled = empty_values(len(table), table.shape[1], int8)
        parts = workers.replicas.split(len(table))
        self._write(workers.engine, table, mine := parts[workers.replicas.rank], scaled[mine])
        workers.replicas.share_rows(scaled, parts)
        return scaled

    def apply(
        self, engine: _core.Engine, table: Rows, chosen: Indices | None = None, int8: bool = False
    ) -> Values:
        """Scale the table, or only its `chosen` rows."""
        scaled = empty_values(len(table if chosen is None else chosen), table.shape[1], int8)
        self._write(engine, table, slice(None) if chosen is None else chosen, scaled)
        return scaled

    def _write(self, engine: _core.Engine, table: Rows, rows: Indices | slice, out: Values) -> None:
        features, folds = None, NO_FOLDS
        if isinstance(table, Expanded):
            features, folds, table = table.features, table.folds[rows], table.slots
        scaler = self.native(table.shape[1], features)
        for run, chunk in chunks(table, rows):
            _core.standardise(
                engine, chunk, scaler, folds[run], self.axes, self.correction, out[run]
            )

    def undo(self, scaled: Floats) -> Doubles:
        """The inverse of `apply`, for a scaler without axes."""
        return np.minimum(np.maximum(scaled * self.scale + self.centre, self.low), self.high)

    @cached_property
    def scale(self) -> Doubles:
        return _reciprocal(self.gain)


def mean_and_deviation(shards: Communicator, values: Array) -> tuple[Doubles, Doubles]:
    """Over the rows of all shards, for values without a large offset. A collective call."""
    values = values.astype(np.float64)
    mine = [np.full(values.shape[1], len(values)), values.sum(axis=0), (values**2).sum(axis=0)]
    count, total, squares = shards.allreduce(np.array(mine))
    return total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))


def _pool(moments: Doubles) -> Doubles:
    """Joins several sets of sums, sums of squares, least offsets and greatest offsets."""
    low, high = moments[:, 2].min(axis=0, initial=0), moments[:, 3].max(axis=0, initial=0)
    return np.vstack([moments[:, :2].sum(axis=0), low, high])


def _reciprocal(values: Doubles) -> Doubles:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
