"""Runs one command on every rank, of which only the first speaks."""

import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from hybridcc.parallel import Communicator, communicator
from hybridcc.parallel.launcher import LaunchError, world


@dataclass(frozen=True)
class Job:
    mpi: Any  # The mpi4py communicator, or None.
    comm: Communicator

    @property
    def speaks(self) -> bool:
        return self.comm.rank == 0

    def result(self, text: str) -> None:
        if self.speaks:
            print(text)

    def note(self, text: str) -> None:
        if self.speaks:
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def working(self, what: str) -> Iterator[None]:
        """A spinner and a clock on a terminal; one plain line in a log."""
        if not (self.speaks and sys.stderr.isatty()):
            self.note(what)
            yield
            return
        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            progress.add_task(what)
            yield

    def check_output(self, path: Path, *inputs: Path) -> None:
        """Refuse now an output that could not be written later, or would replace an input."""
        with self.comm.together():
            if not self.speaks:
                return
            if path.is_dir():
                raise ValueError(f"{path}: this is a folder, so it cannot be the output file")
            if not os.access(path.resolve().parent, os.W_OK):
                raise ValueError(f"{path}: its folder does not exist, or is not writable")
            if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
                raise ValueError(f"{path}: the output would replace an input")


class _Notes(logging.Handler):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        self.job.note("warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


@contextmanager
def started() -> Iterator[Job]:
    """Join the launcher's ranks, if any. A user's mistake becomes one message and exit status 2."""
    job = Job(None, Communicator())
    logger = logging.getLogger("hybridcc")
    try:
        mpi = world()
        job = Job(mpi, communicator(mpi))
        logger.handlers, logger.propagate = [_Notes(job)], False
        logger.setLevel(logging.INFO)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield job
        sys.stdout.flush()
    except (BrokenPipeError, typer.Exit):
        raise
    except (ValueError, OSError, LaunchError, MemoryError) as error:
        shared = job.comm.failed_everywhere()
        if job.speaks or not shared:
            print(f"error: {_describe(error)}", file=sys.stderr, flush=True)
        if not shared:
            job.mpi.Abort(2)
        raise typer.Exit(2) from error
    except BaseException as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        if interrupted:
            job.note("interrupted")
        if job.mpi is not None:  # The other ranks would wait for this one for ever.
            if not interrupted:
                traceback.print_exc()
            job.mpi.Abort(130 if interrupted else 1)
        raise


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory ({error})"
    return str(error)
