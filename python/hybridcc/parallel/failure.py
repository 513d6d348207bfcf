"""Ends a whole job because of one rank, whose fellows would otherwise wait for it for ever."""

import os
import signal
import sys
import time
import traceback
from types import TracebackType
from typing import Any, NoReturn

from hybridcc.parallel.launcher import LaunchError

# What a user can mend, and so is told without a traceback.
MISTAKES = (ValueError, OSError, MemoryError, LaunchError)


class Terminated(BaseException):
    """What SIGTERM raises in the command, as SIGINT raises KeyboardInterrupt."""


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory ({error})"
    return str(error) or type(error).__name__


def exit_status(error: BaseException) -> int:
    if isinstance(error, KeyboardInterrupt | Terminated):
        return 128 + (signal.SIGTERM if isinstance(error, Terminated) else signal.SIGINT)
    return 2 if isinstance(error, MISTAKES) else 1


def abort(error: BaseException) -> NoReturn:
    from mpi4py import MPI

    status, rank = exit_status(error), MPI.COMM_WORLD.Get_rank()
    if status == 1:
        traceback.print_exception(error)
    if status <= 2:
        print(f"error: rank {rank}: {describe(error)}", file=sys.stderr)
    elif rank == 0:
        print("interrupted", file=sys.stderr)
    sys.stdout.flush()
    time.sleep(0.2)  # A launcher drops what it has not yet forwarded.
    MPI.COMM_WORLD.Abort(status)
    os._exit(status)  # Under srun, that call may return.


def abort_on_uncaught_exceptions() -> None:
    """Otherwise Python would go on to MPI_Finalize, and wait there."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        previous(kind, error, trace)
        mpi: Any = sys.modules.get("mpi4py.MPI")
        if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
            from mpi4py.run import set_abort_status

            set_abort_status(exit_status(error))
            sys.stderr.flush()
            time.sleep(0.2)

    sys.excepthook = hook
