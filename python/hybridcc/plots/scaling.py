"""The picture that the command scaling draws."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter


def draw(runs: list[dict[str, Any]], title: str) -> Figure:
    figure = Figure(figsize=(max(12, 1.2 * len(runs)), 7), layout="constrained")
    figure.suptitle(f"Scaling of {title}", parse_math=False)
    time, speedup, efficiency, overhead, serial, quality = figure.subplots(2, 3).ravel()
    names = [f"{run['ranks']}×{run['threads']}" for run in runs]
    hatches = ["//" * run["oversubscribed"] for run in runs]

    def bars(axes: Axes, key: str, name: str, **style: Any) -> Any:
        values = [run[key] or 0 for run in runs]
        axes.set(title=name, xlabel="ranks × threads")
        return axes.bar(names, values, hatch=hatches, edgecolor="white", **style)

    compute = [run["compute_seconds"] for run in runs]
    bars(time, "compute_seconds", "Seconds")
    bars(time, "communication_seconds", "Seconds", bottom=compute)
    bars(speedup, "speedup", "Speedup")
    workers = [run["ranks"] * run["threads"] for run in runs]
    places = np.arange(len(runs))
    ideal = speedup.hlines(workers, places - 0.4, places + 0.4, "black", label="ideal speedup")
    bars(efficiency, "efficiency", "Efficiency")
    bars(overhead, "overhead_seconds", "Overhead, in seconds")
    bars(serial, "serial_fraction", "Serial fraction, by Amdahl's law")
    key, name = ("accuracy", "accuracy") if "accuracy" in runs[0] else ("r2", "R²")
    quality.bar_label(bars(quality, key, f"Held-out {name}"), fmt="%.3f", fontsize=8)
    for axes in efficiency, serial:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in figure.axes:
        axes.tick_params(axis="x", rotation=90 * (len(runs) > 8))

    keys: list[Any] = [
        Patch(color="C0", label="compute"),
        Patch(color="C1", label="communication and waiting"),
        ideal,
    ]
    if any(hatches):
        keys.append(
            Patch(facecolor="grey", edgecolor="white", hatch="//", label="more workers than cores")
        )
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure
