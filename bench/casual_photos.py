"""Photos as people take them: faces96 and LFW, with the built-in descriptor and with dlib's.

Settings were chosen on every second person. Figures are of all, of those, and of the others.

Usage: python -m bench.casual_photos [--seeds 25] [SECTION...]
"""

import logging
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, product
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from bench import sections
from bench.datasets import dlib_models, photo_files
from hybridcc.arrays import Array, digest
from hybridcc.faces import DlibEmbedder, Evaluation, FaceRecognizer, NoFaceError, evaluate
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.photos.dlib_embedder import LANDMARKS, NETWORK
from hybridcc.faces.photos.finding import portraits

SETS, KINDS = ("faces96", "lfw"), ("built in", "dlib")


class Remembering(DlibEmbedder):
    """Embeds each crop once, however many galleries it is in."""

    known: ClassVar[dict[str, Array]] = {}

    def __call__(self, crops: Array, /) -> Array:
        keys = [digest(crop) for crop in crops]
        for key, crop in zip(keys, crops, strict=True):
            if key not in self.known:
                self.known[key] = super().__call__(crop[None])[0]
        return np.array([self.known[key] for key in keys])


@cache
def embedder_of(kind: str) -> Any:
    return Remembering(dlib_models()) if kind == "dlib" else None


@cache
def evaluated(name: str, kind: str) -> tuple[FaceRecognizer, Evaluation]:
    recognizer = FaceRecognizer(embedder=embedder_of(kind))
    recognizer.enroll(photo_files(name, "gallery"), skip_unusable=True)
    return recognizer, evaluate(
        recognizer, photo_files(name, "probes"), photo_files(name, "strangers").values()
    )


def _tuned_on(name: str, result: Evaluation) -> Array:
    people = [list(photo_files(name, part))[::2] for part in ("probes", "strangers")]
    return np.isin(result.subjects, list(chain(*people)))


def _halves(values: Array, tuned: Array) -> str:
    return "{:.1%} ({:.1%}; {:.1%})".format(
        *(v.mean() for v in (values, values[tuned], values[~tuned]))
    )


def accuracy(seeds: range) -> None:
    """A probe that fails, or whose person could not be enrolled, is an error."""
    for name, kind in product(SETS, KINDS):
        _, result = evaluated(name, kind)
        probes, tuned = (
            np.isin(result.subjects, list(photo_files(name, "probes"))),
            _tuned_on(name, result),
        )
        named = result.right & (result.best_scores >= result.threshold)
        figures = (_halves(values[probes], tuned[probes]) for values in (result.right, named))
        print("{}, {}: rank-1 {}, named rightly {}".format(name, kind, *figures), flush=True)


def strangers(seeds: range) -> None:
    """Each seed draws a gallery of each size. Sizes count alike."""
    for name, kind in product(SETS, KINDS):
        whole, result = evaluated(name, kind)
        others = np.isin(result.subjects, list(photo_files(name, "strangers"))) & ~result.failed
        readings = [
            reading for reading, other in zip(result.readings, others, strict=True) if other
        ]
        faces = whole._describe(Faces.of([reading.template for reading in readings if reading]))
        accepted = []
        for size in 1, 5, 16:
            runs = []
            for seed in seeds:
                chosen = np.random.default_rng([size, seed]).choice(
                    whole.people_, size, replace=False
                )
                gallery = Gallery.of(
                    entry for entry in whole.gallery_.entries() if entry[0] in chosen
                )
                small = FaceRecognizer("nearest", embedder=embedder_of(kind)).add(
                    gallery, Gallery()
                )
                runs.append(
                    small._decisions().trained.match(faces)[1].max(axis=1) >= small.threshold_
                )
            accepted.append(np.mean(runs, axis=0))
        accepted.append(result.best_scores[others] >= result.threshold)
        each = ", ".join(f"{np.mean(shares):.1%}" for shares in accepted)
        pooled = _halves(np.mean(accepted, axis=0), _tuned_on(name, result)[others])
        print(f"{name}, {kind}: pooled {pooled}; of 1, 5, 16 and all people {each}", flush=True)


def _files(name: str) -> Iterator[tuple[Path, bool]]:
    """Each with whether its person was tuned on."""
    for part in "gallery", "probes", "strangers":
        for number, own in enumerate(photo_files(name, part).values()):
            yield from ((file, number % 2 == 0) for file in own)


def _is_found(name: str, picture: Image.Image, embedder: Any) -> bool:
    """faces96 shows one face. In LFW exactly one box must cover the middle, and at its size."""
    try:
        boxes = np.array([face.box for face in portraits(picture, "all", False, embedder)[0]])
    except NoFaceError:
        return False
    if name == "faces96":
        return len(boxes) == 1
    offsets = np.abs((boxes[:, :2] + boxes[:, 2:]) / 2 - 125).max(axis=1)
    (widths,) = np.diff(boxes[offsets < 40, ::2]).T
    return len(widths) == 1 and 70 < widths[0] < 150


def finding(seeds: range) -> None:
    for name in SETS:
        files, tuned = map(np.array, zip(*_files(name), strict=True))
        for kind in KINDS:
            found = np.array(
                [_is_found(name, Image.open(file), embedder_of(kind)) for file in files]
            )
            print(f"{name}, {kind}: {_halves(found, tuned)}", flush=True)
    for angle in -30, 30, 90:
        turned = (Image.open(file).rotate(angle, Image.Resampling.BICUBIC) for file in files[::4])
        share = np.mean([_is_found("lfw", picture, None) for picture in turned])
        print(f"lfw turned by {angle}°: {share:.1%}")


def speed(seeds: range) -> None:
    """From a file of LFW to a name, one at a time on one core."""
    import dlib

    detector, folder = dlib.get_frontal_face_detector(), dlib_models()
    landmarks, network = (
        dlib.shape_predictor(str(folder / LANDMARKS)),
        dlib.face_recognition_model_v1(str(folder / NETWORK)),
    )

    def alone(file: Path, enlargements: int) -> Any:
        picture = np.asarray(Image.open(file).convert("RGB"))
        return [
            network.compute_face_descriptor(picture, landmarks(picture, box))
            for box in detector(picture, enlargements)
        ]

    ours, theirs = (evaluated("lfw", kind)[0] for kind in KINDS)
    theirs.embedder, ours.n_threads, theirs.n_threads = DlibEmbedder(folder), 1, 1
    rivals: dict[str, Callable[[Path], Any]] = {
        "built in": ours.identify,
        "with dlib": theirs.identify,
        "dlib alone": lambda file: alone(file, 0),
        "dlib alone, enlarging once as its examples do": lambda file: alone(file, 1),
    }
    files, seconds = (
        [own[0] for own in photo_files("lfw", "probes").values()],
        np.zeros(len(rivals)),
    )
    with threadpool_limits(1):
        theirs.identify(files[0])
        for file, (place, identify) in product(files, enumerate(rivals.values())):
            start = time.perf_counter()
            identify(file)
            seconds[place] += time.perf_counter() - start
    for name, total in zip(rivals, seconds, strict=True):
        print(f"{name}: {1000 * total / len(files):.1f} ms")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    sections.run(__doc__, [accuracy, strangers, finding, speed], seeds=25)
