"""Many ranks, slow links, busy neighbours, memory and killed jobs. The two hosts need root.

Usage: python -m bench.cluster [--seeds 3] [SECTION...]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import csv

from bench import datasets, sections
from bench.hosts import two_hosts
from bench.kills import kill_and_resume
from bench.layout import Table, fit, median, mpirun, race
from hybridcc.parallel import Workers
from hybridcc.tables import Request, read_training_table

SHARDED: dict[str, Any] = {"data": "sharded"}
ROWS = 2_000_000

_PEAK = """
import resource, sys
from hybridcc.__main__ import main
try:
    main()
finally:
    print("peak", 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def accuracy(seeds: range) -> None:
    """Test accuracy or R² in one process, and on 4, 8, 16 and 32 shards."""
    names: list[Table] = [ROWS, 400_000, "fashion", "lecture_ratings", "california", "elevators"]
    print("shards", *names, sep=" | ")
    for ranks in 1, 4, 8, 16, 32:
        runs = (
            fit(mpirun(ranks), names, seeds, **SHARDED)
            if ranks > 1
            else fit([], names, seeds, n_threads=None)
        )
        scores = np.median(np.reshape([run["score"] for run in runs], (len(names), -1)), axis=1)
        print(ranks, *(100 * scores).round(2), sep=" | ", flush=True)


def compute(seeds: range) -> None:
    """The busiest rank's processor time outside exchanges, and what the exchanges carry."""
    for launcher, options in ([], {}), (mpirun(16), SHARDED):
        for run in fit(launcher, ROWS, seeds, compute=True, **options):
            rounds = len(run["history"]) - 1
            print(
                f"{run['score']:.2%}, {rounds} rounds, {run['compute']:.2f} s,",
                run["traffic"],
                flush=True,
            )


def speed(seeds: range) -> None:
    with two_hosts(round_trip_ms=1) as hosts:
        layouts: dict[str, Any] = {
            "one core": ([], {}),
            "2 threads": ([], {"n_threads": 2}),
            "2 replicas": (mpirun(2), {}),
            "2 shards": (mpirun(2), SHARDED),
            "2 shards on two hosts": (hosts.mpirun, SHARDED),
        }
        race(ROWS, layouts, seeds)
        race("fashion", layouts, seeds)


def cores(seeds: range) -> None:
    """Threads, replicas and shards on 2, 4, 8… cores, and ranks with threads on the most."""
    counts = [2**power for power in range(1, Workers().threads.bit_length())]
    shapes = [(n, 1) for n in counts] + [(n, counts[-1] // n) for n in counts[:-1][:2]]
    layouts: dict[str, Any] = {"one core": ([], {})}
    layouts |= {f"{n} threads": ([], {"n_threads": n}) for n in counts}
    layouts |= {f"{n} replicas × {t}": (mpirun(n), {"n_threads": t}) for n, t in shapes}
    race("fashion", layouts, seeds)  # Only one shard would train.
    layouts |= {f"{n} shards × {t}": (mpirun(n), SHARDED | {"n_threads": t}) for n, t in shapes}
    race(ROWS, layouts, seeds)


def neighbour(seeds: range) -> None:
    """Two threads against one beside a busy process, and the processor time of too many ranks."""
    jobs: list[tuple[Table, dict[str, Any]]] = [
        ("satellite", {}),
        ("letter", {}),
        ("fashion", {}),
        (ROWS, {"max_units": 192}),
        ("satellite", {"growth": "classic", "max_units": 10}),
        ("letter", {"growth": "classic", "max_units": 10}),
    ]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            for table, options in jobs:
                one, two = (
                    median(fit([], table, seeds, n_threads=n, **options), "seconds") for n in (1, 2)
                )
                print(
                    f"{table} {options}: {two:.2f} s against {one:.2f}, {two / one:.2f}×",
                    flush=True,
                )
        finally:
            busy.kill()
    one, four = (median(fit(how, "fashion", seeds), "processor") for how in ([], mpirun(4)))
    print(f"4 ranks on Fashion-MNIST take {four / one:.2f}× the processor time of one")


def memory(seeds: range) -> None:
    """The command's peak on five million rows, and on a table too small to count."""

    def peak(launcher: list[str], table: Path, *options: str) -> float:
        train = ["train", f"{table}", "--target", "target", "-o", f"{table}.hcc", *options]
        lines = subprocess.check_output([*launcher, sys.executable, "-c", _PEAK, *train], text=True)
        return max(int(line[5:]) for line in lines.splitlines() if line.startswith("peak ")) / 1e6

    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large"), Path(folder, "small.csv")
        make = datasets.DATA.parent / "tools/make_table.py"
        subprocess.run([sys.executable, make, large, "--millions", "5"], check=True)
        datasets.write_hard_csv(small, 100)
        alone, shard = peak([], large), peak(mpirun(4), large, "--sharded")
        idle = peak(mpirun(4), small, "--sharded")
    print(f"one process {alone:.0f} MB; a rank of 4 {shard:.0f} MB, of which {idle:.0f} when idle")
    print(f"beyond that, {(shard - idle) / alone:.0%} of one process's")


def reading(seeds: range) -> None:
    """A CSV file of 500 MB, as `train` reads it and as pyarrow does."""
    with tempfile.TemporaryDirectory() as folder:
        datasets.write_hard_csv(path := Path(folder, "table.csv"), 915_000)
        readers = (
            partial(read_training_table, Request(path, ["target"])),
            partial(csv.read_csv, path),
        )
        times = np.zeros((len(seeds), 2))
        for seed, side in np.ndindex(times.shape):
            start = time.perf_counter()
            readers[side]()
            times[seed, side] = time.perf_counter() - start
        ours, theirs = np.median(times, axis=0)
        print(f"{ours:.2f} s against {theirs:.2f}, {ours / theirs:.2f}×")


def kills(seeds: range) -> None:
    """Fifty kills, half of them of sharded jobs."""
    train = [sys.executable, "-m", "hybridcc", "train", datasets.DATA / "letter_train.csv"]
    for options in [], ["--sharded", "--set", "exchange=step"]:
        command = [*mpirun(2), *train, "--target", "letter", *options]
        print(*options, dict(kill_and_resume(command, 25, np.random.default_rng(0))))


if __name__ == "__main__":
    sections.run(
        __doc__, [accuracy, compute, speed, cores, neighbour, memory, reading, kills], seeds=3
    )
