"""The command info."""

from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

from hybridcc.cascade.growth import Round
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

        job.check_outputs([files.output(plot)], [path])
    with job.comm.together():
        model, lines = load(path), []
        if hasattr(model, "people_"):
            lines = _people(model)
            model = model.classifier_ or model.embedder_
        if plot is not None and job.speaks:
            _draw(model, path, plot)
    if isinstance(model, Estimator):
        lines += _summary(model) + (_rounds(model) if isinstance(model, CascadeEstimator) else [])
    elif model is not None:
        lines += [model.summary(), "", *_history(model.history, "score")]
    job.result("\n".join(lines))


def _people(database: Any) -> list[str]:
    from hybridcc.faces import DlibEmbedder

    kind = f", from {database.modality_}:" * bool(database.modality_)
    return [
        f"face database of {count(len(database.people_), 'person', 'people')}{kind}",
        *(f"  {name}" for name in database.people_),
        *(
            [f"photos embedded by dlib, from {database.embedder.folder}"]
            if isinstance(database.embedder, DlibEmbedder)
            else []
        ),
        f"threshold {database.threshold_:.3f}, for {database.far:.2%} false accepts",
    ]


def _draw(model: Any, path: Path, plot: Path) -> None:
    from hybridcc.faces.pictures import draw_embedder
    from hybridcc.plots import files
    from hybridcc.plots.model import draw

    if model is None:
        raise ValueError(f"{path}: this database has no network to draw")
    files.save((draw if isinstance(model, Estimator) else draw_embedder)(model, path.name), plot)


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
    quality = model.model_.score_name
    figures = metric_lines(by_label(model.model_.metrics, model.targets_.classes))
    return [
        *(["", "validation", *(f"  {line}" for line in figures)] if figures else []),
        "",
        *_history(model.history_, quality),
    ]


def _history(rounds: list[Round], quality: str) -> list[str]:
    trees = any("trees" in entry for entry in rounds)
    row = (
        "{round:5}  {units:5}  "
        + "{trees:5}  " * trees
        + "{steps:6}  {loss:8.4f}  {score:8.4f}  {seconds:7.2f}"
    )
    return [
        f"round  units  {'trees  ' * trees} steps      loss  {quality:>8}  seconds",
        *(
            row.format_map({"trees": 0, **entry}) + "  discarded" * (not entry["kept"])
            for entry in rounds
        ),
    ]
