"""The suite of real tables, as raw frames: our error and fit time over CatBoost's."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.datasets import DATA


class Task(NamedTuple):
    name: str
    classes: bool
    train: pd.DataFrame
    test: pd.DataFrame


def tasks(validation: bool = False) -> Iterator[Task]:
    """With `validation`, the test rows are left alone, and the training part is cut again."""
    for path in sorted((DATA / "tables").glob("*/*.csv")):
        table = pd.read_csv(path)
        if validation:
            table = table[: len(table) * 3 // 4]
        cut = len(table) * 3 // 4
        yield Task(path.stem, path.parent.name == "classification", table[:cut], table[cut:])


def hybridcc(task: Task, X: pd.DataFrame, threads: int, seed: int) -> tuple[Any, pd.DataFrame]:
    from hybridcc import CascadeClassifier, CascadeRegressor

    kind = CascadeClassifier if task.classes else CascadeRegressor
    return kind(n_threads=threads, random_state=seed), X


def catboost(task: Task, X: pd.DataFrame, threads: int, seed: int) -> tuple[Any, pd.DataFrame]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X.select_dtypes(exclude=["number", "bool"]))
    model = (CatBoostClassifier if task.classes else CatBoostRegressor)(
        cat_features=text,
        thread_count=threads,
        random_seed=seed,
        verbose=False,
        allow_writing_files=False,
    )
    return model, X.fillna(dict.fromkeys(text, ""))


Entry = Callable[[Task, pd.DataFrame, int, int], tuple[Any, pd.DataFrame]]


def measure(entry: Entry, task: Task, threads: int = 1, seed: int = 0) -> tuple[float, float]:
    """The root of the squared error or of the Brier score, and the seconds that the fit took."""
    X, cut = pd.concat([task.train, task.test]).drop(columns="target"), len(task.train)
    model, X = entry(task, X, threads, seed)
    start = time.perf_counter()
    model.fit(X[:cut], task.train.target)
    seconds, truth = time.perf_counter() - start, task.test.target.to_numpy()
    if not task.classes:
        return float(np.sqrt(np.square(model.predict(X[cut:]) - truth).mean())), seconds
    wanted = truth[:, None] == np.asarray(model.classes_)
    brier = np.square(model.predict_proba(X[cut:]) - wanted).sum(axis=1) + ~wanted.any(axis=1)
    return float(np.sqrt(brier.mean())), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validation", action="store_true", help="for tuning")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=10, help="of ours; the median counts")
    options, ratios = parser.parse_args(), {}
    print(f"{'table':18} {'error':>10} {'seconds':>8} {'error ratio':>12} {'time ratio':>11}")
    for task in tasks(options.validation):
        runs = [measure(hybridcc, task, options.threads, seed) for seed in range(options.seeds)]
        ours = np.median(runs, axis=0)
        ratio = ratios[task.name] = ours / measure(catboost, task, options.threads)
        print(f"{task.name:18} {ours[0]:10.4g} {ours[1]:8.2f} {ratio[0]:12.3f} {ratio[1]:11.3f}")
    error, seconds = np.exp(np.log(list(ratios.values())).mean(axis=0))
    print(f"{'geometric mean':38} {error:12.3f} {seconds:11.3f}")


if __name__ == "__main__":
    main()
