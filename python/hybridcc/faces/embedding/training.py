"""Grows an embedder, from simulated scans and any real ones."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from hybridcc.arrays import digest
from hybridcc.cascade.growth import State, grow
from hybridcc.cascade.model import ROUND
from hybridcc.cascade.stopping import Stopping
from hybridcc.faces.embedding.checkpoint import Checkpoint
from hybridcc.faces.embedding.direct import MOST_PEOPLE
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.embedding.growth import Config, FaceGrowth, linear_people
from hybridcc.faces.enrolment import Enrolment, where
from hybridcc.faces.gallery import Faces
from hybridcc.faces.simulation.heads import read_heads
from hybridcc.faces.simulation.population import Population
from hybridcc.faces.sources import People
from hybridcc.parallel import Workers, one_blas_thread

log = logging.getLogger(__name__)

PEOPLE, BLOCKS = 25_000, 2
_LEAST_PEOPLE, _MOST_PEOPLE = 50, 10_000_000
_LEAST_REAL = 10


def least_people(ranks: int) -> int:
    return max(_LEAST_PEOPLE, 8 * ranks)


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
    people : how many to simulate for each block, with four scans each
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
    ranks, least = workers.comm, least_people(workers.comm.size)
    if not least <= people <= _MOST_PEOPLE:
        raise ValueError(f"people must be from {least} to {_MOST_PEOPLE:,}, not {people:,}")
    if blocks < 0 or random_state < 0:
        raise ValueError("blocks and random_state must not be negative")
    if scans is not None and heads is None and not blocks:
        raise ValueError(
            "with no blocks to add, the built-in embedder would learn nothing from the scans"
        )
    workers.warn_of_waste()
    with ranks.together():
        population = Population(None if heads is None else read_heads(heads), random_state)
    real = (
        [] if scans is None else _real_people(Enrolment(workers, "scans", units, intrinsics), scans)
    )
    model = population.heads
    base = Embedder.built_in() if real and heads is None else None
    job = {
        "heads": model and digest(model.mean, model.triangles, model.identity, model.expression),
        "scans": digest(*(faces.maps for faces in real)),
        "built-in embedder": base and base.digest,
        "people": people,
        "random_state": random_state,
    }
    saver = Checkpoint(Path(checkpoint), job, ranks) if checkpoint else None
    saved = saver.read() if saver else None
    config = Config(people, blocks + (len(base.network.blocks) if base else 0))
    start = saved or base
    if saved and (len(saved.network.blocks) >= config.blocks or saved.stop_reason == "stalled"):
        return saved

    site, earlier = (
        FaceGrowth(workers, config, population, real),
        base.simulated_people if base else linear_people(people),
    )
    with one_blas_thread():
        state = State(
            first := site.evaluated(start.network if start else site.linear_start()), first
        )
        if saved:
            state.history = [entry.copy() for entry in saved.history if entry["kept"]]
            state.round, state.stopping = len(state.history), Stopping(first.score)
            workers.count_earlier(state.history[-1]["seconds"])
        for _ in grow(state, site, site):
            network, history = state.best.network, [entry.copy() for entry in state.history]
            added = len(network.blocks) - (config.blocks - blocks)
            simulated = (earlier + people * added) or MOST_PEOPLE
            embedder = Embedder(network, history, state.stop_reason, simulated, len(real))
            if saver:
                saver.write(embedder)
            if ranks.rank == 0:
                log.info(ROUND.format_map(history[-1]) + ", discarded" * (not history[-1]["kept"]))
    return embedder


def _real_people(enrolment: Enrolment, scans: People) -> list[Faces]:
    people = enrolment.read(scans)[0].repeats()
    if len(people) < _LEAST_REAL:
        raise ValueError(
            f"{where(scans)}training needs {_LEAST_REAL} people with two or more usable scans "
            f"each, and there are {len(people)}"
        )
    return people
