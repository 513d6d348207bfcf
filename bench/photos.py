"""Face recognition in photos with default settings, beside OpenCV's three recognisers.

Usage: python -m bench.photos [--seeds 10] [SECTION...]
"""

import logging
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from bench import sections
from bench.datasets import orl_files, yale_files
from hybridcc.arrays import Array
from hybridcc.faces import FaceRecognizer, NoFaceError, evaluate, find_faces
from hybridcc.faces.photos.synthetic import snapshot
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from hybridcc.faces.sources import Source

Files = dict[str, list[Path]]
_PEERS = ("Eigen", "Fisher", "LBPH")


def _pixels(path: Path) -> Array:
    with Image.open(path) as picture:
        return np.asarray(picture.convert("L"))


def _cropped(path: Path) -> Array:
    """The peers cannot find a face, so they get hybridcc's crop of it, with levelled contrast."""
    import cv2

    try:
        face = find_faces(path)[0].pixels[12:-4, 6:-6]
    except NoFaceError:
        face = _pixels(path).astype(np.float32)
    return cv2.equalizeHist((255 * cv2.resize(face / face.max(), (92, 112))).astype("u1"))


def _peer(name: str, gallery: Files, read: Callable[[Path], Array] = _pixels) -> Any:
    import cv2

    model = getattr(cv2.face, f"{name}FaceRecognizer_create")()
    labels = [number for number, files in enumerate(gallery.values()) for _ in files]
    model.train([read(file) for files in gallery.values() for file in files], np.array(labels))
    return model


def _rank1(
    gallery: Files, probes: Files, untuned: int, read: Callable[[Path], Array]
) -> list[float]:
    """Ours, ours on the people from `untuned` on, its nearest neighbour, and the three peers."""
    result = evaluate(FaceRecognizer().enroll(gallery), probes)
    later = np.isin(result.subjects, list(gallery)[untuned:])
    nearest = np.nan_to_num(result.scores, nan=-np.inf).argmax(axis=1) == result.truth
    figures = [result.right.mean(), result.right[later].mean(), (nearest & ~result.failed).mean()]
    pictures = {
        file: read(file) for part in (gallery, probes) for own in part.values() for file in own
    }
    for name in _PEERS:
        if name == "Fisher" and max(map(len, gallery.values())) == 1:
            figures.append(np.nan)
            continue
        model = _peer(name, gallery, pictures.__getitem__)
        hits = [
            model.predict(pictures[f])[0] == n for n, own in enumerate(probes.values()) for f in own
        ]
        figures.append(np.mean(hits))
    return figures


def _row(name: str, shares: Any) -> None:
    print(f"| {name} | {' | '.join(f'{100 * share:.2f}' for share in shares)} |", flush=True)


def rank1(seeds: range) -> None:
    print("hybridcc, on the half that tuning never saw, nearest neighbour,", ", ".join(_PEERS))
    for n in 1, 3, 5:
        runs = [
            _rank1(orl_files(s, slice(n)), orl_files(s, slice(n, 10)), 20, _pixels) for s in seeds
        ]
        _row(f"ORL, {n}", np.mean(runs, axis=0))
    _row("Yale", _rank1(yale_files(True), yale_files(False), 8, _cropped))


def open_set(seed: int) -> dict[str, Any]:
    """Thirty people with five pictures each. All pictures of the other ten are strangers'."""
    people = np.random.default_rng(seed).permutation(40).tolist()
    recognizer = FaceRecognizer().enroll(orl_files(seed, slice(5), people[:30]))
    others = orl_files(seed, slice(10), people[30:]).values()
    return evaluate(recognizer, orl_files(seed, slice(5, 10), people[:30]), others).summary()


def strangers(seeds: range) -> None:
    runs = [open_set(seed) for seed in seeds]
    for key in "named_rightly", "named_wrongly", "strangers_accepted":
        print(f"{key}: {np.mean([run[key] for run in runs]):.2%}")


def side_light(seeds: range) -> None:
    """Yale's left and right lights, at the default threshold."""
    probes = {
        p: [f for f in own if f.suffix in (".leftlight", ".rightlight")]
        for p, own in yale_files(False).items()
    }
    summary = evaluate(FaceRecognizer().enroll(yale_files(True)), probes).summary()
    _row(
        "rank-1, named rightly, named wrongly",
        [summary[key] for key in ("rank1", "named_rightly", "named_wrongly")],
    )


def speed(seeds: range) -> None:
    """From a file to a name, one at a time on one core, among 40 people with five pictures each."""
    gallery, probes = orl_files(0, slice(5)), list(chain(*orl_files(0, slice(5, 10)).values()))
    ours, theirs = FaceRecognizer(n_threads=1).enroll(gallery), _peer("LBPH", gallery)
    rivals: list[Callable[[Path], Any]] = [
        ours.identify,
        lambda file: theirs.predict(_pixels(file)),
    ]
    seconds = np.zeros(2)
    with threadpool_limits(1):
        for _ in seeds:
            for i, identify in enumerate(rivals):
                start = time.perf_counter()
                for file in probes:
                    identify(file)
                seconds[i] += time.perf_counter() - start
    mine, peer = 1000 * seconds / len(probes) / len(seeds)
    print(f"hybridcc {mine:.2f} ms, LBPH {peer:.2f} ms; {peer / mine:.2f}×")


def fusion_summaries(people: int, noise_mm: float, seed: int) -> dict[str, dict[str, Any]]:
    """Synthetic people: coarse, noisy scans, and tiny photos in changing light."""
    rng = np.random.default_rng(seed)

    def captures(person: int, posed: bool) -> list[Source]:
        depth = synthetic_face(person)
        return [
            Source(
                synthetic_scan(depth, rng, posed, spacing_mm=3, noise_mm=noise_mm),
                snapshot(depth, person, rng, posed).reduce(3),
            )
            for _ in range(1 + 2 * posed)
        ]

    parts = [
        {str(p): captures(1000 * seed + p, posed) for p in range(people)} for posed in (False, True)
    ]
    views: dict[str, Callable[[Source], Source]] = {
        "shape": lambda both: Source(both.scan),
        "texture": lambda both: Source(None, both.photo),
        "both": lambda both: both,
    }
    summaries = {}
    for name, view in views.items():
        gallery, probes = ({p: list(map(view, own)) for p, own in part.items()} for part in parts)
        summaries[name] = evaluate(FaceRecognizer().enroll(gallery), probes).summary()
    return summaries


def fusion(seeds: range) -> None:
    for noise_mm in 1.5, 3:
        for name, summary in fusion_summaries(100, noise_mm, seed=1).items():
            _row(
                f"{noise_mm} mm, {name}",
                [summary[key] for key in ("rank1", "named_rightly", "eer")],
            )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    sections.run(__doc__, [rank1, strangers, side_light, speed, fusion], seeds=10)
