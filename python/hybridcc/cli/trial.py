"""One layout's timed fits. `hybridcc scaling` starts this module under a launcher."""

import json
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

from hybridcc.cli import training
from hybridcc.cli.job import Job, started
from hybridcc.io.training import Request
from hybridcc.parallel import Workers

MARK = "trial: "


class Trial(NamedTuple):
    request: Request
    parameters: dict[str, Any]
    repeats: int

    def command(self, threads: int) -> list[str]:
        orders = json.dumps(
            [self.request, self.parameters | {"n_threads": threads}, self.repeats], default=str
        )
        return [sys.executable, "-m", __name__, orders]

    def measure(self, job: Job) -> dict[str, Any]:
        """The median fit's figures. One more fit comes first, untimed, to warm up."""
        schema, inputs, answers = training.read(job, self.request, self.parameters)
        workers = Workers(job.mpi, self.parameters["n_threads"])
        runs = []
        for _ in range(1 + self.repeats):
            job.comm.allgather(None)
            start = time.perf_counter()
            model = training.new_model(job, schema, self.parameters).fit(inputs, answers)
            mine = time.perf_counter() - start, model.traffic_["seconds"]
            seconds, waits = np.transpose(job.comm.allgather(mine))
            runs.append((seconds.max(), waits.mean()))
        seconds, waits = sorted(runs[1:])[(self.repeats - 1) // 2]
        kept = [entry for entry in model.history_ if entry["kept"]]
        return {
            "ranks": job.comm.size,
            "threads": workers.threads,
            "oversubscribed": workers.crowded,
            "seconds": seconds,
            "compute_seconds": seconds - waits,
            "communication_seconds": waits,
            "collectives": model.traffic_["collectives"],
            "bytes": model.traffic_["bytes"],
            "units": model.n_units_,
            "accuracy" if schema.classes else "r2": kept[-1]["score"],
        }


def _main() -> None:
    (path, *request), parameters, repeats = json.loads(sys.argv[1])
    with started() as job:
        figures = Trial(Request(Path(path), *request), parameters, repeats).measure(job)
        job.result(MARK + json.dumps(figures))


if __name__ == "__main__":
    try:
        _main()
    except typer.Exit as end:
        sys.exit(end.exit_code)
