"""The work of the faces commands."""

import io
import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hybridcc.cli.job import Job
from hybridcc.faces.database import Database
from hybridcc.faces.errors import NOT_A_FACE
from hybridcc.faces.evaluation import Evaluation, evaluate, headline_figures
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.packing import saved_embedder
from hybridcc.faces.recognizer import FaceRecognizer
from hybridcc.io.archive import archive_kind, read_archive
from hybridcc.io.atomic import replacing
from hybridcc.io.csv_output import write_csv
from hybridcc.io.outputs import CHECKPOINT, DATABASE, EMBEDDER, Kind, has_header, has_mark
from hybridcc.loading import load
from hybridcc.wording import count

# Faces, and who is like whom, are biometric data.
PRIVATE = 0o600

_SCORE_COLUMNS = ["probe_subject_id", "bio_ref_subject_id", "score", "probe_template_id"]
SCORES = Kind(
    "score file", has_header(lambda names: names == _SCORE_COLUMNS), skipped_in_folders=True
)
REPORT = Kind(
    "report", has_mark(b"<title>Face recognition report</title>"), skipped_in_folders=True
)


def settings(
    job: Job, units: str | None, intrinsics: str | None, threads: int | None = None, **more: Any
) -> dict[str, Any]:
    """The recogniser's parameters that were given on the command line."""
    try:
        camera = (
            None
            if intrinsics is None
            else [float(n) for n in re.split(r"[,\s]+", intrinsics.strip())]
        )
    except ValueError:
        raise ValueError(f"--intrinsics {intrinsics}: expected four numbers, fx,fy,cx,cy") from None
    given = {"units": units and _units(units), "intrinsics": camera, "n_threads": threads, **more}
    return {"comm": job.mpi} | {name: value for name, value in given.items() if value is not None}


def _units(text: str) -> str | float:
    with suppress(ValueError):
        return float(text)
    return text.lower()


def open_database(job: Job, path: Path, given: dict[str, Any]) -> FaceRecognizer:
    with job.comm.together():
        recognizer = load(path)
        if not isinstance(recognizer, FaceRecognizer):
            raise ValueError(f"{path}: this is a {archive_kind(path)}, not a face database")
        vars(recognizer).update(given)
        recognizer.check_parameters()
    return recognizer


@contextmanager
def _quiet(logger: str, level: int) -> Iterator[None]:
    logging.getLogger(logger).setLevel(level)
    try:
        yield
    finally:
        logging.getLogger(logger).setLevel(logging.NOTSET)


@contextmanager
def _changing(job: Job, path: Path) -> Iterator[None]:
    # The network's rounds would only be mistaken for face scores.
    with _quiet("hybridcc.estimators", logging.WARNING), Database(path).transaction(job.comm):
        yield


def _save(job: Job, recognizer: FaceRecognizer, path: Path) -> None:
    with job.comm.together():
        if job.speaks:
            recognizer.save(path, force=job.force)
    job.result(f"{path}: {count(len(recognizer.people_), 'person', 'people')} enrolled")


def enroll(
    job: Job,
    folder: Path,
    output: Path,
    background: Path | None,
    add: bool,
    replace: bool,
    given: dict[str, Any],
    skip_unusable: bool = False,
) -> None:
    job.check_outputs([(output, DATABASE)], [folder, background, given.get("embedder")])
    with job.comm.together():
        recognizer = FaceRecognizer(**given)
    if chosen := recognizer.embedder:
        given = given | {"embedder": chosen}
    elif not replace:
        with job.comm.together():  # The database's own embedder may find faces too.
            saved = read_archive(output).metadata if DATABASE.recognises(output) else {}
            if "pretrained" in saved:
                recognizer.embedder = saved_embedder(saved["pretrained"])
    with job.working(f"reading {folder} on {count(job.comm.size, 'rank')}"):
        gallery = recognizer.read_gallery(folder, skip_unusable)
        others = recognizer.read_background(background) if background else Gallery()
    with _changing(job, output):
        if job.comm.broadcast(DATABASE.recognises(output)) and not replace:
            old = open_database(job, output, given)
            if add:
                recognizer = old
            elif old.gallery_ <= gallery and old.background_ <= others:
                kept: dict[str, Any] = old.parameters() | {"embedder": old.embedder}
                recognizer = FaceRecognizer(**kept | given)
            elif old.gallery_.faces.photos.size and old.gallery_.faces.crops is None:
                raise ValueError(
                    f"{output}: an earlier release enrolled its photos, so they cannot be compared "
                    "with these; pass --replace if everybody is here, or --add if all these are new"
                )
            else:
                raise ValueError(
                    f"{output}: it has {count(len(old.people_), 'person', 'people')}, and faces "
                    "that would be lost; pass --add to keep them, or --replace"
                )
        with job.working(f"adding {count(len(gallery.faces), 'new face')}"):
            recognizer.add(gallery, others)
        _save(job, recognizer, output)


def train(job: Job, output: Path, given: dict[str, Any]) -> None:
    from hybridcc.faces.embedding.training import train_embedder

    outputs = [(output, EMBEDDER), (given.get("checkpoint"), CHECKPOINT)]
    job.check_outputs(outputs, [given.get("heads"), given.get("scans")])
    job.note(f"growing an embedder on {count(job.comm.size, 'rank')}")
    embedder = train_embedder(**given)
    with job.comm.together():
        if job.speaks:
            embedder.save(output, force=job.force)
    job.result(f"{output}: {embedder.summary()}")


def forget(job: Job, path: Path, person: str, given: dict[str, Any]) -> None:
    with _changing(job, path):
        recognizer = open_database(job, path, given)
        job.check_outputs([(path, DATABASE)])
        with job.working(f"forgetting {person}"):
            recognizer.forget(person)
        _save(job, recognizer, path)


def identify(
    job: Job,
    recognizer: FaceRecognizer,
    paths: Sequence[Path],
    verbatim: bool,
    boxes: bool = False,
    together: bool = False,
) -> None:
    matches = recognizer.identify(paths, together=together)
    if not matches:
        raise ValueError(f"{', '.join(map(str, paths))}: there is no scan or photo here")
    if job.speaks:
        rows = (
            (m.file, m.identity, m.best_match, m.score and round(m.score, 4), m.status)
            + (m.box or (None,) * 4) * boxes
            for m in matches
        )
        header = ["file", "identity", "best_match", "score", "status"]
        write_csv(header + ["left", "top", "right", "bottom"] * boxes, rows, verbatim)


def verify(job: Job, recognizer: FaceRecognizer, person: str, file: Path) -> bool:
    with _quiet("hybridcc.faces.reader", logging.ERROR):
        match = recognizer.verify(person, file)
    if match.status == "failed" and match.reason not in NOT_A_FACE:
        raise ValueError(f"{file}: {match.reason}")
    if match.status == "failed":
        job.result(f"rejected: {match.reason}")
    else:
        verdict = "accepted" if match else "rejected"
        job.result(f"{verdict}: score {match.score:.3f}, threshold {recognizer.threshold_:.3f}")
    return bool(match)


def measure(
    job: Job,
    recognizer: FaceRecognizer,
    probes: Path,
    strangers: Path | None,
    as_json: bool = False,
    report: Path | None = None,
    scores: Path | None = None,
    verbatim: bool = False,
) -> None:
    with job.working(f"identifying {probes}"):
        result = evaluate(recognizer, probes, strangers)
    with job.comm.together():
        if job.speaks and scores:
            _write_scores(result, scores, verbatim)
        if job.speaks and report:
            from hybridcc.faces.report import render

            with replacing(report, PRIVATE) as stream:
                stream.write(render(result, recognizer.gallery_).encode(errors="replace"))
    summary = result.summary()
    lines = (f"{name:<46}{value}" for name, value in headline_figures(summary))
    job.result(json.dumps(summary) if as_json else "\n".join(lines))


def _write_scores(result: Evaluation, path: Path, verbatim: bool) -> None:
    """Every probe against every person. A failed probe scores nan, as bob.bio expects."""
    rows = (
        (subject, person, score, match.file)
        for subject, match, scores in zip(
            result.subjects, result.matches, result.scores, strict=True
        )
        for person, score in zip(result.people, scores.round(6).tolist(), strict=True)
    )
    with replacing(path, PRIVATE) as stream:
        text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")
        write_csv(_SCORE_COLUMNS, rows, verbatim, text)
        text.detach()
