"""The few collective operations that training needs, for one process or for MPI."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Array

T = TypeVar("T")

_FAILED_TAG = 32000


class Communicator:
    """One process on its own. With MPI, every rank must make the same calls in the same order."""

    rank = 0
    size = 1

    def allgather(self, value: T) -> list[T]:
        """Every rank's value, in order of rank."""
        return [value]

    def add_in_place(self, words: NDArray[np.int32]) -> None:
        """Replace each word by its sum over the ranks."""

    def share_rows(self, array: Array, parts: Sequence[slice]) -> None:
        """Fill a C-contiguous array on every rank, where rank r holds only ``array[parts[r]]``."""

    def yield_while_waiting(self) -> None:
        """Give up the core during waits from now on, because ranks outnumber cores."""

    def failed_everywhere(self) -> bool:
        """Called after an error: whether every other rank calls this too, within a few seconds."""
        return True

    def from_first(self, value: T) -> T:
        """The value that rank 0 passed."""
        return self.allgather(value)[0]

    def split(self, count: int, grain: int = 1) -> list[slice]:
        """One near-equal part of ``range(count)`` for each rank, cut at multiples of `grain`."""
        grains = -(-count // grain)
        edges = (min(count, grains * rank // self.size * grain) for rank in range(self.size + 1))
        return [slice(*pair) for pair in pairwise(edges)]

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make a failure on any rank one on all, so that none waits for a rank that has left.

        The guarded code must not communicate.
        """
        try:
            yield
        except Exception as error:
            self.allgather(str(error) or type(error).__name__)
            raise
        messages: list[str | None] = self.allgather(None)
        for rank, message in enumerate(messages):
            if message is not None:
                raise ValueError(f"rank {rank}: {message}")


class MPICommunicator(Communicator):
    """An mpi4py intracommunicator."""

    def __init__(self, comm: Any) -> None:
        from mpi4py import MPI

        if not isinstance(comm, MPI.Intracomm):
            raise TypeError(f"comm must be an mpi4py intracommunicator or None, not {comm!r}")
        self._mpi = MPI
        self._comm = comm
        self._yields = False
        self.rank = comm.Get_rank()
        self.size = comm.Get_size()

    def allgather(self, value: T) -> list[T]:
        return self._comm.allgather(value)

    def add_in_place(self, words: NDArray[np.int32]) -> None:
        unsigned = words.view(np.uint32)  # C defines wrapping only for unsigned sums.
        if not self._yields:
            self._comm.Allreduce(self._mpi.IN_PLACE, unsigned)
            return
        # MPI libraries poll, and so hold on to the core that the awaited rank needs.
        request = self._comm.Iallreduce(self._mpi.IN_PLACE, unsigned)
        while not request.Test():
            os.sched_yield()

    def share_rows(self, array: Array, parts: Sequence[slice]) -> None:
        if array.size == 0:
            return
        # Counting in rows keeps the counts within a C int when the array is larger than 2 GiB.
        row = self._mpi.BYTE.Create_contiguous(array[0:1].nbytes).Commit()
        layout = [part.stop - part.start for part in parts], [part.start for part in parts]
        try:
            self._comm.Allgatherv(self._mpi.IN_PLACE, [array, layout, row])
        finally:
            row.Free()

    def yield_while_waiting(self) -> None:
        self._yields = True

    def failed_everywhere(self) -> bool:
        # Messages, unlike a barrier, cannot be mistaken for a collective that others are in.
        others = [rank for rank in range(self.size) if rank != self.rank]
        requests = [self._comm.Isend(b"", rank, _FAILED_TAG) for rank in others]
        requests += [self._comm.Irecv(bytearray(), rank, _FAILED_TAG) for rank in others]
        deadline = time.monotonic() + 3
        while not self._mpi.Request.Testall(requests):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
        return True


def communicator(comm: Any) -> Communicator:
    """Wrap an mpi4py communicator; None means this process alone."""
    return Communicator() if comm is None else MPICommunicator(comm)
