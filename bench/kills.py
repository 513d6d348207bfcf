"""Kills a rank at random moments, and checks that the same command then ends with the same bits."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import digest
from hybridcc.io.archive import read_archive


def fingerprint(path: Path) -> tuple[str, list[float]]:
    metadata, arrays = read_archive(path)
    return digest(*arrays.values()), [entry["loss"] for entry in metadata["history"]]


def ranks_of(job: subprocess.Popen[Any]) -> list[int]:
    """The Python processes that descend from this launcher."""
    found, waiting = [], [job.pid]
    while waiting:
        process = Path(f"/proc/{waiting.pop()}")
        with suppress(OSError):  # It has ended.
            if (process / "exe").samefile(sys.executable):
                found.append(int(process.name))
            else:
                waiting += map(int, (process / f"task/{process.name}/children").read_text().split())
    return found


def kill_a_rank(job: subprocess.Popen[Any], rng: np.random.Generator) -> bool:
    if ranks := ranks_of(job):
        with suppress(ProcessLookupError):
            os.kill(ranks[rng.integers(len(ranks))], signal.SIGKILL)
            return True
    return False


def kill_and_resume(command: list[Any], kills: int, rng: np.random.Generator) -> Counter[str]:
    """`command` trains, and lacks only its output files. Kills fall in the time that it trains."""
    outcomes = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        model, checkpoint = Path(folder, "model.hcc"), Path(folder, "checkpoint.hcc")
        command = list(map(str, [*command, "-o", model, "--checkpoint", checkpoint]))

        def start() -> subprocess.Popen[str]:
            job = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
            assert job.stderr and any(line.startswith("training") for line in job.stderr)
            return job

        with start() as job:
            began = time.time()
            job.communicate()
        seconds, wanted = model.stat().st_mtime - began, fingerprint(model)
        while outcomes["kills"] < kills:
            model.unlink()
            checkpoint.unlink()
            with start() as job:
                time.sleep(rng.uniform(0, seconds))
                killed = kill_a_rank(job, rng)
                job.communicate()
            resumed = subprocess.run(command, capture_output=True, text=True, check=True)
            outcomes["kills"] += killed
            outcomes["from a checkpoint"] += killed and "resuming" in resumed.stderr
            outcomes["identical"] += killed and fingerprint(model) == wanted
    return outcomes
