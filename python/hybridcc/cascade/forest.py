"""A model's trees."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Floats, Indices
from hybridcc.io.archive import Contents, checked, under

_LARGEST = np.finfo(np.float32).max


class Bins(NamedTuple):
    """The columns that trees read. A value's bin is the number of its column's cuts below it."""

    inputs: Indices
    cuts: Floats  # A row for each column. It ascends, and is padded with the largest float.

    @classmethod
    def of(cls, rows: Floats, inputs: Indices, coarseness: int) -> "Bins":
        """Those of the `inputs` that vary in these rows, or else the first."""
        ascending = np.ascontiguousarray(rows.T[inputs])
        ascending.sort(axis=1)
        cuts = np.empty((len(inputs), _core.MOST_CUTS), np.float32)
        _core.choose_cuts(ascending, coarseness, cuts)
        varies = np.isfinite(cuts[:, 0])
        varies[0] |= not varies.any()
        return cls(inputs[varies], np.minimum(cuts[varies], _LARGEST))

    @property
    def tops(self) -> NDArray[np.uint8]:
        return np.asarray((self.cuts < _LARGEST).sum(axis=1), np.uint8)

    def apply(self, engine: _core.Engine, rows: Floats) -> NDArray[np.uint8]:
        binned = np.empty((len(rows), len(self.inputs)), np.uint8)
        _core.bin_rows(engine, self.inputs, self.cuts, rows, binned)
        return binned


@dataclass(frozen=True, eq=False)
class Trees:
    """Oblivious trees, laid out as in csrc/trees/forest.hpp. Two classes have one output."""

    splits: NDArray[np.int32]
    leaves: Floats

    @classmethod
    def blank(cls, count: int, depth: int, outputs: int) -> "Trees":
        return cls(
            np.zeros((count, 2 * depth), np.int32), np.zeros((count, outputs << depth), np.float32)
        )

    @classmethod
    def joined(cls, *parts: "Trees") -> "Trees":
        return cls(np.vstack([p.splits for p in parts]), np.vstack([p.leaves for p in parts]))

    @classmethod
    def read(cls, contents: Contents, name: str) -> "Trees":
        splits = checked(contents.arrays, f"{name}/splits", np.int32, None, None, may_be_empty=True)
        return cls(
            splits,
            checked(
                contents.arrays, f"{name}/leaves", np.float32, len(splits), None, may_be_empty=True
            ),
        )

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def depth(self) -> int:
        return self.splits.shape[1] // 2

    def times(self, factor: float) -> "Trees":
        return replace(self, leaves=self.leaves * np.float32(factor))

    def add_to(
        self, engine: _core.Engine, binned: NDArray[np.uint8], rows: Indices, outputs: Floats
    ) -> None:
        if len(self):
            _core.add_trees(engine, self.splits, self.leaves, binned, rows, outputs)


@dataclass(frozen=True, eq=False)
class Forest:
    """``outputs = network_weight * the network's + weight * the trees' + bias``.

    Either would serve alone, which a warm start needs.
    """

    bins: Bins
    trees: Trees
    network_weight: float
    weight: float
    bias: Floats

    def native(self, n_inputs: int) -> _core.Forest:
        """With only the columns that some tree reads."""
        trees = self.trees.times(self.weight)
        splits = trees.splits.copy()
        used, places = np.unique(splits[:, ::2], return_inverse=True)
        splits[:, ::2] = places.reshape(len(splits), -1)
        return _core.Forest(
            self.bins.inputs[used], self.bins.cuts[used], splits, trees.leaves, n_inputs
        )

    def to_contents(self) -> Contents:
        arrays = self.bins._asdict() | vars(self.trees) | {"bias": self.bias}
        weights = {"network": self.network_weight, "trees": self.weight}
        return Contents({"blend": weights}, under("trees", arrays))

    @classmethod
    def from_contents(
        cls, contents: Contents, n_inputs: int, outputs: int, classes: bool
    ) -> "Forest":
        arrays, trees = contents.arrays, Trees.read(contents, "trees")
        inputs = checked(arrays, "trees/inputs", np.int64, None)
        bins = Bins(inputs, checked(arrays, "trees/cuts", np.float32, len(inputs), _core.MOST_CUTS))
        _core.Forest(*bins, trees.splits, trees.leaves, n_inputs)  # Checks them.
        weights = [float(contents.metadata["blend"][name]) for name in ("network", "trees")]
        fits = len(trees) and trees.leaves.shape[1] >> trees.depth == tree_outputs(outputs, classes)
        if not (fits and weights[0] >= 0 and weights[1] > 0 and np.isfinite(weights).all()):
            raise ValueError("the trees do not fit the outputs")
        return cls(
            bins, trees, weights[0], weights[1], checked(arrays, "trees/bias", np.float32, outputs)
        )


def tree_outputs(outputs: int, classes: bool) -> int:
    """Trees give the last so many of a model's outputs."""
    return 1 if classes and outputs == 2 else outputs
