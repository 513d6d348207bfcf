"""Lets one process at a time read, change and rewrite a file."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock. It is on a file beside `path`, since `path` itself gets replaced."""
    target = path.resolve()
    marker = target.with_name(f".{target.name}.lock")
    while True:
        with os.fdopen(os.open(marker, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                logging.getLogger(__name__).info("waiting while another job changes %s", path)
                fcntl.flock(stream, fcntl.LOCK_EX)
            if os.fstat(stream.fileno()).st_nlink == 0:
                continue  # The last holder removed this marker while we waited for it.
            try:
                yield
            finally:
                marker.unlink()
            return
