"""The face recogniser, on synthetic scans and on ORL's photos."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import hybridcc
from bench.datasets import dlib_models, orl_files
from bench.interfaces.cases import Case, Work, script, shell
from hybridcc.faces import FaceRecognizer
from hybridcc.faces.photos.dlib_embedder import LANDMARKS, NETWORK
from hybridcc.faces.scans.synthetic import write_person

_ROOT = Path(__file__).parents[2]


class Peer(NamedTuple):
    """Source code, so that it runs both here and in a new process with only its own imports.

    It defines `enroll(files)`, `identify(model, file)`, `save(model, path)` and `load(path)`.
    """

    name: str
    code: str
    most_files: int = 1000  # A slow peer sits out larger folders.


_ICP = Peer(
    "ICP with SciPy",
    f"""
import sys; sys.path.append({str(_ROOT)!r})
import numpy as np
from bench.icp_baseline import depth_map, nearest
from threadpoolctl import threadpool_limits
serial = threadpool_limits.wrap(1)  # On its small matrices, more threads only slow it.
identify = serial(nearest)
@serial
def enroll(files): return np.array([depth_map(file) for file in files])
def save(model, path): np.save(path + ".npy", model)
def load(path): return np.load(path + ".npy")
""",
    most_files=10,
)
_LBPH = Peer(
    "OpenCV LBPH",
    """
import cv2, numpy as np
def enroll(files):
    model = cv2.face.LBPHFaceRecognizer_create()
    model.train([cv2.imread(file, 0) for file in files], np.arange(len(files)))
    return model
def identify(model, file): return model.predict(cv2.imread(file, 0))
def save(model, path): model.write(path + ".yml")
def load(path):
    (model := cv2.face.LBPHFaceRecognizer_create()).read(path + ".yml")
    return model
""",
)


def _dlib() -> Peer:
    code = f"""
import dlib, numpy as np
from PIL import Image
detect = dlib.get_frontal_face_detector()
marks = dlib.shape_predictor({str(dlib_models() / LANDMARKS)!r})
network = dlib.face_recognition_model_v1({str(dlib_models() / NETWORK)!r})
def embed(file):
    rgb = np.asarray(Image.open(file).convert("RGB"))
    return [network.compute_face_descriptor(rgb, marks(rgb, box)) for box in detect(rgb, 1)]
def enroll(files): return np.array([vector for file in files for vector in embed(file)])
def identify(model, file): return [np.linalg.norm(model - v, axis=1).argmin() for v in embed(file)]
def save(model, path): np.save(path + ".npy", model)
def load(path): return np.load(path + ".npy")
"""
    return Peer("dlib", code)


def _files(folder: Path) -> list[str]:
    return sorted(str(path) for path in folder.rglob("*") if path.is_file())


def _write_photos(folder: Path, people: int, enrolled: int) -> None:
    for part, chosen in ("gallery", slice(enrolled)), ("probes", slice(-4, None)):
        for person, files in orl_files(0, chosen, range(people)).items():
            (own := folder / part / person).mkdir(parents=True)
            for file in files:
                shutil.copy(file, own)


def _alone(subject: str, action: str, size: str, ours: Work, _: Work) -> Case:
    return Case(subject, action, size, ours)


def _against_peer(subject: str, folder: Path, peer: Peer, embedder: Path | None) -> Iterator[Case]:
    """Enrol, save, load and identify, from Python and from the shell. It leaves faces.hcc."""
    theirs: dict[str, Any] = {}
    exec(peer.code, theirs)
    gallery, database, saved = folder / "gallery", folder / "faces.hcc", str(folder / "peer")
    enrolled, person = _files(gallery), min((folder / "probes").iterdir())
    size = f"{len(enrolled)} files"
    case: Callable[..., Case] = partial(Case, subject, peer_name=peer.name)

    def enroll() -> FaceRecognizer:
        return FaceRecognizer(embedder=embedder).enroll(gallery)

    def identify_all(files: list[str]) -> list[Any]:
        return [theirs["identify"](model, file) for file in files]

    ours, model = enroll(), theirs["enroll"](enrolled)
    ours.save(database)
    theirs["save"](model, saved)
    yield case("enroll", size, enroll, partial(theirs["enroll"], enrolled))
    yield case("save", size, partial(ours.save, database), partial(theirs["save"], model, saved))
    yield case("load", size, partial(hybridcc.load, database), partial(theirs["load"], saved))
    probes = {Path(_files(person)[0]): _files(person)[:1], person: _files(person)}
    for path, files in (probes | {person.parent: _files(person.parent)}).items():
        amount = f"{len(files)} files" if path.is_dir() else "1 file"
        timed = case if len(files) <= peer.most_files else partial(_alone, subject)
        yield timed("identify", amount, partial(ours.identify, path), partial(identify_all, files))
        if path != person:
            code = f"{peer.code}model = load({saved!r})\nfor f in {files}: identify(model, f)"
            yield timed(
                "faces identify", amount, shell("faces", "identify", database, path), script(code)
            )
    options = ["--embedder", embedder] if embedder else []
    yield case(
        "faces enroll",
        size,
        shell("faces", "enroll", gallery, "-o", database, "--replace", *options),
        script(f"{peer.code}save(enroll({enrolled}), {saved!r})"),
    )


def _other_commands(subject: str, folder: Path) -> Iterator[Case]:
    database, copy, probes = folder / "faces.hcc", folder / "copy.hcc", folder / "probes"
    person = min((folder / "gallery").iterdir())
    file, size = _files(person)[0], f"{len(_files(probes))} files"
    forget = shell("faces", "forget", copy, person.name)

    def forget_in_a_copy() -> None:
        shutil.copy(database, copy)
        forget()

    evaluate, report = ("faces", "evaluate", database, probes), folder / "report.html"
    verify = shell("faces", "verify", database, person.name, file)
    yield Case(subject, "faces verify", "1 file", verify)
    yield Case(subject, "faces inspect", "1 file", shell("faces", "inspect", file))
    yield Case(subject, "faces forget", "1 person", forget_in_a_copy)
    yield Case(subject, "faces evaluate", size, shell(*evaluate))
    yield Case(subject, "faces evaluate --report", size, shell(*evaluate, "--report", report))


def cases(folder: Path) -> Iterator[Case]:
    scans, photos, few = (folder / name for name in ("scans", "photos", "few photos"))
    for person in range(20):
        write_person(scans, person, enrolled=True, probes=8)
    yield from _against_peer("scans", scans, _ICP, None)
    yield from _other_commands("scans", scans)
    train = shell("faces", "train", "-o", scans / "e.hcc", "--people", 50, "--blocks", 1)
    yield Case("scans", "faces train", "50 people, 1 block", train)

    _write_photos(photos, 40, enrolled=3)
    yield from _against_peer("photos", photos, _LBPH, None)
    yield from _other_commands("photos", photos)
    _write_photos(few, 3, enrolled=2)
    yield from _against_peer("photos with dlib", few, _dlib(), dlib_models())
