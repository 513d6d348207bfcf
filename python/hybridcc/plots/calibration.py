"""Draws the reliability curves of cascade/calibration.py."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hybridcc.arrays import Doubles
from hybridcc.encoding.targets import Targets

_RARE = 0.1  # Where most rows have a lower probability, the axes spread out the small ones.


def draw_calibration(axes: Axes, curve: dict[str, Any], targets: Targets) -> None:
    predicted, observed, rows = (
        np.array(curve[key], float) for key in ("predicted", "observed", "rows")
    )
    if targets.classes is None:
        axes.plot(predicted, observed, "o-", color="C3")
        axes.locator_params(nbins=5)
        name, level = targets.names[0] if targets.names else "target", curve["quantile"]
        middle = "mean" if level is None else "median" if level == 0.5 else f"{level} quantile"
        labels = f"predicted {name}", f"{middle} {name} of those rows"
    else:
        ends = _interval(observed, rows)
        axes.errorbar(predicted, observed, abs(ends - observed), fmt="o-", color="C3", ecolor="0.7")
        labels = "probability of the predicted class", "share predicted rightly, and 95% interval"
        if (label := curve["class"]) is not None:
            name = str(targets.classes[label])[:24]
            labels = f"probability of {name}", f"share that are {name}, and 95% interval"
    low, high = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
    if targets.classes is not None:
        low, high = max(low, 0), min(high, 1.01)
        if np.average(predicted, weights=rows) < _RARE:
            _spread_small_shares(axes, high)
    axes.plot([low, high], [low, high], color="grey", linestyle=":", zorder=0)
    axes.set(title="Calibration on validation rows", xlim=(low, high), ylim=(low, high))
    axes.set_xlabel(labels[0], parse_math=False)
    axes.set_ylabel(labels[1], parse_math=False)


def _interval(shares: Doubles, rows: Doubles) -> Doubles:
    """Wilson's, with z = 2."""
    half = 2 * np.sqrt(shares * (1 - shares) * rows + 1)
    return np.asarray((shares * rows + 2 + [-half, half]) / (rows + 4))


def _spread_small_shares(axes: Axes, high: float) -> None:
    functions = lambda share: np.sqrt(np.maximum(share, 0)), np.square
    axes.set_xscale("function", functions=functions)
    axes.set_yscale("function", functions=functions)
    ticks = [
        tick for tick in (0, 0.001, 0.01, 0.05, 0.1, 0.2, 0.4, 0.7, 1) if not 0 < tick < high / 120
    ]
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
