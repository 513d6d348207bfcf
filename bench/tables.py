"""The suite of real tables, as raw frames, beside boosted trees.

Tune with --validation, which leaves the test rows alone.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss
from threadpoolctl import threadpool_limits

from bench import datasets
from bench.datasets import DATA
from bench.peers import timed
from hybridcc import CascadeClassifier, CascadeRegressor
from hybridcc.arrays import Doubles

OURS, TIMED, PEER = "hybridcc", "hybridcc in LightGBM's time", "CatBoost"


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


def hybridcc(
    task: Task, X: pd.DataFrame, threads: int, seed: int, **more: Any
) -> tuple[Any, pd.DataFrame]:
    kind = CascadeClassifier if task.classes else CascadeRegressor
    return kind(n_threads=threads, random_state=seed, **more), X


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


def _with_categories(X: pd.DataFrame) -> pd.DataFrame:
    """LightGBM refuses some column names, so they go."""
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    return X.set_axis([f"c{place}" for place in range(X.shape[1])], axis=1)


def lightgbm(
    task: Task, X: pd.DataFrame, threads: int, seed: int, **more: Any
) -> tuple[Any, pd.DataFrame]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if task.classes else LGBMRegressor
    return kind(n_jobs=threads, random_state=seed, verbose=-1, **more), _with_categories(X)


def histogram_boosting(
    task: Task, X: pd.DataFrame, threads: int, seed: int
) -> tuple[Any, pd.DataFrame]:
    """It takes up to 255 categories, so a column of more becomes their codes."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    X = _with_categories(X).dropna(axis=1, how="all")
    many = [name for name in X.select_dtypes("category") if X[name].nunique() > 255]
    kind = HistGradientBoostingClassifier if task.classes else HistGradientBoostingRegressor
    return kind(random_state=seed), X.assign(**{name: X[name].cat.codes for name in many})


Entry = Callable[[Task, pd.DataFrame, int, int], tuple[Any, pd.DataFrame]]


def fitted(entry: Entry, task: Task, threads: int, seed: int) -> tuple[Any, pd.DataFrame, float]:
    """The model, the test rows as it wants them, and the seconds that the fit took."""
    X, cut = pd.concat([task.train, task.test]).drop(columns="target"), len(task.train)
    model, X = entry(task, X, threads, seed)
    with threadpool_limits(threads):
        start = time.perf_counter()
        model.fit(X[:cut], task.train.target)
        return model, X[cut:], time.perf_counter() - start


def measure(entry: Entry, task: Task, threads: int = 1, seed: int = 0) -> tuple[float, float]:
    """The root of the squared error or of the Brier score, and the seconds that the fit took."""
    (model, X, seconds), truth = fitted(entry, task, threads, seed), task.test.target.to_numpy()
    if not task.classes:
        return float(np.sqrt(np.square(model.predict(X) - truth).mean())), seconds
    wanted = truth[:, None] == np.asarray(model.classes_)
    brier = np.square(model.predict_proba(X) - wanted).sum(axis=1) + ~wanted.any(axis=1)
    return float(np.sqrt(brier.mean())), seconds


def geometric_mean(rows: Any) -> Doubles:
    return np.asarray(np.exp(np.log(rows).mean(axis=0)))


def suite(options: argparse.Namespace) -> None:
    """Every entry's error and time over CatBoost's, which runs once."""
    ratios: dict[str, list[Doubles]] = {}
    for task in tasks(options.validation):

        def median(entry: Entry, task: Task = task) -> Doubles:
            runs = [measure(entry, task, options.threads, seed) for seed in range(options.seeds)]
            return np.asarray(np.median(runs, axis=0))

        found = {OURS: median(hybridcc), "LightGBM": median(lightgbm)}
        found[TIMED] = median(partial(hybridcc, max_time=found["LightGBM"][1]))
        found["HistGradientBoosting"] = median(histogram_boosting)
        found[PEER] = np.array(measure(catboost, task, options.threads))
        if not ratios:
            print("error and time ratios of", ", ".join(list(found)[:-1]), "; CatBoost's own")
        for name, figures in found.items():
            ratios.setdefault(name, []).append(figures / found[PEER])
        cells = ("{:6.3f} {:6.3f}".format(*own[-1]) for own in list(ratios.values())[:-1])
        print(
            f"{task.name:17}",
            *cells,
            "{:9.4g} {:6.2f} s".format(*found[PEER]),
            sep="   ",
            flush=True,
        )
    for name, own in ratios.items():
        (error, seconds), errors = geometric_mean(own), np.array(own)[:, 0]
        print(f"{name:28} error {error:.3f}, worst {errors.max():.3f}, time {seconds:.3f}")
    hurried = geometric_mean(np.divide(ratios[TIMED], ratios["LightGBM"]))
    print("{}, over LightGBM: error {:.3f}, time {:.2f}".format(TIMED, *hurried))
    if options.plot:
        _draw(ratios, options.plot)


def _draw(ratios: dict[str, list[Doubles]], path: Path) -> None:
    from matplotlib.figure import Figure

    axes = (figure := Figure(figsize=(8, 4.8), layout="constrained")).subplots()
    for number, (name, own) in enumerate(ratios.items()):
        (errors, seconds), (error, mean_seconds) = np.transpose(own), geometric_mean(own)
        axes.scatter(seconds, errors, s=12, alpha=0.35, color=f"C{number}")
        axes.scatter(
            mean_seconds, error, s=130, color=f"C{number}", edgecolors="black", label=name, zorder=3
        )
    axes.axhline(1, color="grey", linewidth=0.8, zorder=0)
    axes.set(xscale="log", xlabel="fit time over CatBoost's", ylabel="error over CatBoost's")
    axes.set_title("Small dots are tables; large ones are geometric means")
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


def quantiles(options: argparse.Namespace) -> None:
    """The interval from the 5% to the 95% quantile: its coverage, and its mean pinball loss."""
    rows = []
    for task in (task for task in tasks(options.validation) if not task.classes):
        truth, found = task.test.target.to_numpy(), []
        for entry, loss, level in (hybridcc, "loss", "quantile"), (lightgbm, "objective", "alpha"):
            ends, pinball = [], 0.0
            for quantile in 0.05, 0.95:
                settings: dict[str, Any] = {loss: "quantile", level: quantile}
                model, X, _ = fitted(partial(entry, **settings), task, options.threads, 0)
                ends.append(model.predict(X))
                pinball += mean_pinball_loss(truth, ends[-1], alpha=quantile)
            found += [np.mean((ends[0] <= truth) & (truth <= ends[1])), pinball]
        rows.append(row := (found[0], found[2], found[1] / found[3]))
        print(f"{task.name:17}", _INTERVAL.format(*row), flush=True)
    ours, theirs, losses = np.transpose(rows)
    print(f"{'mean':17}", _INTERVAL.format(ours.mean(), theirs.mean(), geometric_mean(losses)))


_INTERVAL = "coverage {:.1%}, LightGBM's {:.1%}; pinball loss over LightGBM's {:.3f}"


def smooth(options: argparse.Namespace) -> None:
    """What trees cost on tables where they do not pay, on all cores."""
    for name, split, seeds in (
        ("letter", datasets.letter(), 10 * options.seeds),
        ("Fashion-MNIST", datasets.fashion(), 5 * options.seeds),
        ("two million rows", datasets.hard(2_000_000), options.seeds),
    ):
        runs = [
            [
                timed(CascadeClassifier(candidates=kind, random_state=seed), split)
                for kind in ("auto", "neurons")
            ]
            for seed in range(seeds)
        ]
        (ours, alone), ratio = np.median(runs, axis=0), np.median([a[1] / b[1] for a, b in runs])
        print(f"{name:17} {ours[0]:.2%} in {ours[1]:.3f} s", end="; ")
        print(f"neurons alone {alone[0]:.2%}; time over theirs {ratio:.3f}")


def main() -> None:
    sections = {section.__name__: section for section in (suite, quantiles, smooth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3, help="the median counts")
    parser.add_argument("--plot", type=Path, help="where to draw error against time")
    options = parser.parse_args()
    for name in options.sections or sections:
        print(f"\n# {name}", flush=True)
        sections[name](options)


if __name__ == "__main__":
    main()
