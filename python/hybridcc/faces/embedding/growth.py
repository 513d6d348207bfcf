"""The face network's part in the growth loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Array
from hybridcc.cascade.losses import Score
from hybridcc.faces.embedding import blocks
from hybridcc.faces.embedding.contrast import contrast
from hybridcc.faces.embedding.dataset import TAKES, Takes
from hybridcc.faces.embedding.grading import graded
from hybridcc.faces.embedding.network import FaceNetwork
from hybridcc.faces.gallery import Faces
from hybridcc.parallel import Workers


class Config(NamedTuple):
    block_size: int
    max_units: int
    steps: int  # Of a block.
    seed: int
    patience: int = 1
    grace: int = 0
    extrapolate: bool = False


class Candidate(NamedTuple):
    network: FaceNetwork
    score: Score
    steps: int = 0
    solved: bool = False

    @property
    def units(self) -> int:
        return self.network.units


@dataclass(frozen=True)
class FaceGrowth:
    """The people are this rank's own. All methods are collective calls."""

    workers: Workers
    config: Config
    simulated: Takes
    real: Sequence[Faces]
    validation: Takes
    holds_out: bool = True

    def install(self, candidate: Candidate) -> None:
        """Nothing is cached, since every batch is posed anew."""

    def room(self, candidate: Candidate) -> int:
        return self.config.max_units - candidate.units

    def best_of_pool(
        self, latest: Candidate, units: int, round: int, weakest: int
    ) -> tuple[Candidate, int]:
        if not units:
            return latest, weakest
        steps, seed = self.config.steps, [self.config.seed, round]
        grown = blocks.train_block(
            self.workers, latest.network, self.simulated, self.real, steps, seed
        )
        return self.evaluated(graded(self.workers, grown, self.simulated), steps), weakest

    def evaluated(self, network: FaceNetwork, steps: int = 0) -> Candidate:
        """Each held-out person's loss, and the share of pairs that beat all strangers' scans."""
        comm, takes = self.workers.comm, self.validation
        parts = network.in_parts(self.workers.local_engine, *takes.scans())
        outputs = np.vstack(
            [rows for own in comm.allgather([p.outputs for p in parts]) for rows in own]
        )
        fine: Array = comm.concatenate(takes.fine.ravel())
        found = contrast(outputs, np.arange(len(fine)) // TAKES, fine)
        losses = found.losses.reshape(-1, TAKES).mean(axis=1, dtype=np.float64)
        score = Score(losses, np.ones(len(losses)), float(found.right.mean()))
        return Candidate(network, comm.broadcast(score), steps)
