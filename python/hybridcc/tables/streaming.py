"""Takes a table through a model a piece at a time, so that any size will do."""

import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, repeat
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from hybridcc.encoding.encoder import Slots
from hybridcc.io.table import Piece, TableError
from hybridcc.io.tables import pieces
from hybridcc.parallel import Communicator, Workers
from hybridcc.tables.audit import Audit
from hybridcc.tables.shard import Shard, check_same_files, naming

T = TypeVar("T")

PIECE_BYTES = 16 << 20
_MOST_OUTPUTS = 1 << 22  # Of a piece.
_MOST_PIECES = 16  # That a rank works on at once.


def map_pieces(
    model: Any,
    path: Path,
    more: Sequence[str],
    outputs: int,
    comm: Communicator,
    work: Callable[[Any, Any, Shard], T],
) -> Iterator[T]:
    """`work` on a model and each piece's features, in order. All ranks work, and rank 0 yields.

    `more` columns are read as typed. `work` may make so many `outputs` for each row. It gets None
    for the features of a piece that has only empty rows.
    """
    check_same_files(path, comm)
    schema, audit, rows = model.encoder_.schema, Audit(path), 0
    words = [column.name for column in schema.used if column.kind != "number"]
    # A cell takes at least two bytes of a file, which bounds the rows of a piece.
    size = min(PIECE_BYTES, 2 * len(schema.used) * (1 + _MOST_OUTPUTS // outputs))
    expected = [*(column.name for column in schema.used), *more]
    stream = pieces(path, expected, piece_bytes=size, text=[*words, *more])

    def process(read: Piece, threads: int) -> tuple[int, Audit, list[T]]:
        piece, worker = Shard.of(read()), copy.copy(model)
        own, worker.n_threads = Audit(path, piece.table.skipped), threads
        with naming([piece]):
            X = _features(model, piece, own) if len(piece) else None
            return len(piece), own, [work(worker, X, piece)] if len(piece) or own.empty_rows else []

    for done in _in_turns(stream, comm, Workers(None, model.n_threads).threads, process):
        for count, own, _ in done:
            rows += count
            audit.include(own)
        for results in comm.gather([result for *_, some in done for result in some]):
            yield from results
    if not comm.allreduce(rows):
        raise TableError(f"{path}: it has no rows of data")
    audit.report(comm, comm.rank == 0)


def _in_turns(
    stream: Iterator[Piece], comm: Communicator, threads: int, process: Callable[[Piece, int], T]
) -> Iterator[list[T]]:
    """This rank's results of each turn, in which the ranks take neighbouring runs of pieces.

    Much of a piece's work is serial, so pieces share the threads, and the next turn starts early.
    """
    at_once = min(*comm.allgather(threads), _MOST_PIECES)
    pool = ThreadPoolExecutor(at_once)

    def start_turn() -> Iterator[T] | None:
        mine, taken = [], 0
        for taken, read in enumerate(islice(stream, comm.size * at_once), 1):
            mine += [read] * ((taken - 1) // at_once == comm.rank)
        share = max(1, threads // max(1, len(mine)))
        return pool.map(process, mine, repeat(share)) if taken else None

    try:
        with comm.together():
            turn = start_turn()
        while turn is not None:
            with comm.together():
                running, turn = turn, start_turn()
                done = list(running)
            yield done
    finally:
        pool.shutdown(cancel_futures=True)


def _features(model: Any, piece: Shard, audit: Audit) -> Any:
    schema, cells = model.encoder_.schema, {}
    for column in schema.used if schema.named else schema.columns:
        read = piece.settled if column.kind == "number" else piece.cells
        cells[column.name] = read(column.name)
    audit.add(model.encoder_, slots := model.encoder_.slots(pa.table(cells)))
    return slots if schema.is_numeric else Slots(slots)
