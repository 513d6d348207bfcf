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
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import hybridcc
from bench import icp_baseline
from bench.datasets import DATA, james_nose_tip
from hybridcc.faces import Evaluation, FaceRecognizer, evaluate, locate, read_points
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.scans.features import FAMILIES
from hybridcc.faces.sources import Finder

KINECT = (365, 365, 79, 94)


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
    folder = DATA / "rap3df" if name == "rap3df" else scans
    parts: list[Any] = [folder / "gallery", folder / "probes"]
    if name == "thinned":
        parts = [thinned(part) for part in parts]
    strangers = folder / "strangers" if name == "simulated" else None
    return recognizer.enroll(parts[0]), evaluate(recognizer, parts[1], strangers)


def show(name: str, result: Evaluation) -> None:
    keys = "rank1", "named_rightly", "named_wrongly", "strangers_accepted", "eer"
    summary = result.summary()
    shares = [f"{key} {summary[key]:.2%}" for key in keys if summary[key] is not None]
    print(f"{name}: {', '.join(shares)}; {summary['failed']} of {len(result.matches)} failed")


def accuracy(scans: Path, large: Path) -> None:
    for name in "simulated", "thinned", "rap3df":
        show(name, run(name, scans)[1])
    result = run("rap3df", scans)[1]
    print(
        f"rap3df from p30 on, which tuning never saw: {result.right[result.truth >= 30].mean():.2%}"
    )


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
    """Rank-1 of the cascade, and of the nearest neighbour on the same features."""
    choices = [([name], "pca") for name in FAMILIES] + [(["range"], "ica")]
    for features, reduction in [*choices, (["range", "normals"], "pca"), (list(FAMILIES), "pca")]:
        cells = []
        for name in "simulated", "thinned", "rap3df":
            enrolled, result = run(name, scans)
            trained = (
                FaceRecognizer(features=features, reduction=reduction)
                .add(enrolled.gallery_, Gallery())
                ._trained
            )
            assert trained is not None
            usable = result.known & ~result.failed
            looks = [r.look for r, use in zip(result.readings, usable, strict=True) if r and use]
            named, scores = trained.match(Faces.of(looks))
            hits = [
                (guess == result.truth[usable]).sum() for guess in (named, scores.argmax(axis=1))
            ]
            cells.append("{:.1f} / {:.1f}".format(*(100 * np.array(hits) / result.known.sum())))
        print(f"| {' + '.join(features)}, {reduction} | {' | '.join(cells)} |", flush=True)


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
    sections = {f.__name__: f for f in (scale, accuracy, landmarks, ablation)}
    for name in sys.argv[3:] or sections:
        print(f"\n# {name}", flush=True)
        sections[name](Path(sys.argv[1]), Path(sys.argv[2]))


if __name__ == "__main__":
    main()
