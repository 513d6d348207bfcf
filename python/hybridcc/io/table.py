"""Rows with named columns: all of a file, or a piece of it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import pandas as pd

from hybridcc.io.cells import Column, TableError

MOST_BYTES = 64 << 30


def fold(name: str) -> str:
    """A name as it is compared: without regard to letter case or outer spaces."""
    return name.strip().casefold()


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(
            f"it holds {size >> 30} GiB, and the limit for one rank is {MOST_BYTES >> 30} GiB"
        )


@dataclass(frozen=True)
class Table:
    """`frame` is indexed by row number, less `rows_before()`, which may be slow to count."""

    path: Path
    frame: pd.DataFrame
    decimal_commas: bool = False  # Whether its numbers may have them.
    is_npz: bool = False
    rows_before: Callable[[], int] = int
    skipped: Sequence[int] = ()  # The numbers of the empty rows.
    # By folded name, what all pieces together say of a column's commas. See Column.comma_signs.
    comma_signs: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.names:
            groups[fold(name)].append(name)
        return groups

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        matches = self._by_folded_name.get(fold(name), [])
        matches = [match for match in matches if match == name] or matches
        if len(matches) > 1:
            raise TableError(f"{self.path}: {len(matches)} columns are named {name!r}")
        if not matches:
            near = get_close_matches(name, self.names[:1000], n=1)
            shown = ", ".join(self.names[:12]) + (", …" if len(self.names) > 12 else "")
            hint = f"did you mean {near[0]!r}? " if near else ""
            if len(self.names) == 1:
                hint = "commas, tabs, semicolons or bars must separate the columns; "
            raise TableError(f"{self.path}: there is no column {name!r}; {hint}it has {shown}")
        return matches[0]

    def column(self, name: str) -> Column:
        cells, signs = self.frame[self.find(name)], self.comma_signs.get(fold(name))
        return Column(self.path, cells, self.decimal_commas, self.rows_before, signs)


Piece = Callable[[], Table]  # Not yet read, since it may be another rank's to read.
