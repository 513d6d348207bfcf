"""Pictures of a cascade."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hybridcc.arrays import Array
from hybridcc.cascade.model import CascadeModel
from hybridcc.cascade.network import Network
from hybridcc.plots.calibration import draw_calibration
from hybridcc.wording import count

_MOST_GROUPS = 24
_MOST_BARS = 26
_LOSSES = {
    "squared_error": "scaled squared error",
    "absolute_error": "half the scaled absolute error",
    "poisson": "scaled Poisson deviance",
    "quantile": "scaled pinball loss",
}


def draw_cascade(model: CascadeModel) -> Figure:
    """The panels that it has something to show in."""
    metrics, wanted = model.metrics, ["curve", "importances"]
    wanted += [name for name in ("calibration", "recall") if metrics.get(name)]
    wanted += ["topology"] * bool(model.network.hidden)
    across = 2 if len(wanted) == 4 else min(len(wanted), 3)
    down = -(-len(wanted) // across)
    figure = Figure(figsize=(5.4 * across, 0.3 + 4.4 * down), layout="constrained")
    axes = {name: figure.add_subplot(down, across, 1 + i) for i, name in enumerate(wanted)}
    _draw_learning_curve(axes["curve"], model)
    _draw_importances(axes["importances"], model.ranked_importances())
    if "calibration" in axes:
        draw_calibration(axes["calibration"], metrics["calibration"], model.targets)
    if "recall" in axes:
        _draw_recall(axes["recall"], np.asarray(model.targets.classes), metrics)
    if "topology" in axes:
        _draw_topology(figure, axes["topology"], model.network)
    return figure


def _draw_importances(axes: Axes, ranked: list[tuple[str, float]]) -> None:
    shown = ranked[:_MOST_BARS]
    bars = axes.barh(range(len(shown)), [share for _, share in shown], color="C4")
    axes.bar_label(bars, fmt="{:.1%}", padding=2, fontsize=8)
    _name_bars(axes, [name for name, _ in shown])
    axes.xaxis.set_major_formatter(
        PercentFormatter(1, decimals=0 if shown and shown[0][1] > 0.08 else None)
    )
    axes.set(xlim=(0, 1.15 * shown[0][1] if shown else 1), xlabel="share of the mean contribution")
    axes.set_title("Importance" + f": the top {len(shown)} of {len(ranked):,}" * (shown != ranked))


def _name_bars(axes: Axes, names: list[str]) -> None:
    labels = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
    axes.set_yticks(range(len(labels)), labels, parse_math=False, fontsize=8)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)


def _draw_topology(figure: Figure, axes: Axes, network: Network) -> None:
    """Fahlman's diagram as a grid: each row reads the columns to its left."""
    n_inputs = network.width - network.units - 1
    groups = np.array_split(
        np.arange(len(network.hidden)), max(1, min(len(network.hidden), _MOST_GROUPS))
    )
    readers = [[network.hidden[i] for i in group] for group in groups if len(group)]
    edges = np.cumsum([0, *(sum(layer.units for layer in group) for group in readers)])
    names = [str(b) if b == a + 1 else f"{a + 1}–{b}" for a, b in pairwise(edges)]
    bounds = [1, *(1 + n_inputs + edges)]

    strength = np.full((len(readers) + 1,) * 2, np.nan)
    for row, layers in enumerate([*readers, [network.output]]):
        for column in range(row + 1):
            span = slice(bounds[column], bounds[column + 1])
            weights = np.concatenate([layer.weights[span].ravel() for layer in layers])
            if len(weights := weights[weights != 0]):  # Averaged folds do not read each other.
                strength[row, column] = np.sqrt(np.square(weights, dtype=np.float64).mean())
    mesh = axes.pcolormesh(strength, cmap="viridis", edgecolors="white", linewidth=1.5, vmin=0)
    figure.colorbar(mesh, ax=axes, label="root mean square weight")
    ticks = np.arange(len(strength)) + 0.5
    axes.set_xticks(ticks, [count(n_inputs, "input"), *names], rotation=90 * (len(names) > 4))
    axes.set_yticks(ticks, [*names, count(network.output.units, "output")])
    axes.set(title="Topology", xlabel="from inputs and units", ylabel="to units and outputs")
    axes.spines[:].set_visible(False)


def _draw_learning_curve(axes: Axes, model: CascadeModel) -> None:
    history = model.history
    by_round = any("trees" in entry for entry in history)
    across, label = ("round", "round") if by_round else ("units", "hidden units")
    units, losses, scores = ([entry[key] for entry in history] for key in (across, "loss", "score"))
    marker = "o" if len(units) < 40 and not by_round else ""
    axes.plot(units, losses, marker=marker, color="C0")
    if by_round:
        _mark_kinds(axes, history)
    else:
        axes.axvline(model.network.units, color="grey", linestyle=":")
    axes.set(
        title="Learning curve; " + ("hollow: discarded" if by_round else "dotted: the size kept"),
        xlabel=label,
        ylim=(0, 1.1 * max(losses) or 1),
    )
    axes.set_ylabel(
        "Brier score" if model.targets.classes is not None else _LOSSES[model.loss], color="C0"
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if "rmse" in (metrics := model.metrics):
        axes.set_xlabel(label + "\nvalidation RMSE {rmse:.4g}, MAE {mae:.4g}".format_map(metrics))
    twin = axes.twinx()
    twin.plot(units, scores, marker=marker, color="C1")
    twin.set_ylabel(model.score_name, color="C1")
    low, high = twin.get_ylim()  # A change of a few rows must not look like a trend.
    high = min(high, 1)
    twin.set_ylim(min(low, high - 0.05), high + 0.002)
    twin.ticklabel_format(axis="y", useOffset=False)


def _mark_kinds(axes: Axes, history: list[Any]) -> None:
    for kind, marker, of_trees in ("neurons", "o", False), ("trees", "^", True):
        if own := [entry for entry in history if (not entry["steps"]) == of_trees]:
            x, y = ([entry[key] for entry in own] for key in ("round", "loss"))
            fills = ["C0" if entry["kept"] else "white" for entry in own]
            axes.scatter(x, y, c=fills, marker=marker, edgecolors="C0", zorder=3, label=kind)
    axes.legend(loc="lower left")


def _draw_recall(axes: Axes, classes: Array, metrics: dict[str, Any]) -> None:
    """Accuracy hides a rare class that is never found."""
    pairs = zip(classes.astype(str).tolist(), metrics["recall"], strict=True)
    known = sorted((recall, label) for label, recall in pairs if recall is not None)
    shown = known[:_MOST_BARS]
    bars = axes.barh(range(len(shown)), [recall for recall, _ in shown], color="C2")
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    _name_bars(axes, [label for _, label in shown])
    axes.set(xlim=(0, 1.1), title="Validation recall")
    if len(known) > len(shown):
        axes.set_title(f"Validation recall: the lowest {len(shown)} of {len(known):,}")
    names = {"auc": "AUC", "log_loss": "log loss"}
    figures = (
        f"{name} {metrics[key]:.4f}" for key, name in names.items() if metrics[key] is not None
    )
    axes.set_xlabel("share of the class that is found\n" + ", ".join(figures))
