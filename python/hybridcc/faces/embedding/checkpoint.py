"""The embedder of the last round, with the job that it belongs to."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.io.archive import Contents, assembling, read_archive, write_archive
from hybridcc.io.outputs import CHECKPOINT, check_outputs
from hybridcc.parallel import Communicator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """Its methods are collective calls, and only rank 0 touches the file."""

    path: Path
    job: dict[str, Any]  # All that the result depends on.
    comm: Communicator

    def read(self) -> Embedder | None:
        with self.comm.together():
            saved = self._open() if self.comm.rank == 0 else None
        return self.comm.broadcast(saved)

    def write(self, embedder: Embedder) -> None:
        own = Contents({"growth": {"job": self.job, "choices": {}}}, {})
        with self.comm.together():
            if self.comm.rank == 0:
                write_archive(
                    self.path, Contents.joined(embedder.to_contents(), own), embedder.mode
                )

    def _open(self) -> Embedder | None:
        check_outputs([(self.path, CHECKPOINT)])
        if not (self.path.exists() and self.path.stat().st_size):
            return None
        contents = read_archive(self.path)
        with assembling(self.path):
            theirs = contents.metadata["growth"]["job"]
            if not (changed := [name for name in self.job if theirs.get(name) != self.job[name]]):
                saved = Embedder.from_contents(contents)
                log.info("resuming from %s, after round %d", self.path, len(saved.history) - 1)
                return saved
        raise ValueError(
            f"{self.path}: this is the checkpoint of a job with different {changed[0]}; "
            "delete it, or choose another path"
        )
