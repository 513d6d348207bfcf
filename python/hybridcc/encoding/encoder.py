"""The one way from a caller's table to a network's inputs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import UNBOUNDED, Array, Doubles, Floats, Indices, Rows
from hybridcc.encoding import categorical
from hybridcc.encoding.columns import Column, Schema
from hybridcc.encoding.examples import Examples
from hybridcc.encoding.features import LOOKUP, RAMP, Expanded, Feature, Features
from hybridcc.encoding.frames import as_frame
from hybridcc.encoding.numeric import numeric_features
from hybridcc.encoding.rows import Sample
from hybridcc.encoding.scaling import Moments, Scaler
from hybridcc.io.archive import Contents
from hybridcc.parallel import Workers

# A column's bins move together, so at full gain they would drown out the other inputs.
_BIN_GAIN = 0.8


class Slots(NamedTuple):
    """A table that an encoder has read already."""

    values: Array


@dataclass(frozen=True, eq=False)
class InputEncoder:
    """Columns by name become slots, those become inputs, and those are scaled.

    Without `features` the slots are the inputs, and an array is never copied.
    """

    schema: Schema
    features: Features | None
    scaler: Scaler

    @classmethod
    def fit(
        cls, workers: Workers, examples: Examples, bins: int | Indices = 0
    ) -> tuple["InputEncoder", Rows]:
        """The encoder, and the examples' inputs before scaling. A collective call.

        Each quantity is also cut into `bins` linear pieces. There may be a number for each slot.
        """
        schema, table, sample = examples.schema, examples.table, examples.sample
        moments = Moments.of(workers, table, sample)
        quantities = [slot for slot, n in enumerate(schema.slots) if not n]
        features, ramps = numeric_features(
            workers,
            table,
            sample,
            quantities,
            moments,
            np.broadcast_to(bins, len(schema.slots))[quantities],
        )
        if not ramps and len(features) == len(quantities) == len(schema.slots):
            return cls(schema, None, Scaler.of(moments)), table

        statistics, start = examples.target_values[:0].shape[1], 0
        room = categorical.room_for_indicators(workers.shards.allreduce(len(sample)), schema.slots)
        for slot, n in enumerate(schema.slots):
            if n:
                codes = examples.slot(slot)
                features += categorical.indicators(
                    workers.shards, slot, n, codes, sample.weights, room
                )
            if categorical.needs_statistics(n):
                features += categorical.lookups(slot, n, statistics, start)
                start += n * statistics
        features = features or [Feature(RAMP, 0)]  # A network needs an input, if only a constant.
        blank = Features.of(features + ramps, np.zeros((1, start)))
        learned, inputs = _cross_fitted(workers, blank, examples)
        scaler = Scaler.of(_moments_of_inputs(workers, inputs, sample, moments))
        gains = np.r_[np.ones(len(features)), np.full(len(ramps), _BIN_GAIN)]
        return cls(schema, learned, replace(scaler, gain=scaler.gain * gains)), inputs

    @classmethod
    def plain(cls, workers: Workers, examples: Examples, user: str) -> "InputEncoder":
        """For a `user` that needs the columns themselves, only scaled. A collective call."""
        if odd := [column.name for column in examples.schema.columns if column.kind != "number"]:
            raise ValueError(f"{user} needs numbers, but column {odd[0]!r} does not hold them")
        moments = Moments.of(workers, examples.table, examples.sample)
        if not np.isfinite(moments.mean).all():
            raise ValueError(f"{user} needs finite numbers, but X contains NaN or infinity")
        return cls(examples.schema, None, Scaler.of(moments).covering(-UNBOUNDED, UNBOUNDED))

    def refit(self, workers: Workers, examples: Examples) -> tuple["InputEncoder", Rows]:
        """Like `fit` for a warm start: the inputs keep their meaning, and their ranges grow."""
        inputs: Rows
        features, inputs = self.features, examples.table
        if features is not None:
            features, inputs = _cross_fitted(workers, features, examples)
        moments = Moments.of(workers, inputs, examples.sample)
        return replace(self, features=features, scaler=self.scaler.covering(*moments[2:])), inputs

    @property
    def n_inputs(self) -> int:
        return len(self.scaler.gain)

    def unscaled(self, engine: _core.Engine, slots: Array) -> Array:
        return slots if self.features is None else self.features.expand(engine, slots)

    def scaled(self, engine: _core.Engine, slots: Array) -> Floats:
        return self.scaler.apply(engine, self.unscaled(engine, slots))

    def slots(self, X: Any) -> Array:
        """A table as numbers, which `unscaled` and `scaled` take a run of rows at a time."""
        if isinstance(X, Slots):
            return X.values
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and self.schema.is_numeric
        if plain and X.shape[1:] == (len(self.schema.columns),):
            return X
        return self.schema.read(as_frame(X))

    def input_of_each_slot(self) -> Indices:
        """A quantity's first input, which is the slot itself; −1 for a slot of categories."""
        if (features := self.features) is None:
            return np.arange(self.n_inputs)
        ramps, inputs = (
            np.flatnonzero(features.wiring[:, 0] == RAMP),
            np.full(len(self.schema.slots), -1),
        )
        slots, first = np.unique(features.wiring[ramps, 1], return_index=True)
        inputs[slots] = ramps[first]
        return inputs

    def slot_ranges(self) -> tuple[Doubles, Doubles]:
        """Each quantity's in training."""
        inputs = self.input_of_each_slot()
        low, high = np.r_[self.scaler.low, -UNBOUNDED], np.r_[self.scaler.high, UNBOUNDED]
        return low[inputs], high[inputs]

    def whole_inputs(self) -> Indices:
        """All but the bins, each of which is a piece of an earlier input."""
        if self.features is None:
            return np.arange(self.n_inputs)
        (kinds, sources, *_), slopes = self.features.wiring.T, self.features.constants[:, 0]
        plain = np.flatnonzero((kinds == RAMP) & (slopes == 0))
        pieces = np.delete(plain, np.unique(sources[plain], return_index=True)[1])
        return np.delete(np.arange(self.n_inputs), pieces)

    def columns_of_inputs(self) -> tuple[Indices, Indices]:
        """For each input, the place of its column, and that of any other from which it differs."""
        owners = self.schema.columns_of_slots
        if self.features is None:
            return owners, owners
        (_, sources, partners, _), slopes = self.features.wiring.T, self.features.constants[:, 0]
        return owners[sources], owners[np.where(slopes == 0, sources, partners)]

    def to_contents(self) -> Contents:
        metadata = {
            "columns": [column.to_json() for column in self.schema.columns],
            "named": self.schema.named,
        }
        features = {} if self.features is None else self.features.arrays()
        return Contents(metadata, features | self.scaler.arrays("inputs"))

    @classmethod
    def from_contents(cls, contents: Contents) -> "InputEncoder":
        metadata, arrays = contents
        schema = Schema(tuple(map(Column.from_json, metadata["columns"])), bool(metadata["named"]))
        slots = len(schema.slots)
        features = Features.read(arrays, slots) if "features/wiring" in arrays else None
        return cls(schema, features, Scaler.read(arrays, "inputs", len(features or range(slots))))


def _moments_of_inputs(
    workers: Workers, inputs: Expanded, sample: Sample, of_slots: Moments
) -> Moments:
    """An input that only repeats its slot is not measured again. A collective call."""
    wiring, constants = inputs.features.wiring, inputs.features.constants
    found = np.take(of_slots, wiring[:, 1], axis=1)
    (_, deviation, least, most), (slope, low, high, _) = found, constants.T
    unclipped = np.isfinite(deviation) & (low <= least) & (most <= high)
    if (derived := ~((wiring[:, 0] == RAMP) & (slope == 0) & unclipped)).any():
        some = replace(inputs.features, wiring=wiring[derived], constants=constants[derived])
        found[:, derived] = Moments.of(workers, replace(inputs, features=some), sample, len(wiring))
    return Moments(*found)


def _cross_fitted(
    workers: Workers, features: Features, examples: Examples
) -> tuple[Features, Expanded]:
    """The features with these rows' target statistics, and the rows' out-of-fold inputs."""
    sample, values = examples.sample, np.repeat(features.values, 1 + categorical.FOLDS, axis=0)
    folds = (1 + (examples.keys["group"] >> 32) % categorical.FOLDS).astype(np.uint8)
    lookups = features.wiring[features.wiring[:, 0] == LOOKUP]
    for slot, first in zip(*np.unique(lookups[:, 1], return_index=True), strict=True):
        found: Doubles = categorical.target_statistics(
            workers.shards,
            examples.schema.slots[slot],
            examples.slot(slot),
            examples.target_values,
            sample.weights,
            folds[sample.rows],
        )
        own = values[:, lookups[first, 3] :][:, : found.shape[1]]
        present = found[0] != 0  # A warm start's rows may lack some categories.
        own[:, present] = found[:, present]
    inputs = Expanded(workers.engine, examples.table, replace(features, values=values), folds)
    return replace(features, values=values[:1].copy()), inputs
