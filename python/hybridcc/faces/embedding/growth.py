"""The face network's part in the growth loop."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hybridcc.cascade.losses import Score
from hybridcc.faces.embedding import blocks
from hybridcc.faces.embedding.contrast import contrast
from hybridcc.faces.embedding.dataset import TAKES, Takes
from hybridcc.faces.embedding.direct import MOST_PEOPLE, OUTPUTS, linear_start
from hybridcc.faces.embedding.grading import graded
from hybridcc.faces.embedding.network import FaceNetwork
from hybridcc.faces.gallery import Faces
from hybridcc.faces.simulation.population import Population
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

EPOCHS = 13
_MOST_HELD_OUT = 600
_FAR_OFF = 10**12  # A person's number that no block reaches.
_HELD_OUT_EVERY = 5  # Of the real people.


def linear_people(people: int) -> int:
    """The linear start's own. It needs none if it would use few of the first block's `people`."""
    return 0 if people >= 3 * MOST_PEOPLE else min(people, MOST_PEOPLE)


class Config(NamedTuple):
    people: int  # For each block.
    blocks: int  # The most that the network may have.
    patience: int = 1
    grace: int = 0
    extrapolate: bool = False

    @property
    def block_size(self) -> int:
        return blocks.blank_block(OUTPUTS).units


class Candidate(NamedTuple):
    network: FaceNetwork
    score: Score
    steps: int = 0
    solved: bool = False

    @property
    def units(self) -> int:
        return self.network.units


@dataclass
class FaceGrowth:
    """All methods are collective calls. Every rank has all `real` people."""

    workers: Workers
    config: Config
    population: Population
    real: Sequence[Faces]
    holds_out: bool = True
    _first_people: Takes | None = None

    def linear_start(self) -> FaceNetwork:
        if not (count := linear_people(self.config.people)):
            self._first_people = takes = self._simulated(0)
        else:
            own = range(_FAR_OFF, _FAR_OFF + count)
            takes = Takes.simulated(self.workers, self.population, own, "the linear start")
        real = Takes.drawn(self._own_real, np.random.default_rng(self.population.seed))
        return graded(self.workers, linear_start(self.workers.comm, takes, real), takes)

    def install(self, candidate: Candidate) -> None:
        """Nothing is cached, since every batch is posed anew."""

    def room(self, candidate: Candidate) -> int:
        return (self.config.blocks - len(candidate.network.blocks)) * self.config.block_size

    def best_of_pool(
        self, latest: Candidate, units: int, round: int, weakest: int
    ) -> tuple[Candidate, int]:
        """A block needs new people, since the network makes too few mistakes on those it knows."""
        if not units:
            return latest, weakest
        takes, self._first_people = self._first_people or self._simulated(round - 1), None
        steps, seed = (
            EPOCHS * self.config.people // blocks.BATCH_PEOPLE,
            [self.population.seed, round],
        )
        grown = blocks.train_block(self.workers, latest.network, takes, self._own_real, steps, seed)
        return self.evaluated(graded(self.workers, grown, takes), steps), weakest

    def evaluated(self, network: FaceNetwork, steps: int = 0) -> Candidate:
        """Each held-out person's loss, and the share of pairs that beat all strangers' scans."""
        comm, takes = self.workers.comm, self._validation
        mine = [
            part.outputs for part in network.in_parts(self.workers.local_engine, *takes.scans())
        ]
        outputs = np.vstack([rows for own in comm.allgather(mine) for rows in own])
        fine = comm.concatenate(takes.fine.ravel())
        found = contrast(outputs, np.arange(len(fine)) // TAKES, fine)
        losses = found.losses.reshape(-1, TAKES).mean(axis=1, dtype=np.float64)
        score = Score(losses, np.ones(len(losses)), float(found.right.mean()))
        return Candidate(network, comm.broadcast(score), steps)

    def _simulated(self, block: int) -> Takes:
        first = _MOST_HELD_OUT + block * self.config.people
        people = range(first, first + self.config.people)
        return Takes.simulated(self.workers, self.population, people, f"block {block + 1}")

    @cached_property
    def _own_real(self) -> list[Faces]:
        rest = [faces for i, faces in enumerate(self.real) if i % _HELD_OUT_EVERY]
        return rest[self.workers.comm.rank :: self.workers.comm.size]

    @cached_property
    def _validation(self) -> Takes:
        """Real people are what counts, so where there are any, they alone decide."""
        if not self.real:
            people = range(min(_MOST_HELD_OUT, self.config.people // 2))
            return Takes.simulated(self.workers, self.population, people, "validation")
        unseen = self.real[::_HELD_OUT_EVERY][:_MOST_HELD_OUT]
        if self.workers.comm.rank == 0:
            log.info("rounds are scored on %d held-out real people", len(unseen))
        takes = Takes.drawn(unseen, np.random.default_rng(self.population.seed))
        return takes[self.workers.comm.rank :: self.workers.comm.size]
