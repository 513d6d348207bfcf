"""Sharded training, slow links, memory and killed jobs. The two hosts need root.

Usage: python -m bench.cluster [--seeds 5] [SECTION...]
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench import datasets, sections
from bench.cost import Job, Link
from bench.hosts import two_hosts
from bench.kills import kill_and_resume
from bench.layout import fit, mpirun, race

SHARDED: dict[str, Any] = {"data": "sharded"}

_PING = """
import time, numpy as np
from hybridcc import world
comm = world()
for words in 1, 100_000:
    data, times = np.zeros(words, "u4"), []
    for _ in range(200):
        start = time.perf_counter()
        comm.Allreduce(data, data.copy())
        times.append(time.perf_counter() - start)
    print(np.mean(times[20:]) if comm.rank == 0 else "")
"""


def accuracy(seeds: range) -> None:
    """Median test accuracy: one process, then shuffled and sorted shards on 2 and on 4 ranks."""

    def median(*arguments: Any, **options: Any) -> str:
        return f"{100 * np.median([run['accuracy'] for run in fit(*arguments, **options)]):.2f}"

    for table in "letter", "satellite", "fashion":
        cells = [median([], table, seeds)]
        for ranks in 2, 4:
            cells += [
                median(mpirun(ranks), table, seeds, o, **SHARDED) for o in ("shuffled", "sorted")
            ]
        cells += [
            median(mpirun(n), table, seeds, "sorted", exchange="round", **SHARDED) for n in (2, 4)
        ]
        print(f"| {table} | {' | '.join(cells)} |", flush=True)


def _link(launcher: Sequence[str]) -> Link:
    output = subprocess.check_output([*launcher, sys.executable, "-c", _PING], text=True)
    empty, full = map(float, output.split())
    return Link(empty, 400_000 / (full - empty))


def speed(seeds: range) -> None:
    """Fashion-MNIST against one core, and what the cost model foretells from that core's time."""
    with two_hosts(round_trip_ms=1) as hosts:
        near, far = mpirun(2), hosts.mpirun
        layouts: dict[str, Any] = {
            "one core": ([], {}),
            "one host, replicated": (near, {}),
            "one host, sharded": (near, SHARDED),
            "one host, sharded by class": (near, SHARDED | {"order": "sorted"}),
            "two hosts, replicated": (far, {}),
            "two hosts, replicated, once a round": (far, {"exchange": "round"}),
            "two hosts, sharded": (far, SHARDED),
            "two hosts, sharded by class": (far, SHARDED | {"order": "sorted"}),
            "two hosts, sharded, once a round": (far, SHARDED | {"exchange": "round"}),
        }
        # Two rounds reach the default fit's accuracy, and some shards would try a third.
        layouts = {name: (how, more | {"max_units": 256}) for name, (how, more) in layouts.items()}
        runs, links = race(layouts, seeds), {"one host": _link(near), "two hosts": _link(far)}
    print(links)
    job = Job(60_000, 784, 10, rounds=2)
    typical = {
        name: sorted(own, key=lambda run: run["seconds"])[len(own) // 2]
        for name, own in runs.items()
    }
    rate = job.cost(1, False).flops / typical["one core"]["seconds"]
    print(f"{rate / 1e9:.0f} GFLOP/s; collectives, MB and seconds as foretold / as measured:")
    for place, link in links.items():
        for data in "replicated", "sharded":
            if run := typical[f"{place}, {data}"]:
                cost, seen = job.cost(2, data == "sharded"), run["traffic"]
                print(
                    f"| {place}, {data} | {cost.collectives:.0f} / {seen['collectives']} "
                    f"| {cost.bytes / 1e6:.0f} / {seen['bytes'] / 1e6:.0f} "
                    f"| {cost.seconds(2, rate, link):.2f} / {run['seconds']:.2f} |"
                )


def projection(seeds: range) -> None:
    """Not a measurement: 100 million sharded rows of 512 columns, one 1 TFLOP/s rank a node."""
    job = Job(100_000_000, 512, 10, rounds=4)
    links = Link(2e-6, 12e9), Link(50e-6, 1.2e9), Link(500e-6, 0.12e9)
    alone = job.cost(1, True).flops / 1e12
    for nodes in 1, 4, 16, 64:
        times = [job.cost(nodes, True).seconds(nodes, 1e12, link) for link in links]
        print(f"| {nodes} | {' | '.join(f'{t:.1f} s, {alone / t:.1f}×' for t in times)} |")


def memory(seeds: range) -> None:
    """Generated rows and 256 units. Memory is the whole process's, the caller's array included."""
    fixed: dict[str, Any] = {"max_units": 256, "patience": 9}

    def fresh(launcher: Sequence[str], rows: int, **more: Any) -> dict[str, Any]:
        time.sleep(10)  # Memory that was just freed is quicker to get, which favours a small fit.
        return fit(launcher, rows, [0], **fixed, **more)[0]

    small, large = (
        sorted((fresh([], rows) for _ in range(3)), key=lambda run: run["seconds"])[1]
        for rows in (500_000, 5_000_000)
    )
    shard = fresh(mpirun(4), 5_000_000, **SHARDED)
    for name, run in ("500,000 rows", small), ("5 million", large), ("a rank of 4", shard):
        print(f"{name}: {run['accuracy']:.2%}, {run['seconds']:.2f} s, {run['peak'] / 1e6:.0f} MB")
    times, sizes = (large[key] / small[key] for key in ("seconds", "added"))
    print(f"10× the rows: {times:.1f}× the time, and {sizes:.1f}× the memory that the fit adds")
    print(f"a rank of 4: {shard['peak'] / large['peak']:.0%} of one process's memory")


def kills(seeds: range) -> None:
    """Ten kills a seed, half of them of sharded jobs."""
    train = [sys.executable, "-m", "hybridcc", "train", datasets.DATA / "letter_train.csv"]
    for options in [], ["--sharded"]:
        command = [*mpirun(2), *train, "--target", "letter", *options]
        print(*options, dict(kill_and_resume(command, 5 * len(seeds), np.random.default_rng(0))))


if __name__ == "__main__":
    sections.run(__doc__, [accuracy, speed, projection, memory, kills])
