"""The arithmetic of contributions: from inputs to columns, and their averages."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats, Indices
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.scaling import Scaler
from hybridcc.io.archive import checked, under

_MOST_ROWS, _LEAST_ROWS = 1000, 32
_MOST_VALUES = 1 << 22
_PROBES = np.array([-1.5, -0.5, 0.5, 1.5])  # Deviations, at which an input's slope is measured.


def rows_to_average(n_inputs: int, n_outputs: int) -> int:
    return min(max(_MOST_VALUES // (n_inputs * n_outputs), _LEAST_ROWS), _MOST_ROWS)


class TrainingRows(NamedTuple):
    """A sample, which is never saved. Averaging over it can wait, so that a fit need not."""

    slots: Array
    weights: Doubles


class Averages(NamedTuple):
    """Of the contributions on training rows, in the units of the network's outputs."""

    means: Doubles  # For each output and column.
    importances: Doubles  # Each column's share of the mean distance from those.

    @classmethod
    def of(cls, contributions: Doubles, weights: Doubles | None = None) -> "Averages":
        means = np.average(contributions, 0, weights)
        sizes = np.average(np.abs(contributions - means).sum(axis=1), 0, weights)
        return cls(means, sizes / (sizes.sum() or 1))

    @classmethod
    def guessed(
        cls, contributions: Callable[[Floats], Doubles], scaler: Scaler, n_outputs: int
    ) -> "Averages":
        """For a file that has none: the inputs are taken to be normal and independent."""
        shape = rows_to_average(len(scaler.gain), n_outputs), len(scaler.gain)
        scaled = np.random.default_rng(0).standard_normal(shape, np.float32)
        return cls.of(contributions(scaled.clip(*scaler.kernel_arguments[2:])))

    def arrays(self) -> dict[str, Array]:
        return under("contributions", self._asdict())

    @classmethod
    def read(cls, arrays: Mapping[str, Array], n_outputs: int, n_columns: int) -> "Averages | None":
        if "contributions/means" not in arrays:
            return None
        return cls(
            checked(arrays, "contributions/means", np.float64, n_outputs, n_columns),
            checked(arrays, "contributions/importances", np.float64, n_columns),
        )


class Ownership(NamedTuple):
    """Which inputs come from each column. A difference of two is halved; see `Differences`."""

    inputs: Indices  # In order of column.
    shares: Doubles
    starts: Indices  # Of each column that has any.
    columns: Indices
    n_columns: int

    @classmethod
    def of(cls, encoder: InputEncoder) -> "Ownership":
        sources, partners = encoder.columns_of_inputs()
        paired = np.flatnonzero(sources != partners)
        owners, inputs = np.r_[sources, partners[paired]], np.r_[: len(sources), paired]
        inputs = inputs[order := owners.argsort(kind="stable")]
        columns, starts = np.unique(owners[order], return_index=True)
        shares = np.where(np.isin(inputs, paired), 0.5, 1)
        return cls(inputs, shares, starts, columns, len(encoder.schema.columns))

    def by_column(self, values: Array) -> Doubles:
        """Sums over a last axis of inputs."""
        sums = np.zeros((*values.shape[:-1], self.n_columns))
        parts = values.take(self.inputs, axis=-1) * self.shares
        alone = len(self.starts) == len(self.inputs)
        sums[..., self.columns] = parts if alone else np.add.reduceat(parts, self.starts, axis=-1)
        return sums


class Differences(NamedTuple):
    """The inputs that subtract one column from another, each as a game of those two.

    A column's Shapley value is half the input's contribution, and half of what the input would
    contribute if that column alone had left its mean, less the same for the other column. For that
    last part, the model counts as a straight line within the input's training range.
    """

    columns: Indices  # The two of each difference.
    inputs: Indices  # That hold those columns whole.
    factors: Doubles  # From those scaled inputs to the scaled difference.
    ends: Floats  # Of each scaled difference.
    slopes: Doubles  # For each difference and output.

    @classmethod
    def of(cls, encoder: InputEncoder, by_input: Callable[[Floats], Array]) -> "Differences | None":
        """`by_input` gives contributions, as rows × outputs × inputs."""
        columns, features = np.array(encoder.columns_of_inputs()), encoder.features
        if features is None or not len(own := np.flatnonzero(columns[0] != columns[1])):
            return None
        inputs, scaler = encoder.input_of_each_slot()[features.wiring[own, 1:3].T], encoder.scaler
        signs = np.array([np.ones(len(own)), -features.constants[own, 0]])
        ends = np.array(scaler.kernel_arguments[2:])[:, own]
        slopes = []
        for place, (low, high) in zip(own, ends.T, strict=True):
            rows = np.zeros((len(_PROBES), encoder.n_inputs), np.float32)
            rows[:, place] = points = _PROBES.clip(low, high)
            products = (points[:, None] * by_input(rows)[:, :, place]).sum(axis=0)
            slopes.append(products / (np.square(points).sum() or 1))
        factors = signs * scaler.gain[own] * scaler.scale[inputs]
        return cls(columns[:, own], inputs, factors, ends, np.array(slopes))

    def share_out(self, scaled: Floats, contributions: Doubles) -> None:
        """In place, on rows × outputs × columns that have half of each difference."""
        alone = (scaled[:, self.inputs] * self.factors).clip(*self.ends)
        leads = (alone[:, 0] - alone[:, 1]).T / 2
        for (first, second), lead, slopes in zip(self.columns.T, leads, self.slopes, strict=True):
            contributions[:, :, first] += (moved := np.outer(lead, slopes))
            contributions[:, :, second] -= moved


def centred(logits: Array) -> Doubles:
    """What all classes have in common means nothing to a softmax."""
    return np.asarray(logits - logits.mean(1, np.float64, keepdims=True))


def adding_up(contributions: Doubles, baseline: Doubles, totals: Doubles) -> Doubles:
    """Rows × (columns + 1) × outputs, from contributions that have the columns last.

    What rounding and clipping add to the totals is shared out by the size of the contributions.
    """
    sizes = np.abs(contributions)
    size, gap = sizes.sum(axis=2), totals - baseline - contributions.sum(axis=2)
    sizes *= np.divide(gap, size, np.zeros_like(gap), where=size > 0)[:, :, None]
    result = np.empty((len(gap), contributions.shape[2] + 1, gap.shape[1]))
    np.add(contributions, sizes, out=result[:, :-1].transpose(0, 2, 1))
    result[:, -1] = baseline + gap * (size == 0)
    return result
