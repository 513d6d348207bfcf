"""Depth maps of named people."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hybridcc.arrays import Array, Floats, Indices
from hybridcc.faces.scans import grid


@dataclass(frozen=True)
class Gallery:
    """Sorted by name and content, so that it does not show in what order it was built."""

    names: Array = field(default_factory=lambda: np.empty(0, str))  # One for each map.
    maps: Floats = field(default_factory=lambda: np.empty((0, *grid.SHAPE), np.float32))

    def __post_init__(self) -> None:
        if self.maps.shape != (len(self.names), *grid.SHAPE) or not np.isfinite(self.maps).all():
            raise ValueError("the depth maps have the wrong shape, or are not finite")

    @classmethod
    def of(cls, entries: Iterable[tuple[str, Floats]]) -> "Gallery":
        distinct = {(name, depth.tobytes()): depth for name, depth in entries}
        keys = sorted(distinct)
        maps = np.array([distinct[key] for key in keys], np.float32).reshape(-1, *grid.SHAPE)
        return cls(np.array([name for name, _ in keys], str), maps)

    def entries(self) -> list[tuple[str, Floats]]:
        return list(zip(self.names.tolist(), self.maps, strict=True))

    def __add__(self, other: "Gallery") -> "Gallery":
        return Gallery.of(self.entries() + other.entries())

    def without(self, person: str) -> "Gallery":
        return Gallery.of(entry for entry in self.entries() if entry[0] != person)

    def __le__(self, other: "Gallery") -> bool:
        """Whether `other` has every one of these faces."""
        return len((self + other).names) == len(other.names)

    @cached_property
    def people(self) -> list[str]:
        return np.unique(self.names).tolist()

    @property
    def owners(self) -> Indices:
        """Each map's place among `people`."""
        return np.unique(self.names, return_inverse=True)[1]

    def repeats(self) -> list[Floats]:
        """The maps of each person who has several."""
        starts = np.unique(self.names, return_index=True)[1]
        return [maps for maps in np.split(self.maps, starts[1:]) if len(maps) > 1]
