"""A table whose rows lie in several files, on several ranks, or both."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from hybridcc.arrays import Doubles
from hybridcc.io.cells import TableError
from hybridcc.io.table import Table, fold
from hybridcc.io.tables import pieces, table_files

T = TypeVar("T")


class Ranks(Protocol):
    rank: int
    size: int

    def allgather(self, value: T) -> list[T]: ...
    def together(self) -> AbstractContextManager[None]: ...


def check_same_files(path: Path, ranks: Ranks) -> None:
    """Each rank takes its share of what it sees, so rows would otherwise go missing."""
    with ranks.together():
        listing = [(file.name, file.stat().st_size) for file in table_files(path)]
    if len(set(ranks.allgather(hashlib.sha256(ascii(listing).encode()).digest()))) > 1:
        raise TableError(f"{path}: the ranks see different files here, and all must see the same")


def _comma_signs(table: Table) -> tuple[Path, dict[str, frozenset[str]]]:
    names = table.names if table.decimal_commas else []
    return table.path, {fold(name): table.column(name).comma_signs() for name in names}


class SpreadTable:
    """Reads this rank's share. Creating one, and all its methods, are collective calls."""

    def __init__(self, path: Path, expected: Collection[str], ranks: Ranks) -> None:
        self.path, self.ranks = path, ranks
        check_same_files(path, ranks)
        with ranks.together():
            self._tables = [read() for read in pieces(path, expected, ranks.rank, ranks.size)]
        self.rows = sum(self.collect(lambda table: len(table.frame)))
        # The first piece, without its rows, answers for the columns of all.
        self.head, *others = self.collect(
            lambda table: Table(table.path, table.frame.iloc[:0].astype(float), is_npz=table.is_npz)
        )
        for other in others:
            if odd := set(map(fold, other.names)) ^ set(map(fold, self.head.names)):
                raise TableError(
                    f"{other.path}: its columns are not those of {self.head.path}; "
                    f"only one of them has {min(odd)!r}, and every part needs the header"
                )
        if not self.rows:
            raise TableError(f"{path}: it has no rows of data")
        self._tables = [table for table in self._tables if len(table.frame)]
        if others:
            self._agree_on_commas()

    def _agree_on_commas(self) -> None:
        """So that how a number is read does not depend on where its file was cut."""
        signs: dict[Path, dict[str, frozenset[str]]] = defaultdict(lambda: defaultdict(frozenset))
        for path, found in self.collect(_comma_signs):
            for name, more in found.items():
                signs[path][name] |= more
        self._tables = [replace(table, comma_signs=signs[table.path]) for table in self._tables]

    def each(self, function: Callable[[Table], T]) -> list[T]:
        """The results for this rank's pieces. A failure on one rank is one on all."""
        with self.ranks.together():
            return [function(table) for table in self._tables]

    def collect(self, function: Callable[[Table], T]) -> list[T]:
        """The results for all ranks' pieces, in order."""
        return [value for values in self.ranks.allgather(self.each(function)) for value in values]

    def medians(self, columns: Doubles) -> Doubles:
        """The exact median of each column, over all ranks, ignoring NaN; 0 if it has no number.

        Floats are ordered like their bits, so the middle ones are found four bits at a time.
        """
        ordered = [np.sort(_keys(column[~np.isnan(column)])) for column in columns.T]
        counts = np.sum(self.ranks.allgather([len(keys) for keys in ordered]), axis=0)
        places = np.stack([(counts - 1) // 2, counts // 2], axis=1)[..., None]
        found = np.zeros(places.shape, np.uint64)
        for shift in range(60, -1, -4):
            probes = found + (np.arange(1, 16, dtype=np.uint64) << shift)
            mine = [keys.searchsorted(some) for keys, some in zip(ordered, probes, strict=True)]
            below = np.sum(self.ranks.allgather(np.array(mine)), axis=0)
            found += (below <= places).sum(axis=2, keepdims=True, dtype=np.uint64) << shift
        middle = np.where(found >> 63, found ^ _SIGN, ~found).view(np.float64)[..., 0]
        return np.where(counts > 0, middle[:, 0] / 2 + middle[:, 1] / 2, 0)


_SIGN = np.uint64(1 << 63)


def _keys(values: Doubles) -> np.ndarray:
    bits = values.view(np.uint64)
    return np.where(bits >> 63, ~bits, bits | _SIGN)
