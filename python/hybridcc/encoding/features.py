"""The inputs that are derived from a table's slots. csrc/nn/expand.hpp defines their kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import UNBOUNDED, Array, Doubles, Indices, Rows, native
from hybridcc.io.archive import checked

RAMP, INDICATOR, LOOKUP = range(3)
NO_FOLDS = np.empty(0, np.uint8)


class Feature(NamedTuple):
    kind: int
    source: int
    partner: int = 0
    start: int = 0
    slope: float = 0
    low: float = -UNBOUNDED
    high: float = UNBOUNDED
    fill: float = 0


@dataclass(frozen=True, eq=False)
class Features:
    wiring: Indices
    constants: Doubles
    values: Doubles  # What lookups read. In training, there is a further row for each fold.

    @classmethod
    def of(cls, features: Sequence[Feature], values: Doubles) -> "Features":
        wiring, constants = np.hsplit(np.array(features, np.float64), 2)
        return cls(np.ascontiguousarray(wiring, np.int64), constants.copy(), values)

    @classmethod
    def read(cls, arrays: Mapping[str, Array], slots: int) -> "Features":
        wiring = checked(arrays, "features/wiring", np.int64, None, 4)
        features = cls(
            wiring,
            checked(arrays, "features/constants", np.float64, len(wiring), 4),
            checked(arrays, "features/values", np.float64, 1, None, may_be_empty=True),
        )
        features.expand(_core.Engine(_core.simd_levels()[0], 1), np.empty((0, slots)))  # Checks it.
        return features

    def __len__(self) -> int:
        return len(self.wiring)

    def arrays(self) -> dict[str, Array]:
        return {f"features/{name}": array for name, array in vars(self).items()}

    def expand(self, engine: _core.Engine, slots: Array, folds: Array = NO_FOLDS) -> Doubles:
        inputs = np.empty((len(slots), len(self)))
        _core.expand(engine, native(slots), self.wiring, self.constants, self.values, folds, inputs)
        return inputs


@dataclass(frozen=True, eq=False)
class Expanded:
    """A table's inputs, which are derived only when some rows are asked for."""

    engine: _core.Engine
    slots: Rows
    features: Features
    folds: NDArray[np.uint8]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.features)

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, rows: Indices | slice) -> Doubles:
        return self.features.expand(self.engine, self.slots[rows], self.folds[rows])
