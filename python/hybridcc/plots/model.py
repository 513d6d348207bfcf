"""The picture of a model."""

from typing import Any

from matplotlib.figure import Figure

from hybridcc.plots.cascade import draw_cascade


def draw(model: Any, title: str) -> Figure:
    if hasattr(model, "model_"):
        figure, kind = draw_cascade(model.model_), model.model_.kind
    else:
        from hybridcc.plots.networks import draw_network  # It needs scikit-learn.

        figure, kind = draw_network(model), type(model).__name__
    figure.suptitle(f"{title}: {kind}, {next(iter(model.summary().values()))}", parse_math=False)
    return figure
