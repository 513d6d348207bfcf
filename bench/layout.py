"""One fit in a fresh process, or under a launcher. `fit` starts this module, which prints JSON."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench import datasets
from hybridcc import CascadeClassifier, world
from hybridcc.parallel import Communicator, communicator


def mpirun(ranks: int) -> list[str]:
    return [str(Path(sys.executable).with_name("mpirun")), "-n", str(ranks)]


def fit(
    launcher: Sequence[str],
    table: str | int,
    seeds: Sequence[int],
    order: str = "shuffled",
    **parameters: Any,
) -> list[dict[str, Any]]:
    """The figures of one fit for each seed. `table` is a name, or a number of generated rows."""
    orders = json.dumps([table, list(seeds), order, {"n_threads": 1} | parameters])
    return json.loads(
        subprocess.check_output([*launcher, sys.executable, "-m", "bench.layout", orders])
    )


def _memory(field: str) -> int:
    """A figure from Linux's account of this process, in bytes."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _shard(table: str | int, order: str, shards: Communicator) -> datasets.Split:
    if isinstance(table, int):
        return datasets.generated(table // shards.size, shards.rank)
    split = getattr(datasets, table)()
    rows = np.random.default_rng(0).permutation(len(split.y))
    if order == "sorted":
        rows = np.argsort(split.y, kind="stable")
    rows = rows[shards.split(len(rows))[shards.rank]]
    return split._replace(X=split.X[rows], y=split.y[rows])


def _main() -> None:
    table, seeds, order, parameters = json.loads(sys.argv[1])
    comm = communicator(mpi := world())
    split = _shard(table, order, comm if parameters.get("data") == "sharded" else Communicator())
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before, runs = _memory("VmRSS"), []
    for seed in seeds:
        model = CascadeClassifier(comm=mpi, random_state=seed, **parameters)
        comm.allgather(None)
        start = time.perf_counter()
        model.fit(split.X, split.y)
        mine = time.perf_counter() - start, _memory("VmHWM"), _memory("VmHWM") - before
        worst = np.max(comm.allgather(mine), axis=0).tolist()
        runs.append(
            dict(zip(("seconds", "peak", "added"), worst, strict=True))
            | {"accuracy": model.score(split.X_test, split.y_test), "units": model.n_units_}
            | {"rounds": len(model.history_) - 1, "traffic": model.traffic_}
        )
    if comm.rank == 0:
        print(json.dumps(runs))


def race(
    layouts: dict[str, tuple[Sequence[str], dict[str, Any]]], seeds: range
) -> dict[str, list[dict[str, Any]]]:
    """Fashion-MNIST on each layout in turn, with its time as a ratio of the first's.

    A process's first fit also waits for the system to find memory, and the machine has other
    tenants. So each seed is fitted three times, and the shortest counts.
    """
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in layouts}
    for seed in seeds:
        for name, (launcher, options) in layouts.items():
            tries = fit(launcher, "fashion", [seed] * 3, **options)
            runs[name].append(min(tries, key=lambda run: run["seconds"]))
    alone = np.array([run["seconds"] for run in next(iter(runs.values()))])
    for name, results in runs.items():
        seconds, accuracy = np.transpose([(run["seconds"], run["accuracy"]) for run in results])
        speedup = np.median(alone / seconds)
        print(f"{name}: {np.median(accuracy):.2%} in {np.median(seconds):.2f} s, {speedup:.2f}×")
    return runs


if __name__ == "__main__":
    _main()
