"""One layout's timed fits. `hybridcc scaling` starts this module under a launcher."""

import json
import sys
import time
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from sklearn.metrics import accuracy_score, r2_score

from hybridcc.parallel import Communicator, Workers, communicator, world
from hybridcc.parallel.failure import MISTAKES, describe
from hybridcc.tables.shard import naming
from hybridcc.tables.training import Request, read_training_table

MARK = "trial: "
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # Its multiples fall in step with no period of the rows.


class Trial(NamedTuple):
    request: Request
    parameters: dict[str, Any]
    repeats: int

    def command(self, threads: int) -> list[str]:
        orders = json.dumps(
            [self.request, self.parameters | {"n_threads": threads}, self.repeats], default=str
        )
        return [sys.executable, "-m", __name__, orders]

    def measure(self, mpi: Any) -> dict[str, Any]:
        """The median fit's figures. One more fit comes first, untimed, to warm up."""
        comm, sharded = communicator(mpi), self.parameters.get("data") == "sharded"
        table = read_training_table(self.request, mpi, sharded)
        workers = Workers(mpi, self.parameters["n_threads"])
        shards = comm if sharded else Communicator()
        # Chosen by place in the whole table, so that every layout is tested on the same rows.
        places = sum(shards.allgather(len(table.X))[: shards.rank]) + np.arange(len(table.X))
        held_out = places * _GOLDEN_RATIO % 1 < min(0.1, 20_000 / table.n_rows)
        for cells in table.y.columns:
            held_out &= ~np.asarray(pc.is_null(cells, nan_is_null=True), bool)
        X_test, y_test = table.X.filter(held_out), table.y.filter(held_out)
        table = replace(table, X=table.X.filter(~held_out), y=table.y.filter(~held_out))
        runs = []
        for _ in range(1 + self.repeats):
            model = table.estimator(**self.parameters)
            comm.allgather(None)
            start = time.perf_counter()
            with naming(table.sources, comm):
                model.fit(table.X, table.y)
            mine = time.perf_counter() - start, model.traffic_["seconds"]
            seconds, waits = np.transpose(comm.allgather(mine))
            runs.append((seconds.max(), waits.mean()))
        seconds, waits = sorted(runs[1:])[(self.repeats - 1) // 2]
        with comm.together(), naming(table.sources):
            guesses = model.predict(X_test).tolist() if len(X_test) else []
        rows = list(zip(*y_test.to_pydict().values(), strict=True))
        truth, guesses = (list(chain(*shards.allgather(mine))) for mine in (rows, guesses))
        name, measure = ("r2", r2_score) if table.classes is None else ("accuracy", accuracy_score)
        return {
            "ranks": comm.size,
            "threads": workers.threads,
            "oversubscribed": workers.crowded,
            "seconds": seconds,
            "compute_seconds": seconds - waits,
            "communication_seconds": waits,
            "collectives": model.traffic_["collectives"],
            "bytes": model.traffic_["bytes"],
            "units": model.n_units_,
            name: measure(truth, guesses) if len(truth) > 1 else None,
        }


def _main() -> None:
    request, parameters, repeats = json.loads(sys.argv[1])
    mpi = world()
    with (comm := communicator(mpi)).all_or_abort():
        figures = Trial(Request(*request), parameters, repeats).measure(mpi)
    if comm.rank == 0:
        print(MARK + json.dumps(figures))


if __name__ == "__main__":
    try:
        _main()
    except MISTAKES as error:
        sys.exit(f"error: {describe(error)}")
