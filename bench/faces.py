"""3D face recognition with default settings.

Usage: python -m bench.faces SCANS LARGE_SCANS [SECTION...]

Both folders come from make_scans.py, the second with --people 2000 --probes 1 --strangers 300.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import hybridcc
from bench import icp_baseline
from bench.datasets import DATA, james_nose_tip
from bench.layout import mpirun
from hybridcc.arrays import Array
from hybridcc.faces import Embedder, Evaluation, FaceRecognizer, evaluate, locate, read_points
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.scans.features import FAMILIES
from hybridcc.faces.sources import Finder

KINECT = (365, 365, 79, 94)
REAL = "york", "rap3df", "rap3df_v2"


def thinned(folder: Path) -> dict[str, Any]:
    """3,000 of each scan's points, with 0.6 mm more noise along every axis."""
    rng = np.random.default_rng(0)
    return {
        name: [
            rng.choice(read_points(file.label("scans")), 3000, replace=False)
            + rng.normal(0, 0.6, (3000, 3))
            for file in files
        ]
        for name, files in Finder().people(folder).items()
    }


@cache
def run(name: str, scans: Path) -> tuple[FaceRecognizer, Evaluation]:
    recognizer = FaceRecognizer(intrinsics=KINECT)
    folder = DATA / name if name in REAL else scans
    parts: list[Any] = [folder / "gallery", folder / "probes"]
    if name == "thinned":
        parts = [thinned(part) for part in parts]
    strangers = folder / "strangers" if name == "simulated" else None
    return recognizer.enroll(parts[0]), evaluate(recognizer, parts[1], strangers)


def answers(
    name: str, scans: Path, people: Iterable[str] | None = None, **parameters: Any
) -> tuple[Array, Array]:
    """With other parameters, or only some people enrolled: each probe's best match, and whether
    it is accepted. Nothing is read again."""
    enrolled, result = run(name, scans)
    kept = set(enrolled.people_ if people is None else people)
    gallery = Gallery.of(entry for entry in enrolled.gallery_.entries() if entry[0] in kept)
    recognizer = FaceRecognizer(**parameters).add(gallery, Gallery())
    assert recognizer._trained is not None
    best, scores = recognizer._trained.match(Faces.of([r.template for r in result.readings if r]))
    names, accepted = np.full(len(result.truth), "", object), np.zeros(len(result.truth), bool)
    names[~result.failed] = np.array(recognizer.people_)[best]
    accepted[~result.failed] = scores[np.arange(len(best)), best] >= recognizer.threshold_
    return names, accepted


def halves(name: str, scans: Path, values: Array, counted: Array | bool = True) -> str:
    """A share over all probes, those of the people that tuning saw, and the others'."""
    tuned = np.broadcast_to(run(name, scans)[1].truth % 2 == 0, values.shape)
    shares = (values[counted & part].mean() for part in (tuned | ~tuned, tuned, ~tuned))
    return "{:.1%} ({:.1%}; {:.1%})".format(*shares)


def show(name: str, result: Evaluation) -> None:
    keys = "rank1", "named_rightly", "named_wrongly", "strangers_accepted", "eer"
    summary = result.summary()
    shares = [f"{key} {summary[key]:.2%}" for key in keys if summary[key] is not None]
    print(f"{name}: {', '.join(shares)}; {summary['failed']} of {len(result.matches)} failed")


def accuracy(scans: Path, large: Path) -> None:
    for name in "simulated", "thinned":
        show(name, run(name, scans)[1])


def real(scans: Path, large: Path) -> None:
    """Strangers are the people left out of 25 random galleries of each size."""
    embedder, errors = Embedder.built_in(), np.zeros(2)
    linear = replace(embedder, network=embedder.network.with_blocks())
    for name in REAL:
        recognizer, result = run(name, scans)
        subjects, people, rng = (
            np.array(result.subjects),
            recognizer.people_,
            np.random.default_rng(0),
        )
        named = result.right & (result.best_scores >= result.threshold)
        start = answers(name, scans, embedder=linear)[0] == subjects
        errors += (~start).sum(), (~result.right).sum()
        sizes = np.minimum([1, 5, 16, 40], 3 * len(people) // 4)
        galleries = [rng.choice(people, size, replace=False) for size in sizes.repeat(25)]
        accepted = np.array([answers(name, scans, own)[1] for own in galleries])
        strangers = np.array([~np.isin(subjects, own) & ~result.failed for own in galleries])
        print(f"{name}: {result.failed.sum()} of {len(subjects)} probes failed")
        for what, values in ("rank-1", result.right), ("linear start", start), ("named", named):
            print(f"  {what}: {halves(name, scans, values)}")
        print(f"  strangers accepted: {halves(name, scans, accepted, strangers)}")
        pairs = zip(np.split(accepted, 4), np.split(strangers, 4), strict=True)
        print(f"  in galleries of {sizes}:", *(f"{a[s].mean():.1%}" for a, s in pairs), flush=True)
    print(f"hidden units remove {1 - errors[1] / errors[0]:.0%} of {errors[0]:.0f} errors")


def landmarks(scans: Path, large: Path) -> None:
    truth, result = pd.read_csv(scans / "truth.csv", index_col="file"), run("simulated", scans)[1]
    errors = np.full((len(result.matches), 2), np.inf)
    for i, (match, reading) in enumerate(zip(result.matches, result.readings, strict=True)):
        if reading and (face := reading.face):
            row = (
                truth.loc[Path(match.file).relative_to(scans).as_posix()]
                .to_numpy()[1:]
                .astype(float)
            )
            distance = np.linalg.norm(face.to_scan(face.landmarks["nose_tip"]) - row[:3])
            errors[i] = distance, np.degrees(np.arccos(min(1, abs(face.axes[0] @ row[3:]))))
    print(f"nose within 5 mm and plane within 3°: {(errors <= [5, 3]).all(axis=1).mean():.2%}")
    print("median errors: {:.1f} mm, {:.1f}°".format(*np.median(errors, axis=0)))

    face = locate(read_points(DATA / "heads/james.obj"))
    miss = np.linalg.norm(face.from_scan(james_nose_tip()) - face.landmarks["nose_tip"])
    print(f"james.obj: {miss:.1f} mm")


def ablation(scans: Path, large: Path) -> None:
    """Rank-1 of the paper's features, which take the embedder's place."""
    choices = [([name], "pca") for name in FAMILIES] + [(["range"], "ica")]
    for features, reduction in [*choices, (["range", "normals"], "pca")]:
        cells = [
            np.mean(
                answers(n, scans, features=features, reduction=reduction)[0]
                == run(n, scans)[1].subjects
            )
            for n in REAL
        ]
        print(f"{' + '.join(features)}, {reduction}:", *(f"{c:.1%}" for c in cells), flush=True)


def speed(scans: Path, large: Path) -> None:
    """On one core: a Kinect image to a name, and one change to a database of 1,000 people."""
    recognizer, files = run("rap3df_v2", scans)[0], sorted(DATA.glob("rap3df_v2/probes/*/*"))
    recognizer.n_threads, start = 1, time.perf_counter()
    for file in files:
        recognizer.identify(file)
    print(f"file to name: {1000 * (time.perf_counter() - start) / len(files):.1f} ms")

    *people, last = sorted(large.glob("gallery/*"))[:1001]
    with tempfile.TemporaryDirectory() as folder:
        FaceRecognizer().enroll({p.name: p for p in people}).save(path := Path(folder, "f.hcc"))
        for change, argument in ("enroll", {"new": last}), ("forget", "new"):
            start = time.perf_counter()
            with FaceRecognizer.editing(path) as opened:
                opened.n_threads = 1
                getattr(opened, change)(argument)
            print(f"open, {change} and save: {time.perf_counter() - start:.2f} s")


def training(scans: Path, large: Path) -> None:
    """`faces train` with 400 people and one block, on ranks of one thread."""
    train = ["-m", "hybridcc", "faces", "train", "--heads", f"{DATA}/ict_face_model.npz"]
    with tempfile.TemporaryDirectory() as folder:
        train += ["-o", path := f"{folder}/e.hcc", "--people=400", "--blocks=1", "--threads=1"]
        for ranks in 1, 2, 8:
            start = time.perf_counter()
            subprocess.run(
                [*mpirun(ranks), sys.executable, *train], check=True, capture_output=True
            )
            seconds, rounds = time.perf_counter() - start, Embedder.load(path).history
            scores = (f"{entry['score']:.1%} at loss {entry['loss']:.3f}" for entry in rounds)
            print(f"{ranks} ranks: {seconds:.1f} s;", ", then ".join(scores), flush=True)


def scale(scans: Path, large: Path) -> None:
    """Enrolment by the command on all cores, then one file at a time to a name on one core."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "faces.hcc")
        for source in scans, large:
            start = time.perf_counter()
            command = [
                "-m",
                "hybridcc",
                "faces",
                "enroll",
                source / "gallery",
                "-o",
                database,
                "--replace",
            ]
            child = subprocess.Popen(
                [sys.executable, *map(str, command)], stderr=subprocess.DEVNULL
            )
            usage = os.wait4(child.pid, 0)[2]
            print(f"  in {time.perf_counter() - start:.1f} s and {usage.ru_maxrss / 1024:.0f} MB")
        recognizer = hybridcc.load(database)
    show("large", evaluate(recognizer, large / "probes", large / "strangers"))

    # The peer's search takes as long in copies of a small gallery as in a large one.
    gallery = np.array([icp_baseline.depth_map(file) for file in sorted(scans.glob("gallery/*/*"))])
    repeated = np.tile(gallery, (len(recognizer.people_) // len(gallery), 1))
    probes, seconds, hits = sorted(scans.glob("probes/*/*"))[::4], np.zeros(2), 0
    recognizer.n_threads = 1
    with threadpool_limits(1):
        for file in probes:
            start = time.perf_counter()
            recognizer.identify(file)
            middle = time.perf_counter()
            hits += icp_baseline.nearest(repeated, file) == int(file.parent.name[1:])
            seconds += middle - start, time.perf_counter() - middle
    ours, theirs = 1000 * seconds / len(probes)
    print(f"file to name: {ours:.1f} ms; ICP {theirs:.0f} ms, {theirs / ours:.1f}×")
    print(f"ICP rank-1 among {len(gallery)} people: {hits / len(probes):.1%}")


def main() -> None:
    logging.disable(logging.WARNING)
    sections = {
        f.__name__: f for f in (scale, real, accuracy, landmarks, ablation, speed, training)
    }
    for name in sys.argv[3:] or sections:
        print(f"\n# {name}", flush=True)
        sections[name](Path(sys.argv[1]), Path(sys.argv[2]))


if __name__ == "__main__":
    main()
