"""The command info."""

from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

from hybridcc.cli.job import Job
from hybridcc.cli.predicting import metric_lines
from hybridcc.estimators.base import Estimator
from hybridcc.estimators.cascade import CascadeEstimator
from hybridcc.loading import load
from hybridcc.tables.scoring import by_label
from hybridcc.wording import count


def info(job: Job, path: Path, plot: Path | None) -> None:
    if plot is not None:
        from hybridcc.plots import files
        from hybridcc.plots.model import draw

        job.check_outputs([files.output(plot)], [path])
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
            if model is None:
                raise ValueError(f"{path}: this database has no network to draw")
            files.save(draw(model, path.name), plot)
    if model is not None:
        job.result(
            "\n".join(
                _summary(model) + (_rounds(model) if isinstance(model, CascadeEstimator) else [])
            )
        )


def _summary(model: Any) -> list[str]:
    facts = {"model": type(model).__name__, "columns": str(model.n_features_in_), **model.summary()}
    facts["outputs"] = (
        count(len(model.classes_), "class", "classes")
        if is_classifier(model)
        else count(model.network_.output.units, "number")
    )
    if model.targets_.names:
        facts["target"] = ", ".join(model.targets_.names)
    return [f"{name:<9}{value}" for name, value in facts.items()]


def _rounds(model: Any) -> list[str]:
    quality = "accuracy" if is_classifier(model) else "R²"
    row = "{round:5}  {units:5}  {steps:6}  {loss:8.4f}  {score:8.4f}  {seconds:7.2f}"
    figures = metric_lines(by_label(model.model_.metrics, model.targets_.classes))
    return [
        *(["", "validation", *(f"  {line}" for line in figures)] if figures else []),
        "",
        f"round  units   steps      loss  {quality:>8}  seconds",
        *(row.format_map(entry) + "  discarded" * (not entry["kept"]) for entry in model.history_),
    ]
