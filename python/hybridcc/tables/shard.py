"""One rank's rows of a table, and the places in its files that they came from."""

import hashlib
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array
from hybridcc.encoding.columns import as_text
from hybridcc.encoding.parsing import CellError
from hybridcc.io.marks import settle
from hybridcc.io.table import Table, TableError, check_same_columns, concatenate, fold
from hybridcc.io.tables import pieces, table_files
from hybridcc.parallel import Communicator, Workers

_MEMORY_A_BYTE = 3  # That a fit needs, for each of its file's.
_PIECE_BYTES = 128 << 20  # Of text, which is held only while it is parsed.


def check_same_files(path: Path, comm: Communicator) -> None:
    """Each rank takes its share of what it sees, so rows would otherwise go missing."""
    with comm.together():
        files = table_files(path)
        listing = [(str(file.relative_to(path)), file.stat().st_size) for file in files]
        if comm.size > 1 and not files[0].is_file():
            raise TableError(f"{path}: several ranks cannot share a pipe; save the table as a file")
    if len(set(comm.allgather(hashlib.sha256(ascii(listing).encode()).digest()))) > 1:
        raise TableError(f"{path}: the ranks see different files here, and all must see the same")


def copies_fit(path: Path, workers: Workers) -> bool:
    """Whether every host has room for all its ranks to train on the whole table. Collective."""
    with workers.comm.together():
        size = sum(file.stat().st_size for file in table_files(path))
        copies = workers.hosts.count(workers.placement.host)
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (
        all(workers.comm.allgather(_MEMORY_A_BYTE * size * copies < memory))
        or workers.comm.size == 1
    )


@dataclass(frozen=True)
class Shard:
    table: Table
    parts: Sequence[tuple[Table, int]]  # Each piece without its cells, and how many rows it had.

    @classmethod
    def of(cls, piece: Table) -> "Shard":
        return cls(piece, [(piece, len(piece.data))])

    @classmethod
    def read(
        cls, path: Path, expected: Collection[str], text: Collection[str], shards: Communicator
    ) -> "Shard":
        """All ranks get the same columns in the same order. A collective call."""
        check_same_files(path, shards)
        with shards.together():
            share = pieces(path, expected, shards.rank, shards.size, _PIECE_BYTES, text)
            mine = [read() for read in share]
        found = shards.allgather([(t.path, t.data.schema, t.is_npz, len(t.data)) for t in mine])
        everyone = [piece for some in found for piece in some]
        heads = [Table(file, schema.empty_table(), npz) for file, schema, npz, _ in everyone]
        check_same_columns(heads)
        filled = [head for head, (*_, rows) in zip(heads, everyone, strict=True) if rows]
        if not filled:
            raise TableError(f"{path}: it has no rows of data")
        words = {fold(f.name) for head in filled for f in head.data.schema if f.type == pa.string()}
        with shards.together():
            own = [t.with_text([n for n in t.names if fold(n) in words]) for t in mine if t.data]
            data = concatenate([filled[0], *own])
        bare = [(replace(t, data=pa.table({}), reread=None), len(t.data)) for t in mine]
        return cls(Table(path, data, heads[0].is_npz), bare)

    def __len__(self) -> int:
        return len(self.table.data)

    def cells(self, name: str) -> pa.ChunkedArray:
        return self.table.data[self.table.find(name)]

    def settled(self, name: str) -> pa.ChunkedArray:
        """A column that was read as typed, with each file's own decimal mark applied."""
        cells, start, chunks = self.cells(name), 0, []
        for part, rows in self.parts:
            chunks += settle(cells.slice(start, rows), part.decimal_mark).chunks
            start += rows
        return pa.chunked_array(chunks, cells.type)

    def place(self, row: int, column: str) -> str:
        """The file, and the row as a spreadsheet shows it."""
        for part, rows in self.parts:
            if row < rows:
                return f"{part.path}: row {part.row_number(row)}, column {column!r}"
            row -= rows
        raise IndexError(row)

    def refuse(self, where: Array, column: str, cause: str) -> NoReturn:
        row = int(np.argmax(where))
        raise TableError(f"{self.place(row, column)}: {self.cells(column)[row].as_py()!r} {cause}")

    def locate(self, error: CellError) -> str | None:
        """The place of a refused cell, if it is here.

        It is found by its text, since `error.row` may count in another table or a part of this one.
        """
        text = as_text(error.column, self.settled(error.column))
        for word in pc.unique(text).to_pylist():
            if error.cause.startswith(f"{word[:60]!r} "):
                return self.place(pc.index(text, word).as_py(), error.column)
        return None


@contextmanager
def naming(
    sources: Sequence[Shard], comm: Communicator | None = None, advice: str = ""
) -> Iterator[None]:
    """Put the file, and a cell's place, in a ValueError. All ranks of `comm` must get one.

    `advice` follows an error in a cell of the first source, with {} for the column.
    """
    try:
        yield
    except ValueError as error:
        mine = None
        for source in sources:
            if isinstance(error, CellError) and not mine and (place := source.locate(error)):
                mine = (
                    f"{place}: {error.cause}{advice.format(error.column) * (source is sources[0])}"
                )
        if located := next(filter(None, (comm or Communicator()).allgather(mine)), None):
            raise TableError(located) from error
        if any(str(source.table.path) in str(error) for source in sources):
            raise
        raise TableError(f"{sources[0].table.path}: {error}") from error
