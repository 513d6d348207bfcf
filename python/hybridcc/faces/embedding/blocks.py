"""Trains one more block of the face network, on batches of people that the ranks put together."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from hybridcc.arrays import Array, Floats
from hybridcc.cascade.local import Descent, Plan, Tower
from hybridcc.faces.embedding.contrast import contrast
from hybridcc.faces.embedding.dataset import TAKES, Takes
from hybridcc.faces.embedding.inputs import IMAGE
from hybridcc.faces.embedding.network import FaceNetwork
from hybridcc.faces.gallery import Faces
from hybridcc.faces.scans.variation import misposed
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

BATCH_PEOPLE = 128
_HIDDEN = Plan(32, 4, 2, True), Plan(64, 3, 2, True), Plan(64, 3, 2, True), Plan(256)
_RATE, _DECAY, _DROPOUT = 0.04, 2, 0.25
_SHRINKAGE = 0.5  # Of every block after the first, whose corrections are partly noise.
_REAL_SHARE = 4  # One person in this many is a real one, if there are enough of those.


def blank_block(outputs: int) -> Tower:
    return Tower(IMAGE, outputs, (*_HIDDEN, Plan(2 * outputs)))


def _batches(
    takes: Takes, real: Sequence[Faces], size: int, rng: np.random.Generator
) -> Iterator[Takes]:
    """No person is in a batch twice."""
    wanted = min(size // _REAL_SHARE, len(real))
    size = min(size - wanted, len(takes))
    while True:
        for people in rng.permutation(len(takes))[: len(takes) // size * size].reshape(-1, size):
            some = [real[i] for i in rng.permutation(len(real))[:wanted]]
            yield takes[people] + Takes.drawn(some, rng)


def _varied(batch: Takes, rng: np.random.Generator) -> tuple[Floats, Array]:
    """Half of the people are mirrored, and every scan's pose is a little off."""
    maps, seen, mirrored = batch.maps.astype(np.float32), batch.seen, rng.random(len(batch)) < 0.5
    for array in maps, seen:
        array[mirrored] = array[mirrored, ..., ::-1]
    return misposed(maps.reshape(-1, *IMAGE[:2]), rng), seen.reshape(-1, *IMAGE[:2])


def train_block(
    workers: Workers,
    network: FaceNetwork,
    takes: Takes,
    real: Sequence[Faces],
    steps: int,
    seed: Sequence[int],
) -> FaceNetwork:
    """A collective call. Every rank compares its scans with those of all ranks."""
    comm, engine = workers.comm, workers.local_engine
    block = blank_block(len(network.direct)).started(np.random.default_rng(seed))
    descent = Descent(workers, block, steps, _RATE, _DECAY)
    rng = np.random.default_rng([*seed, 1 + comm.rank])

    def dropout(shape: tuple[int, int]) -> Floats:
        return (rng.random(shape, np.float32) > _DROPOUT) * np.float32(1 / (1 - _DROPOUT))

    size = max(_REAL_SHARE, len(range(BATCH_PEOPLE)[comm.rank :: comm.size]))
    for step, batch in enumerate(islice(_batches(takes, real, size, rng), steps), 1):
        features = network.features(engine, *_varied(batch, rng))
        passes = block.passes(engine, features.images, features.extras, dropout)
        own = features.after(passes[-1].values).outputs, batch.fine.ravel()
        outputs, fine = zip(*comm.allgather(own), strict=True)
        first, total = sum(map(len, fine[: comm.rank])), sum(map(len, fine))
        found = contrast(np.vstack(outputs), np.arange(total) // TAKES, np.concatenate(fine))
        descent.step(passes, features.block_deltas(found.deltas[first : first + batch.fine.size]))
        if step % 200 == 0 and comm.rank == 0:
            log.info("step %d of %d: loss %.3f", step, steps, found.losses.mean())
    if network.blocks:
        block.weights[-1][:] *= _SHRINKAGE
    return network.with_blocks(*network.blocks, block.rounded())
