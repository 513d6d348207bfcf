"""A fitted model at work: the speed of predicting, and the fidelity of exports and explanations."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import csv

from bench import datasets, onnx_feed, sections, tables
from bench.interfaces.cases import pretty, seconds, shell
from bench.tables import Task, geometric_mean
from hybridcc import CascadeClassifier
from hybridcc.arrays import Doubles
from hybridcc.cascade.contributions import centred
from hybridcc.encoding.encoder import Slots
from hybridcc.parallel import Workers


def _suite() -> Iterator[tuple[Task, Any, pd.DataFrame]]:
    for task in tables.tasks():
        yield task, *tables.fitted(tables.hybridcc, task, Workers().threads, 0)[:2]


def latency(_: range) -> None:
    """Raw frames, beside LightGBM's defaults on frames of categories."""
    ratios = []
    for task, model, X in _suite():
        peer, theirs, _seconds = tables.fitted(tables.lightgbm, task, Workers().threads, 0)
        times = [
            seconds(partial(model.predict, X.iloc[rows]), partial(peer.predict, theirs.iloc[rows]))
            for rows in (np.arange(count) % len(X) for count in (1, 100_000))
        ]
        ratios.append([ours / other for ours, other in times])
        print(f"{task.name:17}", *(f"{pretty(a):>9} against {pretty(b):>9}" for a, b in times))
    print("over LightGBM's: one row {:.2f}, 100,000 rows {:.2f}".format(*geometric_mean(ratios)))
    print("the worst: {:.2f} and {:.2f}".format(*np.max(ratios, axis=0)))


def streaming(seeds: range) -> None:
    """`hybridcc predict` on 500 MB of CSV, as a whole process, beside pyarrow's reader."""
    with tempfile.TemporaryDirectory() as name:
        path, model = Path(name, "table.csv"), Path(name, "m.hcc")
        datasets.write_hard_csv(path, 915_000)
        for rows in 20_000, 900_000:
            fitted = CascadeClassifier(random_state=0).fit(*datasets.hard(rows)[:2])
            fitted.save(model)
            sides = shell("predict", model, path), lambda: sum(map(len, csv.open_csv(path)))
            ours, theirs = np.median([seconds(*sides) for _ in seeds], axis=0)
            print(fitted.summary()["hidden"], end=": ")
            print(f"{ours:.2f} s against {theirs:.2f}; {theirs / ours:.0%} of its rate")


def exports(_: range) -> None:
    """The greatest difference from ONNX Runtime, with a twentieth of the cells empty or unseen."""
    rng, worst = np.random.default_rng(0), {True: 0.0, False: 0.0}
    with tempfile.TemporaryDirectory() as name:
        for task, model, X in _suite():
            for column in X.select_dtypes(exclude=["number", "bool"]):
                X[column] = X[column].mask(rng.random(len(X)) < 0.05, "never seen")
            X = X.mask(rng.random(X.shape) < 0.05)
            model.to_onnx(path := Path(name, "m.onnx"))
            own = model.predict_proba(X) if task.classes else model.predict(X)
            miss = np.abs(onnx_feed.run(path, X)[-1] - own).max() / (task.classes or own.std())
            worst[task.classes] = max(worst[task.classes], miss)
    print(f"probabilities {worst[True]:.1e}; numbers {worst[False]:.1e} of their deviation")


def explanations(_: range) -> None:
    """Their correlation with Shapley values that are sampled against training rows."""
    found = []
    for task, model, X in _suite():
        own = np.atleast_3d(model.explain(X[:20]))[:, :-1]
        sampled = _sampled_shapley_values(model, X[:20], task)
        found.append(np.corrcoef(own.ravel(), sampled.ravel())[0, 1])
        print(f"{task.name:17} {found[-1]:.3f}")
    print(f"median {np.median(found):.3f}, least {min(found):.3f}")


def _sampled_shapley_values(model: Any, X: pd.DataFrame, task: Task) -> Doubles:
    rng, width, values = np.random.default_rng(0), X.shape[1], []
    background, owners = model.encoder_.slots(task.train), model.encoder_.schema.columns_of_slots
    for row in model.encoder_.slots(X):
        turns = np.argsort(rng.random((100, width)))
        taken = turns[:, None, owners] < np.arange(width + 1)[:, None]
        path = Slots(np.where(taken, row, rng.choice(background, (100, 1))).reshape(-1, len(row)))
        raw = centred(np.log(model.predict_proba(path))) if task.classes else model.predict(path)
        steps = np.diff(raw.reshape(100, width + 1, -1), axis=1)
        values.append(np.take_along_axis(steps, turns[:, :, None], 1).mean(axis=0))
    return np.array(values)


if __name__ == "__main__":
    sections.run(__doc__, [latency, streaming, exports, explanations], seeds=3)
