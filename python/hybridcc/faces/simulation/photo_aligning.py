"""Trains the aligner of photos against the simulator's true poses.

Usage: python -m hybridcc.faces.simulation.photo_aligning HEADS OUTPUT
"""

import logging
import sys
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hybridcc import _core
from hybridcc.arrays import Array
from hybridcc.cascade.local import Descent, Plan, Tower
from hybridcc.faces.photos.aligner import LOGIT, MOTION, MOTION_STEP, WINDOW, inputs_of
from hybridcc.faces.photos.poses import Poses, motions_between, moved
from hybridcc.faces.photos.synthetic import EYES, View, synthetic_photo
from hybridcc.faces.scans.synthetic import synthetic_face
from hybridcc.faces.simulation.heads import read_heads
from hybridcc.faces.simulation.photographs import SIDE, Photographer, clutter, developed
from hybridcc.io.archive import Contents, write_archive
from hybridcc.parallel import Workers, one_blas_thread, world

log = logging.getLogger(__name__)

_PLANS = Plan(16, 5, 2, True), Plan(32, 3, 2, True), Plan(48, 3, 2, True), Plan(128), Plan(16)
_PEOPLE, _STEPS, _BATCH, _TRACKS = 7000, 22_000, 128, 4
_NOWHERE = np.array([1e4, 30], complex)


class Example(NamedTuple):
    pixels: Array
    truth: Array


def examples_of(photographer: Photographer, number: int) -> list[Example]:
    """Three photos of one person, and one of no face, or of a procedural one."""
    rng = np.random.default_rng([4, number])
    person = photographer.heads.person(rng)
    examples = [Example(*photographer.photograph(person, rng)) for _ in range(3)]
    if (kind := rng.random()) < 0.1:
        view = View(2.0 * SIDE, 0, EYES[1], (SIDE, SIDE))
        pixels = synthetic_photo(
            synthetic_face(10**6 + number), 10**6 + number, view, *rng.uniform([-80, -10], [80, 30])
        )
        return [
            *examples,
            Example(developed(pixels / 130, rng), np.array([SIDE * (0.5 + 0.5j), EYES[0]])),
        ]
    pixels = (
        photographer.photograph(person, rng, faceless=True)[0]
        if kind < 0.14
        else developed(clutter(rng), rng)
    )
    return [*examples, Example(pixels, _NOWHERE)]


def _framed(example: Example, rng: np.random.Generator) -> Example:
    """Perhaps in a mirror, and perhaps cropped close."""
    pixels, (eyes, span) = example
    if rng.random() < 0.5:
        pixels, eyes, span = pixels[:, ::-1], SIDE - eyes.conjugate(), span.conjugate()
    if rng.random() < 0.3:
        left, top, right, bottom = rng.integers([20, 10, 92, 95], [52, 55, 124, SIDE])
        pixels, eyes = pixels[top:bottom, left:right], eyes - complex(left, top)
    return Example(pixels, np.array([eyes, span]))


def _starts(example: Example, rng: np.random.Generator) -> Poses:
    """Near the face, or anywhere."""
    spreads = np.exp(rng.uniform(-1.8, 0.5, (_TRACKS, 1))) * [0.3, 0.3, 0.2, 0.3]
    poses = moved(np.tile(example.truth, (_TRACKS, 1)), spreads * rng.standard_normal((_TRACKS, 4)))
    places = rng.uniform(0.15, 0.85, (_TRACKS, 2)) * example.pixels.shape @ [1j, 1]
    turns = rng.normal(0, 0.3, _TRACKS) + np.pi / 2 * rng.choice([0, 0, 0, 1, 2, 3], _TRACKS)
    anywhere = np.column_stack([places, np.exp(rng.uniform(2.3, 3.7, _TRACKS) + 1j * turns)])
    lost = (rng.random((_TRACKS, 1)) < 0.15) | (abs(example.truth[0]) > 2 * SIDE)
    return np.where(lost, anywhere, poses)


def train(workers: Workers, examples: list[Example], steps: int, seed: int) -> Tower:
    """A collective call. Each rank has examples of its own."""
    comm, engine = workers.comm, workers.local_engine
    tower = Tower((*WINDOW.shape, 1), 0, _PLANS).started(np.random.default_rng(seed))
    descent, rng = (
        Descent(workers, tower, steps, 0.05, 0.05),
        np.random.default_rng([seed, comm.rank]),
    )
    chosen: list[Example] = []
    for step in range(steps):
        # Every other step follows the network's own corrections, so that it meets its mistakes.
        if step % 2 == 0:
            chosen = [
                _framed(examples[i], rng)
                for i in rng.integers(len(examples), size=_BATCH // _TRACKS // comm.size)
            ]
            pictures = [_core.Picture(np.ascontiguousarray(e.pixels, np.float32)) for e in chosen]
            poses = np.vstack([_starts(example, rng) for example in chosen])
        cuts = np.vstack(list(map(WINDOW.cut, pictures, np.split(poses, len(chosen)))))
        passes = tower.passes(engine, inputs_of(cuts))
        outputs, deltas = passes[-1].values, np.zeros_like(passes[-1].values)
        wanted = motions_between(poses, np.repeat([e.truth for e in chosen], _TRACKS, axis=0))
        distances = np.linalg.norm(wanted, axis=1)
        misses = MOTION_STEP * outputs[:, MOTION] - wanted
        lengths, near = np.linalg.norm(misses, axis=1), 1 / (1 + (distances / 0.45) ** 6)
        deltas[:, MOTION] = (
            misses * ((distances < 1.1) * 0.5 / (distances + 0.5) / (lengths + 0.02))[:, None]
        )
        deltas[:, LOGIT] = expit(outputs[:, LOGIT]) - near
        descent.step(passes, deltas / np.float32(_BATCH))
        poses = moved(poses, MOTION_STEP * outputs[:, MOTION])
        if step % 500 == 1 and comm.rank == 0:
            log.info("step %d of %d: %.3f spans", step, steps, np.median(lengths[distances < 0.45]))
    return tower


def _main(heads: str, output: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    workers, photographer = Workers(world(), sharded=True), Photographer.of(read_heads(heads))
    mine = range(_PEOPLE)[workers.comm.rank :: workers.comm.size]
    with one_blas_thread():
        examples = [example for number in mine for example in examples_of(photographer, number)]
        tower = train(workers, examples, _STEPS, 0)
    if workers.comm.rank == 0:
        write_archive(
            output, Contents.joined(Contents({"kind": "PhotoAligner"}, {}), tower.to_contents())
        )


if __name__ == "__main__":
    _main(*sys.argv[1:3])
