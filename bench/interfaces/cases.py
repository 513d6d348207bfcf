"""One thing that a user does, ways to do it in a new process, and its time."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

Work = Callable[[], object]

_MOST_TURNS, _SECONDS_A_TURN, _SECONDS_A_CASE = 3, 0.03, 1.5
_UNITS = (1, "s"), (1e-3, "ms"), (1e-6, "µs")


class Case(NamedTuple):
    subject: str
    action: str
    size: str
    ours: Work
    peer: Work | None = None
    peer_name: str = ""


def _run(*command: object) -> None:
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode()}")


def shell(*arguments: object) -> Work:
    return partial(_run, Path(sys.executable).with_name("hybridcc"), *arguments)


def script(code: str) -> Work:
    return partial(_run, sys.executable, "-c", code)


def seconds(*sides: Work) -> list[float]:
    """Each side's median. They take turns for about a second, and a slow one runs only once."""
    times: list[list[float]] = [[] for _ in sides]
    while len(times[0]) < _MOST_TURNS and sum(map(sum, times)) < _SECONDS_A_CASE:
        for work, own in zip(sides, times, strict=True):
            # A quick call is repeated, so that it does not pay for the other side's threads.
            start, calls = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < _SECONDS_A_TURN:
                work()
                calls += 1
            own.append(elapsed / calls)
    return [statistics.median(own) for own in times]


def pretty(seconds: float) -> str:
    value, unit = next(
        (seconds / size, unit) for size, unit in _UNITS if seconds >= size or unit == "µs"
    )
    return f"{value:.3g} {unit}"
