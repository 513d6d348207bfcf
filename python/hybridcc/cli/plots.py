"""Pictures of a model."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier

from hybridcc.io.atomic import replacing
from hybridcc.models.cascade.network import Network

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_MOST_GROUPS = 24


def format_of(path: Path) -> str:
    kind = path.suffix[1:].lower()
    if kind not in _FORMATS:
        raise ValueError(f"{path}: a plot's name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def save(figure: Figure, path: Path, mode: int | None = None) -> None:
    with replacing(path, mode) as stream:
        figure.savefig(stream, format=format_of(path), dpi=130)


def draw_model(model: Any, title: str) -> Figure:
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    figure.suptitle(
        f"{title}: {model.n_units_} hidden units, {model.growth} growth", parse_math=False
    )
    left, right = figure.subplots(1, 2)
    _draw_topology(figure, left, model.network_)
    _draw_learning_curve(right, model)
    return figure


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
            if weights.any():
                strength[row, column] = np.sqrt(np.square(weights, dtype=np.float64).mean())
    mesh = axes.pcolormesh(strength, cmap="viridis", edgecolors="white", linewidth=1.5, vmin=0)
    figure.colorbar(mesh, ax=axes, label="root mean square weight")
    ticks = np.arange(len(strength)) + 0.5
    axes.set_xticks(ticks, [f"{n_inputs} inputs", *names], rotation=90 * (len(names) > 4))
    axes.set_yticks(ticks, [*names, f"{network.output.units} outputs"])
    axes.set(title="Topology", xlabel="from inputs and units", ylabel="to units and outputs")
    axes.spines[:].set_visible(False)


def _draw_learning_curve(axes: Axes, model: Any) -> None:
    units, losses, scores = (
        [entry[key] for entry in model.history_] for key in ("units", "loss", "score")
    )
    marker = "o" if len(units) < 40 else ""
    axes.plot(units, losses, marker=marker, color="C0")
    axes.axvline(model.n_units_, color="grey", linestyle=":", label="kept")
    axes.set(title="Learning curve", xlabel="hidden units", ylim=(0, None))
    axes.set_ylabel("Brier score" if is_classifier(model) else "scaled squared error", color="C0")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="center right")
    twin = axes.twinx()
    twin.plot(units, scores, marker=marker, color="C1")
    twin.set_ylabel("accuracy" if is_classifier(model) else "R²", color="C1")
