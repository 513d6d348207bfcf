"""The command info."""

from pathlib import Path
from typing import Any

from hybridcc.cascade.growth import Round
from hybridcc.cascade.model import CascadeModel
from hybridcc.cli.job import Job
from hybridcc.cli.predicting import metric_lines
from hybridcc.io.archive import archive_kind
from hybridcc.loading import load, load_predictor
from hybridcc.tables.scoring import by_label
from hybridcc.wording import count

_MOST_COLUMNS = 10
_GUESSED = ", estimated without training rows"


def info(job: Job, path: Path, plot: Path | None) -> None:
    if plot is not None:
        from hybridcc.plots import files

        job.check_outputs([files.output(plot)], [path])
    with job.comm.together():
        of_tables = archive_kind(path) in ("model", "checkpoint")
        model, lines = load_predictor(path) if of_tables else load(path), []
        if hasattr(model, "people_"):
            lines = _people(model)
            model = model.classifier_ or model.embedder_
        if plot is not None and job.speaks:
            _draw(model, path, plot)
    if hasattr(model, "encoder_"):
        lines += _summary(model) + (_cascade(model.model_) if hasattr(model, "model_") else [])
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
    from hybridcc.plots import files

    if model is None:
        raise ValueError(f"{path}: this database has no network to draw")
    if hasattr(model, "encoder_"):
        from hybridcc.plots.model import draw

        files.save(draw(model, path.name), plot)
    else:
        from hybridcc.faces.pictures import draw_embedder

        files.save(draw_embedder(model, path.name), plot)


def _summary(model: Any) -> list[str]:
    kind, targets = (
        model.model_.kind if hasattr(model, "model_") else type(model).__name__,
        model.targets_,
    )
    facts = {"model": kind, "columns": str(len(model.encoder_.schema.columns)), **model.summary()}
    words = ("number",) if targets.classes is None else ("class", "classes")
    facts["outputs"] = count(targets.n_outputs, *words)
    if targets.names:
        facts["target"] = ", ".join(targets.names)
    return [f"{name:<9}{value}" for name, value in facts.items()]


def _cascade(model: CascadeModel) -> list[str]:
    figures = metric_lines(by_label(model.metrics, model.targets.classes))
    ranked = model.ranked_importances()
    shares = [f"{share:6.1%} {name}" for name, share in ranked[:_MOST_COLUMNS]]
    if rest := ranked[_MOST_COLUMNS:]:
        shares.append(f"{sum(share for _, share in rest):6.1%} {count(len(rest), 'other column')}")
    lines = []
    for title, section in (
        ("validation", figures),
        ("importance" + _GUESSED * (not model.reference), shares),
    ):
        lines += ["", title, *(f"  {line}" for line in section)] if section else []
    return [*lines, "", *_history(model.history, model.score_name)]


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
