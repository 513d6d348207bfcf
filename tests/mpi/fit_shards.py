"""Fits models on awkward shards. Prints what each rank saw, and what one process gets, as JSON."""

import json
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from hybridcc import CascadeClassifier, CascadeRegressor, world
from hybridcc.arrays import digest

comm, rng = world(), np.random.default_rng(0)
X = rng.normal(size=(14_000, 70))
labels = np.array(["ash", "box", "cedar"])[(X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1) * 1]
values = np.column_stack([np.abs(X[:, 0]), X[:, 1] * X[:, 2]]) + 1e6
narrow = pd.DataFrame(X[:, :4] * [1, 1e4, 1, 1] + 1e6, columns=list("abcd"))
narrow.loc[::70, "d"] = 1e12
wide = X[:, :4] @ rng.normal(size=(4, 70)) + 0.1 * X
codes = (X[:, :3] > 0) * 1.0


def ordered(y, rows):
    """Rank 0 has nothing, and the others unequal runs of the rows in order of target."""
    order = np.argsort(y[:rows].reshape(rows, -1)[:, 0], kind="stable")
    return np.split(order, (rows * np.linspace(0, 1, comm.size)[:-1] ** 2).astype(int))[comm.rank]


def shuffled(y, rows):
    return np.arange(comm.rank, rows, comm.size)


classifier = partial(CascadeClassifier, max_units=256)
jobs = {
    "wide": (classifier(exchange="step"), wide, labels, 12_000, ordered),
    "shuffled": (
        classifier(n_threads=1 + comm.rank % 2, exchange="step"),
        wide,
        labels,
        12_000,
        shuffled,
    ),
    "step": (classifier(exchange="step", steps=300), X[:, :4], labels, 9000, ordered),
    "round": (classifier(exchange="round", block_size=64), X[:, :4], labels, 9000, ordered),
    "small": (classifier(max_units=128, steps=300), narrow, labels, 900, ordered),
    "numbers": (CascadeRegressor(max_units=128), narrow, values, 9000, ordered),
    "trees": (classifier(candidates="trees", exchange="step"), wide, labels, 9000, ordered),
    "median": (
        CascadeRegressor(loss="absolute_error", max_units=128, exchange="step"),
        X[:, :3],
        values,
        9000,
        ordered,
    ),
    "repeats": (classifier(max_units=128), codes, codes.sum(axis=1) % 2, 9000, ordered),
    "classic": (CascadeClassifier("classic", max_units=6), X[:, :3], labels, 9000, ordered),
    "tiny": (classifier(max_units=0), X[:, :1], np.arange(2), 2, ordered),
}
results = {}
for name, (model, inputs, targets, rows, deal) in jobs.items():
    alone, mine = clone(model.set_params(random_state=1)), deal(targets, rows)
    model.set_params(comm=comm, data="sharded").fit(inputs.take(mine, axis=0), targets[mine])
    test = slice(12_000, None) if rows > 2 else slice(2)
    results[name] = {
        "digests": comm.allgather(digest(*model.to_contents().arrays.values())),
        "score": model.score(inputs[test], targets[test]),
        "traffic": model.traffic_,
    }
    if comm.rank == 0:
        alone.fit(inputs[:rows], targets[:rows])
        results[name]["alone"] = alone.score(inputs[test], targets[test])
        columns = slice(model.n_features_in_)  # Derived inputs depend on a subsample.
        ours, theirs = (
            m.scaler_.centre[columns] / alone.scaler_.scale[columns] for m in (model, alone)
        )
        results[name]["centre_miss"] = np.abs(ours - theirs).max()
if comm.rank == 0:
    print(json.dumps(results))
