"""Trains the aligner against the simulator's true poses.

Usage: python -m hybridcc.faces.simulation.aligning HEADS OUTPUT
"""

import logging
import sys
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.cascade.local import Descent, Plan, Tower
from hybridcc.faces.scans import aligner
from hybridcc.faces.scans.aligner import LOG_SIZE, LOGIT, MOTION, MOTION_MM
from hybridcc.faces.scans.finder import finder
from hybridcc.faces.scans.poses import motions_between, moved, nested
from hybridcc.faces.simulation.heads import read_heads
from hybridcc.faces.simulation.people import Person
from hybridcc.faces.simulation.population import Population, true_pose
from hybridcc.faces.simulation.scenes import scan_person, scan_things
from hybridcc.faces.simulation.sensors import Sensor
from hybridcc.io.archive import Contents, write_archive
from hybridcc.parallel import Workers, one_blas_thread, world

log = logging.getLogger(__name__)

_PLANS = Plan(32, 4, 2), Plan(192), Plan(256), Plan(16)
_PEOPLE, _STEPS, _BATCH, _TRACKS = 7000, 8000, 512, 4
_MIRROR = np.array([-1, 1, 1], np.float32)
_NOWHERE = np.array([*np.eye(3), [0, 0, 9000]], np.float32)


class Example(NamedTuple):
    cloud: Floats
    truth: Floats
    log_size: float
    candidates: Floats
    tracks: Floats  # Poses that the network is following, so that it meets its own mistakes.


def examples_of(person: Person, rng: np.random.Generator) -> list[Example]:
    """Three scans, of which the last often has no face, or one of an impossible size."""
    pose, examples = true_pose(person, rng), []
    for faceless in 0, 0, 0.3:
        points, head = scan_person(person, sensor := Sensor.random(rng), rng)
        truth = nested(pose, head)
        if rng.random() < faceless:
            away = np.linalg.norm(points - truth[3] - 25 * truth[1], axis=1) > rng.uniform(60, 100)
            factor = np.float32(rng.uniform(2, 4) ** rng.choice([-1, 1]))
            points = (scan_things(sensor, rng), points[away], points * factor)[rng.integers(3)]
            truth = _NOWHERE
        cloud = _core.thin(points, aligner.SPACING_MM)
        if found := finder().candidates(cloud, 12, 12):
            start = np.array(found)
            tracks = rng.choice(start, _TRACKS)
            examples.append(Example(cloud, truth, np.log(person.size), start, tracks))
    return examples


def _restart(example: Example, rng: np.random.Generator) -> Floats:
    if example.truth[3, 2] == _NOWHERE[3, 2] or rng.random() < 0.45:
        return example.candidates[rng.integers(len(example.candidates))]
    return example.truth


def train(workers: Workers, examples: list[Example], steps: int, seed: int) -> Tower:
    """A collective call. Each rank has examples of its own."""
    comm, engine = workers.comm, workers.local_engine
    tower = Tower(_core.CELLS, 0, _PLANS).started(np.random.default_rng(seed))
    descent, rng = (
        Descent(workers, tower, steps, 0.05, 0.05),
        np.random.default_rng([seed, comm.rank]),
    )
    for step in range(steps):
        chosen = [
            examples[i] for i in rng.integers(len(examples), size=_BATCH // _TRACKS // comm.size)
        ]
        poses = np.vstack([example.tracks for example in chosen])
        fresh = np.flatnonzero(rng.random(len(poses)) < 0.55)
        poses[fresh] = [_restart(chosen[i // _TRACKS], rng) for i in fresh]
        spreads = np.exp(rng.uniform(0, 2.9, (len(fresh), 1)))
        poses[fresh] = moved(poses[fresh], spreads * rng.standard_normal((len(fresh), 6)))
        own = np.split(poses, len(chosen))
        cells = np.vstack([_core.occupancy(e.cloud, p) for e, p in zip(chosen, own, strict=True)])
        cells = cells.reshape(-1, *_core.CELLS)
        # In a mirror, x and the turns about y and z change their signs.
        mirrored = rng.random(len(poses)) < 0.5
        cells[mirrored] = cells[mirrored, :, ::-1]
        signs = np.where(mirrored[:, None], np.r_[-_MIRROR, _MIRROR], 1)

        passes = tower.passes(engine, cells, None)
        outputs = passes[-1].values
        wanted = motions_between(poses, np.repeat([e.truth for e in chosen], _TRACKS, axis=0))
        distances = np.linalg.norm(wanted, axis=1)
        misses = MOTION_MM * outputs[:, MOTION] - signs * wanted
        lengths = np.linalg.norm(misses, axis=1)
        near, deltas = 1 / (1 + (distances / 14) ** 4), np.zeros_like(outputs)
        deltas[:, MOTION] = (
            misses * ((distances < 60) * 10 / (distances + 10) / (lengths + 1))[:, None]
        )
        deltas[:, LOGIT] = expit(outputs[:, LOGIT]) - near
        sizes = np.repeat([e.log_size for e in chosen], _TRACKS) / aligner.SIZE_STEP
        deltas[:, LOG_SIZE] = 0.3 * near * (outputs[:, LOG_SIZE] - sizes).clip(-1, 1)
        descent.step(passes, deltas / np.float32(_BATCH))

        onward = moved(poses, MOTION_MM * signs * outputs[:, MOTION])
        for example, tracks in zip(chosen, np.split(onward, len(chosen)), strict=True):
            example.tracks[:] = tracks
        if step % 500 == 0 and comm.rank == 0:
            log.info("step %d of %d: %.1f mm", step, steps, np.median(lengths[distances < 14]))
    return tower


def _main(heads: str, output: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    workers = Workers(world(), sharded=True)
    mine = range(_PEOPLE)[workers.comm.rank :: workers.comm.size]
    found = Population(read_heads(heads), 1).each(workers, mine, examples_of)
    with one_blas_thread():
        tower = train(workers, [example for own in found for example in own], _STEPS, 0)
    if workers.comm.rank == 0:
        write_archive(
            output, Contents.joined(Contents({"kind": "Aligner"}, {}), tower.to_contents())
        )


if __name__ == "__main__":
    _main(*sys.argv[1:3])
