"""Sweeps every side's budget, prints the figures, and draws docs/race.png.

Usage: python -m bench.race [--seeds 3] [--plot FILE] [TABLE...]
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

GOALS = {"letter": (0.975, 0.981), "satellite": (), "fashion": (0.893, 0.898)}
FANN_SECONDS = 10


class Point(NamedTuple):
    entry: Entry
    accuracy: float
    seconds: float


def sweep(table: str, raw: datasets.Split, scaled: datasets.Split, seeds: int) -> list[Point]:
    """Medians. The sides take turns, seed by seed; those that take seconds run once."""
    runs: list[tuple[Entry, list[tuple[float, float]]]] = [
        (e, []) for e in entries(table, raw.X.shape[1])
    ]
    for seed in range(seeds):
        side = None
        for entry, results in runs:
            split = raw if entry.side == OURS else scaled
            split = split._replace(X=split.X[: entry.rows], y=split.y[: entry.rows])
            if entry.side != side:
                time.sleep(0.3)  # Lets the previous library's idle threads stop spinning.
            if entry.side.startswith("PyTorch") and seed == 0:
                entry.kind(0, **entry.settings | {"epochs": 0.2}).fit(split.X, split.y)  # Compiles.
            if entry.side == OURS != side:
                entry.make(seed).fit(split.X, split.y)
            if (
                seed == 0
                or entry.side == OURS
                or entry.side.startswith("PyTorch")
                or results[0][1] < 1
            ):
                results.append(peers.timed(entry.make(seed), split))
            side = entry.side
    points = [Point(entry, *np.median(results, axis=0)) for entry, results in runs]
    some = scaled._replace(X=scaled.X[:16_000], y=scaled.y[:16_000])
    fann = Entry("FANN", peers.fann_curve, {})
    return points + [Point(fann, *row) for row in peers.fann_curve(some, 0, FANN_SECONDS)]


def quickest(points: Sequence[Point], side: str, accuracy: float) -> Point | None:
    able = [p for p in points if p.entry.side.startswith(side) and p.accuracy >= accuracy - 1e-9]
    return min(able, key=lambda point: point.seconds, default=None)


def describe(point: Point | None) -> str:
    if point is None:
        return "not reached"
    side, _, settings, _ = point.entry
    return f"{point.accuracy:.2%} in {point.seconds:.3f} s ({side}, {settings})"


def report(points: Sequence[Point], goals: Sequence[float]) -> None:
    for point in points:
        if point.entry.side != "FANN":
            print(" ", describe(point))
    for goal in goals:
        ours, theirs = quickest(points, OURS, goal), quickest(points, "PyTorch", goal)
        print(f"to {goal:.1%}: {describe(ours)} against {describe(theirs)}")
        if ours and theirs:
            within = [p for p in points if p.entry.side == OURS and p.seconds <= theirs.seconds]
            best = max((point.accuracy for point in within), default=0)
            print(f"  {theirs.seconds / ours.seconds:.1f}× sooner; {best:.2%} in PyTorch's time")
    best = max(point.accuracy for point in points)
    for point in points:
        ours = quickest(points, OURS, point.accuracy)
        if point.accuracy >= best - 0.02 and (ours is None or ours.seconds > point.seconds):
            print("unbeaten:", describe(point))


def time_prediction(points: Sequence[Point], raw: datasets.Split, scaled: datasets.Split) -> None:
    """The default cascade, beside each mode's smallest network that is about as accurate."""
    default = points[0]
    able = [
        p
        for p in points
        if p.entry.side.startswith("PyTorch") and p.accuracy >= default.accuracy - 0.001
    ]
    contenders = [(default.entry, raw)]
    for side in ("PyTorch, eager", "PyTorch, bfloat16"):
        own = [point.entry for point in able if point.entry.side == side]
        contenders += [
            (entry, scaled) for entry in sorted(own, key=lambda e: e.settings["layers"])[:1]
        ]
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
        title=table, xlabel="fit time, s", ylabel="test accuracy, %", ylim=(top - 4, top + 0.2)
    )
    axes.grid(alpha=0.3)
    axes.legend(
        fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(GOALS), help=", ".join(GOALS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--plot", type=Path, default=Path(__file__).parents[2] / "docs/race.png")
    options = parser.parse_args()
    figure = Figure(figsize=(4.8 * len(options.tables), 5.4), layout="constrained")
    for table, axes in zip(
        options.tables, figure.subplots(1, len(options.tables), squeeze=False)[0], strict=True
    ):
        print(f"\n# {table}", flush=True)
        scaled = peers.standardised(raw := getattr(datasets, table)())
        points = sweep(table, raw, scaled, options.seeds)
        report(points, GOALS[table])
        time_prediction(points, raw, scaled)
        draw(axes, table.replace("fashion", "Fashion-MNIST"), points)
    figure.savefig(options.plot, dpi=90)


main()
