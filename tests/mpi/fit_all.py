"""Fits a range of models on this job's ranks. Prints each rank's digests of them as JSON."""

import json
import sys

import numpy as np
from mpi4py import MPI
from sklearn.base import clone

from hybridcc import (
    CascadeClassifier,
    CascadeRegressor,
    CNNClassifier,
    HopfieldClassifier,
    MLPClassifier,
    OCONClassifier,
    RBFClassifier,
)
from hybridcc.arrays import digest

rng = np.random.default_rng(0)
X = rng.normal(size=(9000, 500))
labels, values = (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1) * 1, X[:, :2] ** 2
wide = np.tile(X[:, :4], 125) + 0.5 * X  # BLAS would round by its number of threads.
long = rng.normal(size=(450_000, 2))
jobs = {
    "large": (CascadeClassifier(max_units=200, steps=150, exchange="step"), wide, labels),
    "long": (
        CascadeClassifier(max_units=96, block_size=48, steps=60, exchange="step"),
        long,
        (long.prod(1) > 0) * 1,
    ),
    "small": (CascadeRegressor(max_units=40, block_size=20, steps=60), X[:300, :4], values[:300]),
    "trees by folds": (
        CascadeClassifier(candidates="trees", max_units=80),
        X[:900, :20],
        labels[:900],
    ),
    "trees by rows": (
        CascadeRegressor(candidates="trees", max_units=40, loss="absolute_error"),
        long[:160_000],
        long[:160_000].prod(1),
    ),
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
    "mlp": (MLPClassifier((150, 140, 20), max_epochs=1, batch_size=200), X[:1990], labels[:1990]),
    "mlp in int8": (MLPClassifier(70, max_epochs=1), X, labels),
    "ocon": (OCONClassifier(max_epochs=2), X[:2000, :50], labels[:2000]),
    "ocon of cascades": (OCONClassifier(network="cascade"), X[:200, :4], labels[:200]),
    "rbf": (RBFClassifier(40), X[:900, :30], labels[:900]),
    "hopfield": (HopfieldClassifier(image_shape=(20, 25)), X[:40], np.arange(40) % 7),
    "cnn": (
        CNNClassifier(image_shape=(10, 25, 2), max_epochs=1, shift=1, mirror=True),
        X[:333],
        labels[:333],
    ),
}
comm, digests = MPI.COMM_WORLD.Dup(), {}
for name, (model, inputs, targets) in jobs.items():
    model = clone(model.set_params(comm=comm, n_threads=int(sys.argv[1]), random_state=1))
    model.fit(inputs, targets, sample_weight=1 + np.arange(len(inputs)) % 3)
    size = getattr(model, "n_trees_" if "trees" in name else "n_units_", 1)
    assert model.comm is comm and size > 0, name
    digests[name] = (
        digest(*model._export().arrays.values()),
        [h["loss"] for h in getattr(model, "history_", [])],
    )
everyone = comm.gather(digests)
if comm.rank == 0:
    print(json.dumps(everyone))
