"""One layout's timed fits. `hybridcc scaling` starts this module under a launcher."""

import json
import sys
import time
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from sklearn.metrics import accuracy_score, r2_score

from hybridcc.cli import training
from hybridcc.cli.job import Job, started
from hybridcc.io.training import Request
from hybridcc.encoding.rows import hash_rows
from hybridcc.parallel import Communicator, Workers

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
        shards = job.comm if self.parameters["data"] == "sharded" else Communicator()
        # Chosen by content, so that every layout is judged on the same rows.
        one_in = max(10, shards.allreduce(len(inputs)) // 20_000)
        judges = hash_rows(workers.engine, inputs) % one_in == 0
        tests, truth = inputs[judges], shards.concatenate(answers[judges])
        inputs, answers, runs = inputs[~judges], answers[~judges], []
        for _ in range(1 + self.repeats):
            job.comm.allgather(None)
            start = time.perf_counter()
            model = training.new_model(job, schema, self.parameters).fit(inputs, answers)
            mine = time.perf_counter() - start, model.traffic_["seconds"]
            seconds, waits = np.transpose(job.comm.allgather(mine))
            runs.append((seconds.max(), waits.mean()))
        seconds, waits = sorted(runs[1:])[(self.repeats - 1) // 2]
        guesses = shards.allgather(list(model.predict(tests)) if len(tests) else [])
        measure = accuracy_score if schema.classes else r2_score
        quality = measure(truth, list(chain(*guesses))) if len(truth) > 1 else None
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
            "accuracy" if schema.classes else "r2": quality,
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
