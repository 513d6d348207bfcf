"""Carries a regression's steady trends a little way beyond the training range.

The network itself sees values there as the range's ends, since its units would answer at random.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import UNBOUNDED, Array, Doubles, Indices
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.io.archive import checked

_ROWS = 24  # Over which a trend is averaged.
_REACH = 1 / 3  # Of the training range.
_MOST_SLOTS = 128  # Finding trends takes their square.


@dataclass(frozen=True, eq=False)
class Trends:
    slots: Indices
    ends: Doubles  # The least and the greatest training value of each of those.
    slopes: Doubles  # For each of them and each target.

    @classmethod
    def none(cls, n_targets: int) -> "Trends":
        return cls(np.empty(0, np.int64), np.empty((2, 0)), np.empty((0, n_targets)))

    @classmethod
    def of(
        cls, predict: Callable[[Array], Doubles], encoder: InputEncoder, rows: Array
    ) -> "Trends":
        """A slot's trend is the least slope of its partial dependence, if that has one sign."""
        ends = np.array(encoder.slot_ranges())
        quantities = (np.array(encoder.schema.slots) == 0) & (ends[0] < ends[1])
        slots = np.flatnonzero(quantities & (np.abs(ends) < UNBOUNDED).all(axis=0))
        if not 0 < len(slots) <= _MOST_SLOTS:
            return cls.none(predict(rows[:1]).shape[1])
        points = np.linspace(ends[0, slots], ends[1, slots], 4).T
        varied = np.tile(rows[:_ROWS].astype(np.float64), (*points.shape, 1, 1))
        varied[np.arange(len(slots)), :, :, slots] = points[:, :, None]
        means = predict(varied.reshape(-1, rows.shape[1])).reshape(*varied.shape[:3], -1).mean(2)
        slopes = np.diff(means, axis=1) / np.diff(points)[:, :, None]
        steady = slopes.min(axis=1).clip(0) + slopes.max(axis=1).clip(None, 0)
        kept = steady.any(axis=1)
        return cls(slots[kept], ends[:, slots[kept]], steady[kept])

    def excess(self, rows: Array) -> Doubles | None:
        """How far each row's slots count as beyond their ends, unless none is."""
        values, (low, high) = rows[:, self.slots], self.ends
        if not ((values < low) | (values > high)).any():
            return None
        excess = np.nan_to_num(values - values.clip(low, high), posinf=0, neginf=0)
        return np.asarray(excess.clip(-self.reach, self.reach))

    @property
    def reach(self) -> Doubles:
        return np.asarray(_REACH * (self.ends[1] - self.ends[0]))

    def arrays(self) -> dict[str, Array]:
        return {f"trends/{name}": array for name, array in vars(self).items() if len(self.slots)}

    @classmethod
    def read(cls, arrays: Mapping[str, Array], n_slots: int, n_targets: int) -> "Trends":
        if "trends/slots" not in arrays:
            return cls.none(n_targets)
        slots = checked(arrays, "trends/slots", np.int64, None)
        if not ((slots >= 0) & (slots < n_slots)).all():
            raise ValueError("a trend is of no column")
        ends = checked(arrays, "trends/ends", np.float64, 2, len(slots))
        return cls(slots, ends, checked(arrays, "trends/slopes", np.float64, len(slots), n_targets))
