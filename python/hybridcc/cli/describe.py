"""The command info."""

from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

from hybridcc.cli.job import Job
from hybridcc.cli.output import count
from hybridcc.loading import load
from hybridcc.models.base import Estimator

_STOP_REASONS = {
    "stalled": "further rounds gained nothing",
    "solved": "every training row was right",
    "max_units": "max_units was reached",
    "max_time": "max_time was reached",
    "unfinished": "not yet; this is a checkpoint",
}


def info(job: Job, path: Path, plot: Path | None) -> None:
    if plot is not None:
        job.check_output(plot, path)
    with job.comm.together():
        model = load(path)
        if not isinstance(model, Estimator):
            job.result(
                f"face database of {count(len(model.people_), 'person', 'people')}"
                + f", from {model.modality_}:" * bool(model.modality_)
            )
            job.result("\n".join(f"  {name}" for name in model.people_))
            job.result(f"threshold {model.threshold_:.3f}, for {model.far:.2%} false accepts")
            model = model.classifier_
        if plot is not None and job.speaks:
            from hybridcc.cli import plots

            if model is None:
                raise ValueError(f"{path}: this database has no network to draw")
            plots.save(plots.draw_model(model, path.name), plot)
    if model is not None:
        job.result("\n".join(_summary(model) + _rounds(model)))


def _summary(model: Any) -> list[str]:
    network = model.network_
    weights = sum(layer.weights.size for layer in (*network.hidden, network.output))
    outputs, depth = network.output.units, max(network.depths(), default=0)
    facts = {
        "model": f"{type(model).__name__}, {model.growth} growth",
        "inputs": str(model.n_features_in_),
        "hidden": f"{count(network.units, 'unit')} in {count(depth, 'layer')}",
        "outputs": count(outputs, "class", "classes")
        if is_classifier(model)
        else count(outputs, "number"),
        "weights": f"{weights:,}",
        "stopped": _STOP_REASONS[model.stop_reason_],
    }
    if hasattr(model, "table_schema_"):
        facts["target"] = ", ".join(model.table_schema_.targets)
    return [f"{name:<9}{value}" for name, value in facts.items()]


def _rounds(model: Any) -> list[str]:
    quality = "accuracy" if is_classifier(model) else "R²"
    row = "{round:5}  {units:5}  {steps:6}  {loss:8.4f}  {score:8.4f}  {seconds:7.2f}"
    return [
        "",
        f"round  units   steps      loss  {quality:>8}  seconds",
        *(row.format_map(entry) + "  discarded" * (not entry["kept"]) for entry in model.history_),
    ]
