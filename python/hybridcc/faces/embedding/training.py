"""Grows an embedder, from simulated scans and any real ones."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.cascade.growth import State, grow
from hybridcc.cascade.model import ROUND
from hybridcc.cascade.stopping import Stopping
from hybridcc.encoding.rows import digest
from hybridcc.faces.embedding.blocks import BATCH_PEOPLE, new_block
from hybridcc.faces.embedding.dataset import Takes
from hybridcc.faces.embedding.direct import linear_start
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.embedding.grading import graded
from hybridcc.faces.embedding.growth import Config, FaceGrowth
from hybridcc.faces.enrolment import Enrolment, where
from hybridcc.faces.gallery import Faces
from hybridcc.faces.simulation.heads import read_heads
from hybridcc.faces.simulation.population import Population
from hybridcc.faces.sources import People
from hybridcc.io.archive import Contents, assembling, read_archive, write_archive
from hybridcc.io.outputs import CHECKPOINT, check_outputs
from hybridcc.parallel import Workers, one_blas_thread

log = logging.getLogger(__name__)

PEOPLE, BLOCKS, EPOCHS = 25_000, 2, 13
_LEAST_PEOPLE, _MOST_PEOPLE = 50, 10_000_000
_MOST_HELD_OUT = 600
_LEAST_REAL = 10


def train_embedder(
    heads: str | PathLike[str] | None = None,
    people: int = PEOPLE,
    scans: People | None = None,
    *,
    blocks: int = BLOCKS,
    checkpoint: str | PathLike[str] | None = None,
    units: str | float | None = None,
    intrinsics: Sequence[float] | None = None,
    n_threads: int | None = None,
    comm: Any = None,
    random_state: int = 0,
) -> Embedder:
    """Grow an embedder for 3D scans. With `comm` it is collective, and each rank has a shard.

    Parameters
    ----------
    heads : ICT-FaceKit's folder of OBJ files, or an NPZ file; None means procedural faces
    people : how many to simulate, with four scans each
    scans : FOLDER/<person>/<scan> or a mapping, with two or more scans of ten or more people
        They join every batch, and a fifth of them decide which blocks are kept. With `scans` and
        no `heads`, the built-in embedder is grown further.
    blocks : the most to add
    checkpoint : a file that is written after every round, and from which the job resumes
    units, intrinsics : of `scans`, as for `FaceRecognizer`
    n_threads, comm, random_state : as for the estimators

    Returns
    -------
    Embedder
    """
    workers = Workers(comm, n_threads, sharded=True)
    ranks, least = workers.comm, max(_LEAST_PEOPLE, 8 * workers.comm.size)
    if not least <= people <= _MOST_PEOPLE:
        raise ValueError(f"people must be from {least} to {_MOST_PEOPLE:,}, not {people:,}")
    if blocks < 0 or random_state < 0:
        raise ValueError("blocks and random_state must not be negative")
    workers.warn_of_waste()
    with ranks.together():
        population = Population(None if heads is None else read_heads(heads), random_state)
    real = (
        [] if scans is None else _real_people(Enrolment(workers, "scans", units, intrinsics), scans)
    )
    job = {
        "heads": population.heads and digest(population.heads.mean, population.heads.identity),
        "scans": digest(*(faces.seen for faces in real)),
        "people": people,
        "random_state": random_state,
    }
    base = Embedder.built_in() if real and heads is None else None
    start = (_resumed(workers, Path(checkpoint), job) if checkpoint else None) or base
    most_blocks = blocks + (len(base.network.blocks) if base else 0)
    if start and (
        len(start.network.blocks) >= most_blocks
        or (start is not base and start.stop_reason == "stalled")
    ):
        return start

    # Real people are what counts, so where there are any, they alone are the validation rows.
    held_out, rng = min(_MOST_HELD_OUT, people // 2), np.random.default_rng(random_state)
    unseen = real[::5][:_MOST_HELD_OUT]
    rest = [faces for faces in real if not any(faces is other for other in unseen)]
    validation = (
        Takes.drawn(unseen, rng)[ranks.rank :: ranks.size]
        if real
        else Takes.simulated(workers, population, range(held_out), "validation")
    )
    simulated = Takes.simulated(workers, population, range(held_out, held_out + people), "training")
    mine = rest[ranks.rank :: ranks.size]
    with one_blas_thread():
        if start:
            network = start.network
        else:
            linear = linear_start(ranks, simulated, Takes.drawn(mine, rng))
            network = graded(workers, linear, simulated)
        size = new_block(len(network.direct), rng).units
        steps = EPOCHS * people // BATCH_PEOPLE
        config = Config(
            size, network.units + (most_blocks - len(network.blocks)) * size, steps, random_state
        )
        site = FaceGrowth(workers, config, simulated, mine, validation)
        state = State(first := site.evaluated(network), first)
        if start:
            state.history = [entry.copy() for entry in start.history if entry["kept"]]
            state.round, state.stopping = len(state.history), Stopping(first.score)
        for _ in grow(state, site, site):
            embedder = Embedder(
                state.best.network,
                [entry.copy() for entry in state.history],
                state.stop_reason,
                base.heads if base else [Path(heads).resolve().name] if heads else [],
                people + (base.simulated_people if base else 0),
                len(real),
            )
            with ranks.together():
                if ranks.rank == 0:
                    log.info(ROUND.format_map(state.history[-1]))
                if ranks.rank == 0 and checkpoint:
                    own = Contents({"growth": {"job": job, "choices": {}}}, {})
                    write_archive(
                        checkpoint, Contents.joined(embedder.to_contents(), own), embedder.mode
                    )
    return embedder


def _real_people(enrolment: Enrolment, scans: People) -> list[Faces]:
    people = enrolment.read(scans)[0].repeats()
    if len(people) < _LEAST_REAL:
        raise ValueError(
            f"{where(scans)}training needs {_LEAST_REAL} people with two or more usable scans "
            f"each, and there are {len(people)}"
        )
    return people


def _resumed(workers: Workers, path: Path, job: dict[str, Any]) -> Embedder | None:
    """A collective call."""
    saved = None
    with workers.comm.together():
        if workers.comm.rank == 0:
            check_outputs([(path, CHECKPOINT)])
        if workers.comm.rank == 0 and path.exists() and path.stat().st_size:
            contents = read_archive(path)
            with assembling(path):
                theirs = contents.metadata["growth"]["job"]
                changed = [name for name in job if theirs.get(name) != job[name]]
                saved = None if changed else Embedder.from_contents(contents)
            if saved is None:
                raise ValueError(
                    f"{path}: this is the checkpoint of a job with different {changed[0]}; "
                    "delete it, or choose another path"
                )
            log.info("resuming from %s, after round %d", path, len(saved.history) - 1)
    return workers.comm.broadcast(saved)
