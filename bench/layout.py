"""Fits Fashion-MNIST in a fresh process or under mpirun, and prints JSON.

Usage: python -m bench.layout THREADS SEED
"""

import json
import re
import sys
import time
from pathlib import Path

from bench import datasets
from hybridcc import CascadeClassifier
from hybridcc.parallel import communicator
from hybridcc.parallel.launcher import world


def memory(field: str) -> int:
    """A figure from Linux's account of this process, in bytes."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    threads, seed = map(int, sys.argv[1:])
    mpi, split = world(), datasets.fashion()
    comm = communicator(mpi)
    model = CascadeClassifier(comm=mpi, n_threads=threads, random_state=seed)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = memory("VmRSS")
    # The first fit also waits for the system to find memory, so the second one is timed.
    model.fit(split.X, split.y)
    comm.allgather(None)
    start = time.perf_counter()
    model.fit(split.X, split.y)
    seconds = max(comm.allgather(time.perf_counter() - start))
    allowed = 1.5 * len(split.X) * (split.X.shape[1] + model.n_units_) * 4 + 200e6
    if comm.rank == 0:
        print(json.dumps({"seconds": seconds, "peak": memory("VmHWM") - before, "bound": allowed}))


if __name__ == "__main__":
    main()
