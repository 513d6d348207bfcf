"""Pictures of the networks besides the cascade."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from skimage.util import montage

from hybridcc.arrays import Array
from hybridcc.estimators import CNNClassifier, HopfieldClassifier, OCONClassifier, RBFClassifier

_MOST_TILES = 36


def draw_network(model: Any) -> Figure:
    panels = 1 + isinstance(model, CNNClassifier)
    figure = Figure(figsize=(2.5 + 4.5 * panels, 4.6), layout="constrained")
    left, right = figure.subplots(1, panels, squeeze=False)[0, [0, -1]]
    if isinstance(model, HopfieldClassifier):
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
