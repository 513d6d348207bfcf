"""Fits in a fresh process, or under a launcher. `fit` starts this module, which prints JSON."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bench import datasets, tables
from hybridcc import CascadeClassifier, CascadeRegressor, world
from hybridcc.parallel import Communicator, communicator
from hybridcc.parallel.mpi import MPICommunicator

Table = str | int  # A name, or a number of rows of the hard table.


def mpirun(ranks: int) -> list[str]:
    return [str(Path(sys.executable).with_name("mpirun")), "-n", str(ranks)]


def fit(
    launcher: Sequence[str],
    table: Table | list[Table],
    seeds: Sequence[int],
    compute: bool = False,
    **parameters: Any,
) -> list[dict[str, Any]]:
    """Figures for each table and seed. With `compute`, all exchanges go through MPI."""
    orders = json.dumps(
        [
            table if isinstance(table, list) else [table],
            list(seeds),
            compute,
            {"n_threads": 1} | parameters,
        ]
    )
    command = [*launcher, sys.executable, "-m", "bench.layout", orders]
    return json.loads(subprocess.check_output(command))


def median(runs: Sequence[dict[str, Any]], key: str) -> float:
    return float(np.median([run[key] for run in runs]))


def race(
    table: Table, layouts: dict[str, tuple[Sequence[str], dict[str, Any]]], seeds: range
) -> None:
    """The layouts take turns, seed by seed. Times are ratios of the first's.

    A process's first fit of a small table mostly waits for memory, so the best of three counts.
    """
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in layouts}
    for seed in seeds:
        for name, (launcher, options) in layouts.items():
            tries = fit(launcher, table, [seed] * (3 if isinstance(table, str) else 1), **options)
            runs[name].append(min(tries, key=lambda run: run["seconds"]))
    alone = np.array([run["seconds"] for run in next(iter(runs.values()))])
    for name, own in runs.items():
        speedups = alone / [run["seconds"] for run in own]
        found = f"{median(own, 'score'):.2%} in {median(own, 'seconds'):.2f} s"
        print(
            f"{table}, {name}: {found}, {np.median(speedups):.2f}× of {speedups.round(2)}",
            flush=True,
        )


def _whole(table: Table) -> tuple[Callable[..., Any], datasets.Split]:
    kind: Any = CascadeClassifier
    if isinstance(table, int):
        split = datasets.hard(table)
    elif hasattr(datasets, table):
        split = getattr(datasets, table)()
    else:
        _, classes, train, test = next(task for task in tables.tasks() if task.name == table)
        kind = kind if classes else CascadeRegressor
        split = datasets.Split(
            *(p for t in (train, test) for p in (t.drop(columns="target"), t.target))
        )
    return kind, split


def _load(table: Table, shards: Any) -> tuple[Callable[..., Any], datasets.Split]:
    """Only the first of the `shards`, an mpi4py communicator, ever holds the whole table."""
    if shards is None:
        return _whole(table)
    parts = None
    if shards.rank == 0:
        kind, split = _whole(table)
        edges = pairwise(np.linspace(0, len(split.y), shards.size + 1).astype(int))
        parts = [
            (
                kind,
                datasets.Split(
                    split.X[a:b], split.y[a:b], *(t[: None if a == 0 else 0] for t in split[2:])
                ),
            )
            for a, b in edges
        ]
    return shards.scatter(parts)


@contextmanager
def _counting_waits(waits: list[float]) -> Iterator[None]:
    """Lists the processor time of each exchange."""
    counted = MPICommunicator._counted

    @contextmanager
    def timed(*arguments: Any, **named: Any) -> Iterator[None]:
        start = time.process_time()
        with counted(*arguments, **named):
            yield
        waits.append(time.process_time() - start)

    with patch.multiple(MPICommunicator, _counted=timed, shared_buffer=Communicator.shared_buffer):
        yield


def _main() -> None:
    names, seeds, compute, parameters = json.loads(sys.argv[1])
    comm, runs = communicator(mpi := world()), []
    load = lru_cache(1)(partial(_load, shards=mpi if parameters.get("data") == "sharded" else None))
    for table, seed in product(names, seeds):
        kind, split = load(table)
        model, waits = kind(comm=mpi, random_state=seed, **parameters), list[float]()
        comm.allgather(None)
        start, used = time.perf_counter(), time.process_time()
        with _counting_waits(waits) if compute else nullcontext():
            model.fit(split.X, split.y)
        seconds, used = time.perf_counter() - start, time.process_time() - used
        everyone = np.array(comm.allgather((seconds, used - sum(waits), used)))
        if comm.rank == 0:
            run = {"seconds": everyone[:, 0].max(), "compute": everyone[:, 1].max()}
            run |= {"processor": everyone[:, 2].sum(), "history": model.history_}
            runs.append(
                run | {"score": model.score(split.X_test, split.y_test), "traffic": model.traffic_}
            )
    if comm.rank == 0:
        print(json.dumps(runs))


if __name__ == "__main__":
    _main()
