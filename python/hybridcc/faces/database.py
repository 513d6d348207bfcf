"""A face database on disk: its lock, its transactions, and the revision that was last seen."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hybridcc.io.archive import Contents, read_with_revision, revision, write_archive
from hybridcc.io.outputs import DATABASE, check_outputs
from hybridcc.parallel import Communicator


@dataclass
class Database:
    path: Path
    last_seen: bytes | None = None

    @contextmanager
    def transaction(self, comm: Communicator) -> Iterator["Database"]:
        """Keep other writers waiting. A collective call; rank 0 holds the lock."""
        with ExitStack() as stack:
            with comm.together():
                if comm.rank == 0:
                    stack.enter_context(self._locked())
            yield self

    def _locked(self) -> AbstractContextManager[object]:
        from hybridcc.io.lock import locked  # Only writers need it, and it is slow to import.

        return locked(self.path)

    def read(self) -> Contents | None:
        """None if there is no database yet, and one may be written."""
        check_outputs([(self.path, DATABASE)])
        if not (self.path.exists() and self.path.stat().st_size):
            return None
        contents, self.last_seen = read_with_revision(self.path)
        return contents

    def write(self, contents: Contents, force: bool = False) -> None:
        """Replace the file atomically, unless it has changed since it was last seen."""
        with self._locked():
            check_outputs([(self.path, DATABASE)], force=force)
            if self.last_seen and not force and revision(self.path) not in (self.last_seen, b""):
                raise ValueError(
                    f"{self.path}: another program has changed this database since it was read, "
                    "and saving would undo that; load it again, or change it within "
                    "FaceRecognizer.editing(path)"
                )
            write_archive(self.path, contents, mode=0o600, force=force)
            self.last_seen = revision(self.path)
