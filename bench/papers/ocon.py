"""One class in one network, against all classes in one. Run as a module, it times one OCON fit."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.decomposition import PCA

from bench.datasets import orl_images, orl_splits
from bench.layout import mpirun
from bench.papers.page import marked, percent, prose, table, verdict
from hybridcc import MLPClassifier, OCONClassifier, world
from hybridcc.arrays import Array
from hybridcc.parallel import communicator

COMPONENTS = 40
PROTOCOL: dict[str, Any] = {
    "hidden_layer_sizes": (32,),
    "activation": "sigmoid",
    "solver": "momentum",
    "learning_rate": 0.1,
    "batch_size": 200,
    "error_goal": 1e-6,
    "max_epochs": 700_000,
    "n_threads": 1,
    "random_state": 0,
}


def _ten_people(orl: Path) -> tuple[Array, Array]:
    images = orl_images(orl)[:10]
    both = np.concatenate([images, images[..., ::-1]], axis=1).reshape(200, -1)
    return PCA(COMPONENTS, svd_solver="full").fit_transform(both), np.repeat(np.arange(10), 20)


def _seconds(model: Any, X: Array, y: Array) -> float:
    """The shortest of five fits, on the slowest rank."""
    comm, times = communicator(model.comm), []
    for _ in range(5):
        comm.allgather(None)
        start = time.perf_counter()
        model.fit(X, y)
        times.append(max(comm.allgather(time.perf_counter() - start)))
    return min(times)


def _accuracy(images: Array, model: Any) -> float:
    scores = []
    for split in orl_splits(5, images):
        pca = PCA(COMPONENTS, svd_solver="full").fit(split.X)
        model.fit(pca.transform(split.X), split.y)
        scores.append(model.score(pca.transform(split.X_test), split.y_test))
    return float(np.mean(scores))


def section(orl: Path, axes: Axes) -> Iterator[str]:
    X, y = _ten_people(orl)
    acon, ocon = MLPClassifier(**PROTOCOL), OCONClassifier(**PROTOCOL)
    acon_seconds = _seconds(acon, X, y)
    ocon.fit(X, y)
    alone, shared = (
        float(subprocess.check_output([*launcher, sys.executable, "-m", __name__, orl]))
        for launcher in ([], mpirun(2))
    )
    images, epochs = orl_images(orl, (46, 56)), ocon.n_epochs_
    yield "## One class in one network"
    yield prose("""Bhattacharjee, Bhowmik, Nasipuri, Basu and Kundu, "A Parallel Framework for
    Multilayer Perceptron for Human Face Recognition". On 200 images of ten people, with at most
    700,000 epochs, every OCON network met an error of 10⁻⁶, and sooner than ACON did.""")
    yield table(
        ["", "ACON", "OCON"],
        ["epochs to 10⁻⁶", f"{acon.n_epochs_:,}", f"{epochs.min():,} to {epochs.max():,}"],
        [
            "last error",
            f"{acon.errors_[-1]:.2g}",
            f"{max(e[-1] for e in ocon.errors_):.2g} at most",
        ],
        ["time on one core", f"{acon_seconds:.2f} s", f"{alone:.2f} s for all ten"],
        [
            "on two ranks",
            "",
            f"{shared:.2f} s: " + marked(f"{alone / shared:.2f}×", alone >= 1.7 * shared),
        ],
        [
            "40 people, 5 training images, ten splits",
            percent(_accuracy(images, MLPClassifier(random_state=0))),
            percent(_accuracy(images, OCONClassifier(random_state=0)), 0.96),
        ],
    )
    yield prose(f"""{verdict("each OCON network needs fewer epochs", epochs.max() < acon.n_epochs_)}
    Together they need {epochs.sum() / acon.n_epochs_:.1f} times as many. One of
    them takes {alone / 10 / acon_seconds:.0%} of ACON's time on average, so OCON is sooner only
    with about a core for each person.""")
    yield prose(f"""Our 200 images are the first ten people of ORL and their mirror images, as
    {COMPONENTS} principal components. Both kinds have 32 sigmoid units and a softmax, and descend
    the cross-entropy on the whole set, at a rate of 0.1 with a momentum of 0.9. The error is the
    mean squared difference between probabilities and targets. The last row uses the default
    parameters, on as many components of 46 × 56 pixels.""")

    for number, errors in enumerate(ocon.errors_):
        axes.loglog(
            np.arange(len(errors)) + 1,
            errors,
            "C0",
            lw=0.8,
            label=None if number else "OCON, each person",
        )
    axes.loglog(np.arange(acon.n_epochs_) + 1, acon.errors_, "C1", label="ACON")
    axes.axhline(1e-6, color="k", linestyle="--", label="the paper's goal")
    axes.set(title="OCON against ACON", xlabel="epochs", ylabel="mean squared error")


if __name__ == "__main__":
    mpi = world()
    seconds = _seconds(OCONClassifier(comm=mpi, **PROTOCOL), *_ten_people(Path(sys.argv[1])))
    if communicator(mpi).rank == 0:
        print(seconds)
