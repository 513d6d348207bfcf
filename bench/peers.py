"""What people use today, each with the settings that suit it best."""

import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.datasets import Split
from hybridcc.arrays import Array

warnings.simplefilter("ignore", ConvergenceWarning)


def standardised(split: Split) -> Split:
    """Float32 inputs, with deviations floored at a quarter of their mean. This is not timed."""
    mean, deviation = split.X.mean(axis=0), split.X.std(axis=0)
    deviation = np.maximum(deviation, deviation.mean() / 4)
    X, X_test = (((rows - mean) / deviation).astype("f4") for rows in (split.X, split.X_test))
    return split._replace(X=X, X_test=X_test)


def default_mlp(seed: int, classes: bool) -> Any:
    kind = MLPClassifier if classes else MLPRegressor
    return make_pipeline(StandardScaler(), kind(random_state=seed))


def fann_curve(split: Split, seed: int, seconds: float) -> Array:
    """FANN's test accuracy and time after each unit, until the time is up."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = Path(__file__).with_name("fann_cascade.cpp")
        subprocess.run(["c++", "-O2", source, "-lfloatfann", "-o", folder / "fann"], check=True)
        classes = int(split.y.max()) + 1
        for file, X, y in (("train", split.X, split.y), ("test", split.X_test, split.y_test)):
            rows = np.hstack([X, y[:, None] == np.arange(classes)])
            header = f"{len(X)} {X.shape[1]} {classes}"
            np.savetxt(folder / file, rows, "%g", header=header, comments="")
        command = [folder / "fann", folder / "train", folder / "test", str(seed), str(seconds)]
        lines = subprocess.check_output(list(map(str, command)), text=True).splitlines()
    return np.loadtxt(lines, ndmin=2)[:, ::-1]


def timed(model: Any, split: Split) -> tuple[float, float]:
    """The test score and the seconds that fitting took."""
    start = time.perf_counter()
    model.fit(split.X, split.y)
    seconds = time.perf_counter() - start
    return model.score(split.X_test, split.y_test), seconds


def median_run(make: Callable[[int], Any], split: Split, seeds: range) -> tuple[float, float]:
    """`timed`, as medians over the seeds. The first is run twice, to warm up."""
    make(seeds[0]).fit(split.X, split.y)
    score, seconds = np.median([timed(make(seed), split) for seed in seeds], axis=0)
    return score, seconds
