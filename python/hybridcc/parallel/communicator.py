"""The few collective operations that training needs, as one process alone performs them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Array, Indices

T = TypeVar("T")


@dataclass
class Traffic:
    """One rank's collectives: how many, the bytes in their results, and the time spent in them."""

    collectives: int = 0
    bytes: int = 0
    seconds: float = 0.0


class Communicator:
    """One process on its own. With MPI, every rank must make the same calls in the same order."""

    rank = 0
    size = 1

    def __init__(self) -> None:
        self.traffic = Traffic()

    def allgather(self, value: T) -> list[T]:
        """Every rank's value, in order of rank."""
        return [value]

    def gather(self, value: T) -> list[T]:
        """Like `allgather`, but only rank 0 gets anything."""
        return [value]

    def add_in_place(self, words: NDArray[np.int32]) -> None:
        """Replace each word by its sum over the ranks."""

    def share_rows(self, array: Array, parts: Sequence[slice]) -> None:
        """Fill a C-contiguous array on every rank, where rank r holds only ``array[parts[r]]``."""

    def swap_rows(
        self, outgoing: Sequence[Array], sent: Indices, incoming: Sequence[Array], received: Indices
    ) -> None:
        """Rank r gets the next ``sent[r]`` rows of each array, and supplies ``received[r]``.

        Keep each pair's part small: past 2 GiB, Open MPI 4 hangs.
        """
        for source, target in zip(outgoing, incoming, strict=True):
            target[:] = source

    @contextmanager
    def shared_buffer(self, size: int) -> Iterator[NDArray[np.uint8] | None]:
        """Zeroed memory that all ranks share, if they are on one node. See shared_sum.hpp."""
        yield None

    def among(self, ranks: Sequence[int]) -> "Communicator":
        """One for only these ranks, which all must name. Each other rank gets one of its own."""
        return self

    def yield_while_waiting(self) -> None:
        """Give up the core during waits from now on, because ranks outnumber cores."""

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make a failure on any rank one on all. The guarded code must not communicate."""
        yield

    @contextmanager
    def all_or_abort(self) -> Iterator[None]:
        """Let an exception out only if every rank has one. Otherwise end the whole job with it."""
        yield

    def broadcast(self, value: T) -> T:
        """The value that rank 0 passed."""
        values: list[Any] = self.allgather(value if self.rank == 0 else None)
        return values[0]

    def allreduce(self, value: Any) -> Any:
        """The sum of the ranks' values. It is taken in order, so it has the same bits on all."""
        first, *rest = self.allgather(value)
        return sum(rest, first)

    def concatenate(self, rows: Array) -> Array:
        return np.concatenate(self.allgather(rows))

    def deal(self, costs: Sequence[float]) -> list[int]:
        """This rank's tasks, dearest first. Each in turn goes to the rank with the least so far."""
        loads, mine = np.zeros(self.size), []
        for task in np.argsort(np.negative(costs), kind="stable").tolist():
            rank = loads.argmin()
            loads[rank] += costs[task]
            mine += [task] * int(rank == self.rank)
        return mine

    def collect(self, mine: dict[int, T]) -> list[T]:
        """The results of all ranks' tasks, in order of task."""
        everyone = {task: value for part in self.allgather(mine) for task, value in part.items()}
        return [everyone[task] for task in sorted(everyone)]

    def split(self, count: int, grain: int = 1) -> list[slice]:
        """One near-equal part of ``range(count)`` for each rank, cut at multiples of `grain`."""
        grains = -(-count // grain)
        edges = (min(count, grains * rank // self.size * grain) for rank in range(self.size + 1))
        return [slice(*pair) for pair in pairwise(edges)]
