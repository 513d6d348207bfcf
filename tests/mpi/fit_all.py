"""Fits a range of models on this job's ranks. Prints each rank's digests of them as JSON."""

import json
import sys

import numpy as np
from mpi4py import MPI
from sklearn.base import clone

from hybridcc import CascadeClassifier, CascadeRegressor
from hybridcc.models.sampling import digest

rng = np.random.default_rng(0)
X = rng.normal(size=(9000, 500))
labels, values = (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1) * 1, X[:, :2] ** 2
jobs = {
    "large": (CascadeClassifier(max_units=200, steps=150), X, labels),
    "small": (CascadeRegressor(max_units=40, block_size=20, steps=60), X[:300, :4], values[:300]),
    "pool": (
        CascadeClassifier(max_units=128, block_size=64, steps=80, exchange="round", pool_size=3),
        X[:, :30],
        labels,
    ),
    "classic": (CascadeClassifier("classic", max_units=3, siblings=True), X[:, :30], labels),
    "gaussian": (
        CascadeRegressor("classic", max_units=3, activation="gaussian", steps=30),
        X[:700, :4],
        values[:700],
    ),
}
comm, digests = MPI.COMM_WORLD.Dup(), {}
for name, (model, inputs, targets) in jobs.items():
    model = clone(model.set_params(comm=comm, n_threads=int(sys.argv[1]), random_state=1))
    model.fit(inputs, targets, sample_weight=1 + np.arange(len(inputs)) % 3)
    assert model.comm is comm and model.n_units_ > 0, name
    digests[name] = digest(*model._export().arrays.values()), [h["loss"] for h in model.history_]
everyone = comm.gather(digests)
if comm.rank == 0:
    print(json.dumps(everyone))
