"""Shares out a model's outputs among the caller's columns. See docs/algorithm.md."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats, Indices
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.scaling import Scaler
from hybridcc.io.archive import checked, under

_MOST_ROWS, _LEAST_ROWS = 1000, 32
_MOST_VALUES = 1 << 22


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
    """Which inputs come from each column. A difference of two columns belongs half to each."""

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


def centred(logits: Array, axis: int = 1) -> Doubles:
    """What all classes have in common means nothing to a softmax."""
    return np.asarray(logits - logits.mean(axis, np.float64, keepdims=True))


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
