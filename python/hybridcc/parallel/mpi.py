"""The communicator over MPI."""

import math
import os
import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Array, Indices
from hybridcc.parallel.communicator import Communicator
from hybridcc.parallel.failure import abort, describe
from hybridcc.parallel.launcher import check_world

T = TypeVar("T")

_FAILED_TAG = 32000
# How long a rank that has failed waits for the others, before it ends the job itself.
_GRACE_SECONDS = 4
_NAP_SECONDS = 1e-3
_FRAME_BYTES = 256
_MOST_WORDS = 1 << 28
_LARGEST_BUFFER = 24 << 20  # A container has only 64 MB of shared memory, and MPI needs some.

# MPI writes to a collective's buffers until it completes, and it cannot be cancelled. So they are
# held here while it is pending, which after an error is for good.
_pending: dict[int, tuple[list[Any], object]] = {}


def _hold(requests: list[Any], buffers: object) -> list[Any]:
    _pending[id(requests)] = requests, buffers
    return requests


@cache
def _duplicate_key() -> int:
    """The attribute under which a communicator keeps our duplicate, and frees it with itself."""
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, duplicate: duplicate.Free())


@cache
def _parts_key() -> int:
    """Likewise for the communicators that were split from it, by their ranks."""
    from mpi4py import MPI

    def free(comm: Any, key: int, parts: dict[Any, Any]) -> None:
        for part in parts.values():
            part.Free()

    return MPI.Comm.Create_keyval(delete_fn=free)


def communicator(comm: Any) -> Communicator:
    """Wrap an mpi4py communicator; None means this process alone. A collective call."""
    return Communicator() if comm is None else MPICommunicator(comm)


class MPICommunicator(Communicator):
    """An mpi4py intracommunicator."""

    def __init__(self, comm: Any) -> None:
        from mpi4py import MPI

        super().__init__()
        if not isinstance(comm, MPI.Intracomm):
            raise TypeError(f"comm must be an mpi4py intracommunicator or None, not {comm!r}")
        check_world(MPI)
        self._mpi = MPI
        self._comm = self._duplicate(comm)
        self._yields = False
        self._shares_memory = True  # It is presumed until an attempt fails.
        self.rank = comm.Get_rank()
        self.size = comm.Get_size()

    def _duplicate(self, comm: Any) -> Any:
        """On a communicator of our own, the caller's receives cannot match our messages."""
        if (duplicate := comm.Get_attr(_duplicate_key())) is None:
            duplicate, request = comm.Idup()
            self._wait(_hold([request], duplicate))
            duplicate.Set_errhandler(self._mpi.ERRORS_RETURN)
            comm.Set_attr(_duplicate_key(), duplicate)
        return duplicate

    def allgather(self, value: T, seconds: float = math.inf) -> list[T]:
        # Most values fit the frame that announces their length, and so cross a slow link once.
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        lengths, heads = np.hsplit(frames := np.zeros((self.size, 8 + _FRAME_BYTES), "u1"), [8])
        lengths[self.rank] = np.array([len(data)], "<i8").view("u1")
        heads[self.rank, : len(data)] = memoryview(data)[:_FRAME_BYTES]
        with self._counted(frames.nbytes):
            self._wait(_hold([self._comm.Iallgather(self._mpi.IN_PLACE, frames)], frames), seconds)
        counts = (lengths.copy().view("<i8").ravel() - 1) // _FRAME_BYTES
        parts = [slice(*pair) for pair in pairwise(accumulate(counts.tolist(), initial=0))]
        tails = np.empty((parts[-1].stop, _FRAME_BYTES), "u1")
        tail = memoryview(data)[_FRAME_BYTES:]
        tails[parts[self.rank]].ravel()[: len(tail)] = tail
        self.share_rows(tails, parts)
        return [
            pickle.loads(b"".join((head.data, tails[part].ravel().data)))
            for head, part in zip(heads, parts, strict=True)
        ]

    def gather(self, value: T) -> list[T]:
        return self._comm.gather(value) or []

    def add_in_place(self, words: NDArray[np.int32]) -> None:
        for start in range(0, len(words), _MOST_WORDS):
            # C defines wrapping only for unsigned sums.
            some = words[start : start + _MOST_WORDS].view(np.uint32)
            with self._counted(some.nbytes):
                if not self._yields:  # The blocking form is the one that libraries tune.
                    self._comm.Allreduce(self._mpi.IN_PLACE, some)
                    continue
                sums = some.copy()  # After an error, `words` may be freed under MPI.
                self._wait(
                    _hold([self._comm.Iallreduce(self._mpi.IN_PLACE, sums)], sums), bulk=True
                )
                some[:] = sums

    def share_rows(self, array: Array, parts: Sequence[slice]) -> None:
        if array.size == 0:
            return
        layout = [part.stop - part.start for part in parts], [part.start for part in parts]
        with self._counted(array.nbytes), self._row_type(array) as row:
            request = self._comm.Iallgatherv(self._mpi.IN_PLACE, [array, layout, row])
            self._wait(_hold([request], array), bulk=True)

    def swap_rows(
        self, outgoing: Sequence[Array], sent: Indices, incoming: Sequence[Array], received: Indices
    ) -> None:
        with self._counted(sum(array.nbytes for array in incoming)), ExitStack() as stack:
            requests = _hold([], (outgoing, incoming))
            for source, target in zip(outgoing, incoming, strict=True):
                row = stack.enter_context(self._row_type(source))
                requests.append(
                    self._comm.Ialltoallv(
                        [source, sent.tolist(), row], [target, received.tolist(), row]
                    )
                )
            self._wait(requests, bulk=True)

    @contextmanager
    def shared_buffer(self, size: int) -> Iterator[NDArray[np.uint8] | None]:
        suitable = self.size > 1 and size <= _LARGEST_BUFFER and self._on_one_node
        if not suitable or (shared := self._shared_window(size)) is None:
            yield None
            return
        window, memory = shared
        if self.rank == 0:
            memory[:] = 0
        self.allgather(None)
        yield memory
        sums, nanoseconds = memory[64 * self.rank :][:16].view(np.int64).tolist()
        self.traffic.collectives += sums
        self.traffic.bytes += sums * (size - 64 * self.size) // (self.size + 2)
        self.traffic.seconds += nanoseconds / 1e9
        window.Free()  # Not after an error, when the others may never join in.

    def _shared_window(self, size: int) -> tuple[Any, NDArray[np.uint8]] | None:
        """None on all ranks if any has no shared window, as under Open MPI's osc=ucx."""
        if not self._shares_memory:
            return None
        self.allgather(None)  # Unlike the calls below, this wait can be interrupted.
        window = memory = None
        with suppress(self._mpi.Exception):
            window = self._mpi.Win.Allocate_shared(size * (self.rank == 0), comm=self._comm)
            memory = np.asarray(window.Shared_query(0)[0])[:size]
        usable = memory is not None and len(memory) == size
        allocated, mapped = zip(*self.allgather((window is not None, usable)), strict=True)
        if memory is not None and all(mapped):
            return window, memory
        if window is not None and all(allocated):  # Freeing is collective.
            window.Free()
        self._shares_memory = False
        return None

    @cached_property
    def _on_one_node(self) -> bool:
        self.allgather(None)
        node = self._comm.Split_type(self._mpi.COMM_TYPE_SHARED)
        size = node.Get_size()
        node.Free()
        return bool(size == self.size)

    def among(self, ranks: Sequence[int]) -> Communicator:
        if len(ranks) in (1, self.size):
            return self if len(ranks) > 1 else Communicator()
        parts = self._comm.Get_attr(_parts_key())
        if parts is None:
            self._comm.Set_attr(_parts_key(), parts := {})
        if tuple(ranks) not in parts:
            self.allgather(None)  # Unlike the split, this wait can be interrupted.
            parts[tuple(ranks)] = self._comm.Split(int(self.rank in ranks))
        if self.rank not in ranks:
            return Communicator()
        some = MPICommunicator(parts[tuple(ranks)])
        some.traffic, some._yields = self.traffic, self._yields
        return some

    def yield_while_waiting(self) -> None:
        self._yields = True

    @contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            try:
                self.allgather(describe(error), _GRACE_SECONDS)
            except TimeoutError:
                abort(error)
            raise
        messages: list[str | None] = self.allgather(None)
        for rank, message in enumerate(messages):
            if message is not None:
                raise ValueError(f"rank {rank}: {message}")

    @contextmanager
    def all_or_abort(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # Messages, unlike a barrier, cannot be mistaken for a collective that others are in.
            others = [rank for rank in range(self.size) if rank != self.rank]
            requests = [self._comm.Isend(b"", rank, _FAILED_TAG) for rank in others]
            requests += [self._comm.Irecv(bytearray(), rank, _FAILED_TAG) for rank in others]
            # An interrupted rank may have left a collective half done, which nothing can mend.
            if others and not isinstance(error, Exception):
                abort(error)
            try:
                self._wait(requests, _GRACE_SECONDS)
            except TimeoutError:
                abort(error)
            raise

    def _wait(self, requests: list[Any], seconds: float = math.inf, bulk: bool = False) -> None:
        """MPI's own wait would ignore signals, and hold on to a core that another rank needs.

        A `bulk` transfer moves only while it is polled, so that wait yields and never sleeps.
        """
        start = time.monotonic()
        while not self._mpi.Request.Testall(requests):
            if (waited := time.monotonic() - start) > seconds:
                raise TimeoutError
            if waited > _NAP_SECONDS and not bulk:
                time.sleep(min(waited / 16, _NAP_SECONDS))
            else:
                os.sched_yield()
        _pending.pop(id(requests), None)

    @contextmanager
    def _row_type(self, array: Array) -> Iterator[Any]:
        """Counting in rows keeps the counts within a C int when an array is larger than 2 GiB."""
        row = self._mpi.BYTE.Create_contiguous(array.itemsize * math.prod(array.shape[1:])).Commit()
        yield row
        row.Free()

    @contextmanager
    def _counted(self, size: int) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.size > 1:
            self.traffic.collectives += 1
            self.traffic.bytes += size
            self.traffic.seconds += time.perf_counter() - start
