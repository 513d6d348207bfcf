"""Runs one command on every rank, of which only the first speaks."""

import logging
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from hybridcc.cli.interrupts import insisting
from hybridcc.io.atomic import remove_drafts
from hybridcc.io.outputs import Kind, check_outputs
from hybridcc.parallel import Communicator, communicator, world
from hybridcc.parallel.failure import MISTAKES, Terminated, describe, exit_status

# No save takes this long, so an older draft is that of a killed job.
_DRAFT_SECONDS = 3600


@dataclass(frozen=True)
class Job:
    mpi: Any  # The mpi4py communicator, or None.
    comm: Communicator
    force: bool = False  # Whether --force was given.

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
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            progress.add_task(what)
            yield

    def check_outputs(
        self, outputs: Sequence[tuple[Path | None, Kind]], inputs: Iterable[Path | None] = ()
    ) -> None:
        """Apply the rule of io/outputs.py on the rank that writes. Call it before the work."""
        with self.comm.together():
            if self.speaks:
                check_outputs(outputs, inputs, self.force)
                for path in filter(None, (path for path, _ in outputs)):
                    remove_drafts(path, _DRAFT_SECONDS)


class _Notes(logging.Handler):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        self.job.note("warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


@contextmanager
def started(force: bool = False) -> Iterator[Job]:
    """Join the launcher's ranks, if any. A user's mistake becomes one message and exit status 2."""
    job = Job(None, Communicator())
    logger = logging.getLogger("hybridcc")
    try:
        mpi = world()
        job = Job(mpi, communicator(mpi), force)
        logger.handlers, logger.propagate = [_Notes(job)], False
        logger.setLevel(logging.INFO)
        with job.comm.all_or_abort(), insisting(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield job
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except (*MISTAKES, KeyboardInterrupt, Terminated) as error:
        job.note(f"error: {describe(error)}" if isinstance(error, MISTAKES) else "interrupted")
        job.comm.allgather(None)  # A launcher may kill all ranks as soon as one has left.
        raise typer.Exit(exit_status(error)) from error
