"""Pictures of a model."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from skimage.util import montage
from sklearn.base import is_classifier

from hybridcc.arrays import Array
from hybridcc.cascade.network import Network
from hybridcc.estimators import CNNClassifier, HopfieldClassifier, OCONClassifier, RBFClassifier
from hybridcc.estimators.cascade import CascadeEstimator
from hybridcc.wording import count

_MOST_GROUPS = 24
_MOST_TILES = 36
_MOST_BARS = 26
_LOSSES = {
    "squared_error": "scaled squared error",
    "absolute_error": "half the scaled absolute error",
    "poisson": "scaled Poisson deviance",
    "quantile": "scaled pinball loss",
}


def draw(model: Any, title: str) -> Figure:
    recall = model.model_.metrics.get("recall") if isinstance(model, CascadeEstimator) else None
    panels = 1 + isinstance(model, CascadeEstimator | CNNClassifier) + bool(recall)
    figure = Figure(figsize=(2.5 + 4.5 * panels, 4.6), layout="constrained")
    size = next(iter(model.summary().values()))
    figure.suptitle(f"{title}: {type(model).__name__}, {size}", parse_math=False)
    axes = figure.subplots(1, panels, squeeze=False)[0]
    left, right = axes[0], axes[min(1, panels - 1)]
    if recall:
        _draw_recall(axes[2], model.classes_, model.model_.metrics)
    if isinstance(model, CascadeEstimator):
        _draw_topology(figure, left, model.network_)
        _draw_learning_curve(right, model)
    elif isinstance(model, HopfieldClassifier):
        height, width, _ = model.image_shape_
        bits = np.unpackbits(
            model.networks_.patterns[:_MOST_TILES].view("u1"), 1, height * width, "little"
        )
        _draw_tiles(left, bits.reshape(-1, height, width), "The first stored images")
    elif isinstance(model, RBFClassifier):
        _draw_centres(left, model)
    else:
        _draw_errors(right, model.errors_ if isinstance(model, OCONClassifier) else [model.errors_])
    if isinstance(model, CNNClassifier):
        filters = model.filters_[0][1:].T[:_MOST_TILES]
        grey = filters.reshape(len(filters), model.kernel_size, model.kernel_size, -1).mean(axis=3)
        _draw_tiles(left, grey, "Filters of the first stage")
    return figure


def _draw_tiles(axes: Axes, images: Array, title: str) -> None:
    gap = 1 + images.shape[1] // 30
    axes.imshow(montage(images.astype(float), fill=np.nan, padding_width=gap), cmap="gray")
    axes.set_title(title)
    axes.set_axis_off()


def _draw_errors(axes: Axes, curves: list[Array]) -> None:
    for errors in curves[:200]:
        epochs = np.unique(np.geomspace(1, len(errors), 500).round().astype(int))
        axes.semilogy(epochs, errors[epochs - 1].clip(1e-12), marker="." * (len(errors) < 40))
    title = "Learning curve" + " of each class's network" * (len(curves) > 1)
    axes.set(title=title, xlabel="epochs", ylabel="mean squared error")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_centres(axes: Axes, model: Any) -> None:
    centres = model.centres_ - model.centres_.mean(axis=0)
    places = (
        centres @ np.linalg.svd(centres, full_matrices=False)[2][[0, int(min(centres.shape) > 1)]].T
    )
    axes.scatter(
        places[:, 0],
        places[:, 1],
        c=model.output_.weights[1:].argmax(axis=1) % 20,
        cmap="tab20",
        s=14,
    )
    axes.set(title="Centres, coloured by the class that they favour")
    axes.set(xlabel="first principal axis", ylabel="second principal axis")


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


def _draw_learning_curve(axes: Axes, model: Any) -> None:
    history = model.history_
    by_round = any("trees" in entry for entry in history)
    across, label = ("round", "round") if by_round else ("units", "hidden units")
    units, losses, scores = ([entry[key] for entry in history] for key in (across, "loss", "score"))
    marker = "o" if len(units) < 40 and not by_round else ""
    axes.plot(units, losses, marker=marker, color="C0")
    if by_round:
        _mark_kinds(axes, history)
    else:
        axes.axvline(model.n_units_, color="grey", linestyle=":")
    axes.set(
        title="Learning curve; " + ("hollow: discarded" if by_round else "dotted: the size kept"),
        xlabel=label,
        ylim=(0, 1.1 * max(losses) or 1),
    )
    axes.set_ylabel("Brier score" if is_classifier(model) else _LOSSES[model.loss], color="C0")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if "rmse" in (metrics := model.model_.metrics):
        axes.set_xlabel(label + "\nvalidation RMSE {rmse:.4g}, MAE {mae:.4g}".format_map(metrics))
    twin = axes.twinx()
    twin.plot(units, scores, marker=marker, color="C1")
    twin.set_ylabel(model.model_.score_name, color="C1")
    low, high = twin.get_ylim()  # A change of a few rows must not look like a trend.
    twin.set_ylim(min(low, high - 0.05), high + 0.002)
    twin.ticklabel_format(axis="y", useOffset=False)


def _mark_kinds(axes: Axes, history: list[Any]) -> None:
    for kind, marker, of_trees in ("neurons", "o", False), ("trees", "^", True):
        if own := [entry for entry in history if (not entry["steps"]) == of_trees]:
            x, y = ([entry[key] for entry in own] for key in ("round", "loss"))
            fills = ["C0" if entry["kept"] else "white" for entry in own]
            axes.scatter(x, y, c=fills, marker=marker, edgecolors="C0", zorder=3, label=kind)
    axes.legend(loc="lower center", ncols=2)


def _draw_recall(axes: Axes, classes: Array, metrics: dict[str, Any]) -> None:
    """Accuracy hides a rare class that is never found."""
    pairs = zip(classes.astype(str).tolist(), metrics["recall"], strict=True)
    known = sorted((recall, label) for label, recall in pairs if recall is not None)
    shown = known[:_MOST_BARS]
    bars = axes.barh(range(len(shown)), [recall for recall, _ in shown], color="C2")
    axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    labels = [label if len(label) <= 20 else f"{label[:19]}…" for _, label in shown]
    axes.set_yticks(range(len(shown)), labels, parse_math=False, fontsize=8)
    axes.set(xlim=(0, 1.1), ylim=(len(shown) - 0.4, -0.6), title="Validation recall")
    if len(known) > len(shown):
        axes.set_title(f"Validation recall: the lowest {len(shown)} of {len(known):,}")
    names = {"auc": "AUC", "log_loss": "log loss"}
    figures = (
        f"{name} {metrics[key]:.4f}" for key, name in names.items() if metrics[key] is not None
    )
    axes.set_xlabel(", ".join(figures))
