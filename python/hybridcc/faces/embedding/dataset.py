"""Aligned scans to train on, a few of each person."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import Array, Indices
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.gallery import Faces
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.locate import locate
from hybridcc.faces.simulation.people import Person
from hybridcc.faces.simulation.population import Population
from hybridcc.faces.simulation.scenes import scan_person
from hybridcc.faces.simulation.sensors import Sensor
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

TAKES = 4
_MOST_TRIES = 20
_FRONTAL = np.cos(np.radians(35))


@dataclass(frozen=True)
class Takes:
    """Each array has a row for each person, and a column for each of their scans."""

    maps: Array
    seen: Array
    fine: Array  # Whether a precise sensor saw the face from the front.

    @classmethod
    def empty(cls, people: int) -> "Takes":
        shape = people, TAKES, *grid.SHAPE
        return cls(np.empty(shape, np.float16), np.empty(shape, bool), np.ones(shape[:2], bool))

    def __len__(self) -> int:
        return len(self.maps)

    def __getitem__(self, people: Indices | slice) -> "Takes":
        return Takes(self.maps[people], self.seen[people], self.fine[people])

    def __add__(self, other: "Takes") -> "Takes":
        return Takes(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def scans(self) -> tuple[Array, Array]:
        """The maps and what was seen, with a row for each scan."""
        return self.maps.reshape(-1, *grid.SHAPE), self.seen.reshape(-1, *grid.SHAPE)

    @classmethod
    def drawn(cls, people: Sequence[Faces], rng: np.random.Generator) -> "Takes":
        """Some scans of each real person. Those who have too few repeat them."""
        takes = cls.empty(len(people))
        for row, faces in enumerate(people):
            chosen = faces[np.resize(rng.permutation(len(faces)), TAKES)]
            takes.maps[row], takes.seen[row] = chosen.maps, chosen.seen
        return takes

    @classmethod
    def simulated(
        cls, workers: Workers, population: Population, people: range, purpose: str
    ) -> "Takes":
        """This rank's share of the people. A collective call."""
        comm, takes = workers.comm, cls.empty(len(people[workers.comm.rank :: workers.comm.size]))
        row, size = (
            0,
            comm.size * max(150 * comm.broadcast(workers.threads), len(people) // 20 // comm.size),
        )
        for start in range(0, len(people), size):
            mine = people[start : start + size][comm.rank :: comm.size]
            for scans in filter(None, population.each(workers, mine, _located_scans)):
                takes.maps[row], takes.seen[row], takes.fine[row] = zip(*scans, strict=True)
                row += 1
            if comm.rank == 0:
                done = min(start + size, len(people))
                log.info("simulated %d of %d people for %s", done, len(people), purpose)
        if 2 * min(comm.allgather(row / len(takes))) < 1:
            raise ValueError("no face was found in most scans of the head model's people")
        return takes[:row]


def _located_scans(person: Person, rng: np.random.Generator) -> list[tuple[Array, Array, bool]]:
    """None, if too few scans of them show a face."""
    scans = []
    for _ in range(_MOST_TRIES):
        points, head = scan_person(person, sensor := Sensor.random(rng), rng)
        with suppress(NoFaceError):
            face = locate(points, "mm")
            scans.append((face.depth, face.seen, not sensor.detour_mm and head[2, 2] > _FRONTAL))
        if len(scans) == TAKES:
            return scans
    return []
