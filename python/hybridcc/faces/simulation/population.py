"""Endless people, each of whom depends only on a seed and a number."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from hybridcc.arrays import Floats
from hybridcc.faces.scans.finder import STIFFNESS, finder
from hybridcc.faces.scans.poses import relative
from hybridcc.faces.simulation.heads import HeadModel, procedural_heads
from hybridcc.faces.simulation.people import Person
from hybridcc.faces.simulation.scenes import scan_head
from hybridcc.faces.simulation.sensors import IDEAL
from hybridcc.parallel import Workers, one_blas_thread

T = TypeVar("T")

# Procedural faces differ in ways that a head model does not, which keeps a network's mind open.
_PROCEDURAL_SHARE = 0.14


@dataclass(frozen=True)
class Population:
    heads: HeadModel | None
    seed: int

    def each(
        self,
        workers: Workers,
        numbers: Sequence[int],
        work: Callable[[Person, np.random.Generator], T],
    ) -> list[T]:
        """What `work` gives for these people, on this rank's threads."""
        procedural = procedural_heads()

        def one(number: int) -> T:
            rng = np.random.default_rng([self.seed, number])
            heads = procedural if rng.random() < _PROCEDURAL_SHARE else self.heads or procedural
            return work(Person.random(heads, rng), rng)

        pool = ThreadPoolExecutor(workers.threads)
        try:
            with workers.comm.together(), one_blas_thread():
                return list(pool.map(one, numbers))
        finally:
            pool.shutdown(cancel_futures=True)


def true_pose(person: Person, rng: np.random.Generator) -> Floats:
    """Where the generic face fits a perfect scan, in the head model's frame."""
    points, head = scan_head(person.bare(), IDEAL, Rotation.identity(), rng)
    pose = relative(finder().resample(points, finder().refine(points, head), STIFFNESS)[0], head)
    pose[3] *= person.size
    return pose
