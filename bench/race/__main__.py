"""Sweeps every side's budget on validation rows, tests the chosen ones, and draws docs/race.png.

Usage: python -m bench.race [--seeds 10] [--plot FILE] [TABLE...]
"""

import argparse
import time
import timeit
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench import datasets, peers
from bench.race.entries import OURS, Entry, entries

TABLES = "letter", "satellite", "fashion"
GOALS = {"letter": 0.975, "fashion": 0.893}
SWEEP_SEEDS = 3
SLOW_SECONDS = 4  # A slower peer runs once.
FANN_SECONDS = 10
MATCHED = "PyTorch, quickest within 0.1 points of our defaults"


class Point(NamedTuple):
    entry: Entry
    accuracy: float
    seconds: float
    each: tuple[float, ...] = ()  # Seed's accuracy.


def measure(chosen: Sequence[Entry], raw: datasets.Split, seeds: int, slow: float) -> list[Point]:
    """Medians. The sides take turns, seed by seed; a fit of over `slow` seconds is not repeated."""
    runs: list[tuple[Entry, list[tuple[float, float]]]] = [(entry, []) for entry in chosen]
    scaled = peers.standardised(raw)
    for seed in range(seeds):
        side = None
        for entry, results in runs:
            if results and results[0][1] > slow:
                continue
            split = raw if entry.side == OURS else scaled
            split = split._replace(X=split.X[: entry.rows], y=split.y[: entry.rows])
            if entry.side != side:
                time.sleep(0.3)  # Lets the previous library's idle threads stop spinning.
            if entry.side.startswith("PyTorch") and seed == 0:
                entry.kind(0, **entry.settings | {"epochs": 0.2}).fit(split.X, split.y)  # Compiles.
            if entry.side == OURS != side:
                chosen[0].make(seed).fit(split.X, split.y)
            results.append(peers.timed(entry.make(seed), split))
            side = entry.side
    return [
        Point(entry, *np.median(results, axis=0))._replace(each=next(zip(*results, strict=True)))
        for entry, results in runs
    ]


def sweep(table: str, split: datasets.Split) -> list[Point]:
    points = measure(entries(table, split.X.shape[1]), split, SWEEP_SEEDS, slow=1)
    some = peers.standardised(split._replace(X=split.X[:16_000], y=split.y[:16_000]))
    fann = Entry("FANN", peers.fann_curve, {})
    return points + [Point(fann, *row) for row in peers.fann_curve(some, 0, FANN_SECONDS)]


def choose(points: Sequence[Point]) -> dict[str, Entry]:
    """The first point is hybridcc's defaults."""
    chosen = {"hybridcc, defaults": points[0].entry}
    libraries = dict.fromkeys(point.entry.side.partition(",")[0] for point in points)
    for library in [name for name in libraries if name != "FANN"]:
        own = [point for point in points if point.entry.side.startswith(library)]
        best = max(own, key=lambda point: point.accuracy)
        chosen[f"{library}, most accurate"] = best.entry
        if library == "PyTorch":
            enough = min(points[0].accuracy, best.accuracy) - 0.001
            able = [point for point in own if point.accuracy >= enough]
            chosen[MATCHED] = min(able, key=lambda point: point.seconds).entry
    return chosen


def race_to(goal: float, points: Sequence[Point], raw: datasets.Split, seeds: int) -> None:
    """Our defaults, and PyTorch's quickest setting whose median on the test rows meets the goal."""
    near = (p for p in points if p.entry.side.startswith("PyTorch") and p.accuracy > goal - 0.008)
    for rival in sorted(near, key=lambda point: point.seconds):
        if measure([rival.entry], raw, SWEEP_SEEDS, SLOW_SECONDS)[0].accuracy < goal - 0.001:
            continue
        ours, theirs = measure([points[0].entry, rival.entry], raw, seeds, SLOW_SECONDS)
        if theirs.accuracy >= goal:
            print(
                f"to {goal:.1%}: {theirs.seconds / ours.seconds:.1f}× sooner than",
                rival.entry.settings,
            )
            for point in ours, theirs:
                reached = sum(accuracy >= goal for accuracy in point.each)
                print(f"  {point.entry.side}: {point.seconds:.3f} s", end="; ")
                print(f"{reached} seeds of {seeds} get there; the worst has {min(point.each):.2%}")
            return


def time_prediction(chosen: dict[str, Entry], raw: datasets.Split) -> None:
    contenders = (chosen["hybridcc, defaults"], raw), (chosen[MATCHED], peers.standardised(raw))
    for entry, split in contenders:
        model, rows = (
            entry.make(1).fit(split.X, split.y),
            np.resize(split.X, (100_000, split.X.shape[1])),
        )
        time.sleep(0.3)
        one = min(timeit.repeat(partial(model.predict, rows[:1]), number=200, repeat=9)) / 200
        many = min(timeit.repeat(partial(model.predict, rows), number=1, repeat=9))
        size = entry.settings.get("layers") or model.n_units_
        print(f"{entry.side}, {size}: one row {1e6 * one:.1f} µs, 100,000 {1e3 * many:.0f} ms")


def draw(axes: Axes, table: str, points: Sequence[Point]) -> None:
    """Each side's best so far. One that never comes into view is named with its best."""
    top = 100 * max(point.accuracy for point in points)
    for side in dict.fromkeys(point.entry.side for point in points):
        seconds, accuracy = np.transpose(
            sorted((p.seconds, 100 * p.accuracy) for p in points if p.entry.side == side)
        )
        gains = accuracy == np.maximum.accumulate(accuracy)
        label = side if accuracy.max() > top - 4 else f"{side}: {accuracy.max():.0f}% at best"
        axes.semilogx(
            seconds[gains],
            accuracy[gains],
            "o-",
            label=label,
            markersize=4,
            linewidth=2.5 if side == OURS else 1,
        )
    axes.plot(
        points[0].seconds,
        100 * points[0].accuracy,
        "k*",
        markersize=11,
        label="hybridcc's defaults",
    )
    axes.set(
        title=table,
        xlabel="fit time, s",
        ylabel="validation accuracy, %",
        ylim=(top - 4, top + 0.2),
    )
    axes.grid(alpha=0.3)
    axes.legend(
        fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES[::2], help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[2] / "docs/race.png")
    options = parser.parse_args()
    figure = Figure(figsize=(4.8 * len(options.tables), 5.4), layout="constrained")
    for table, axes in zip(
        options.tables, figure.subplots(1, len(options.tables), squeeze=False)[0], strict=True
    ):
        print(f"\n# {table}", flush=True)
        raw = getattr(datasets, table)()
        chosen = choose(points := sweep(table, datasets.for_validation(raw)))
        tested = measure(list(chosen.values()), raw, options.seeds, SLOW_SECONDS)
        for name, (entry, accuracy, seconds, _) in zip(chosen, tested, strict=True):
            print(f"{name}: {accuracy:.2%} in {seconds:.3f} s ({entry.side}, {entry.settings})")
        if table in GOALS:
            race_to(GOALS[table], points, raw, options.seeds)
        time_prediction(chosen, raw)
        draw(axes, table.replace("fashion", "Fashion-MNIST"), points)
    figure.savefig(options.plot, dpi=90)


main()
