"""The public data sets, split as their sources prescribe."""

import gzip
import importlib.metadata
import json
import os
import runpy
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from pyarrow import csv

from hybridcc.arrays import Array

DATA = Path(os.environ.get("HYBRIDCC_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist.


class Split(NamedTuple):
    X: Array
    y: Array
    X_test: Array
    y_test: Array


def _statlog(name: str, target: str) -> Split:
    parts: list[Array] = []
    for part in ("train", "test"):
        table = pd.read_csv(DATA / f"{name}_{part}.csv")
        labels = np.unique(table.pop(target), return_inverse=True)[1]
        parts += [np.ascontiguousarray(table, np.float32), labels]
    return Split(*parts)


def letter() -> Split:
    return _statlog("letter", "letter")


def satellite() -> Split:
    return _statlog("satellite", "soil")


def fashion() -> Split:
    def read(name: str, header: int) -> Array:
        data = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    parts = []
    for part in ("train", "t10k"):
        parts.append(read(f"{part}-images-idx3", 16).reshape(-1, 784).astype(np.float32))
        parts.append(read(f"{part}-labels-idx1", 8).astype(int))
    return Split(*parts)


def hard(rows: int, part: int = 1) -> Split:
    """From make_table.py beside the data: five classes from a random deep network."""
    make = runpy.run_path(str(DATA.parent / "tools/make_table.py"))["rows"]
    return Split(*make(rows, part), *make(100_000, 0))


def write_hard_csv(path: Path, rows: int) -> None:
    X, y, *_ = hard(rows)
    csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(X.T)} | {"target": y}), path)


def for_validation(split: Split) -> Split:
    """A sixth of the training rows stand in for the test rows."""
    cut = len(split.y) // 6
    rest, held_out = np.split(np.random.default_rng(0).permutation(len(split.y)), [-cut])
    return Split(split.X[rest], split.y[rest], split.X[held_out], split.y[held_out])


def proben(name: str) -> Split:
    """PROBEN1's training and validation rows are for fitting, and its last rows for testing."""
    lines = (DATA / "proben1" / f"{name}1.dt").read_text().splitlines()
    header = {key: int(value) for key, value in (line.split("=") for line in lines[:7])}
    X, y = np.hsplit(np.loadtxt(lines[7:]), [header["bool_in"] + header["real_in"]])
    y = y.argmax(axis=1) if header["bool_out"] else y
    cut = -header["test_examples"]
    return Split(X[:cut], y[:cut], X[cut:], y[cut:])


def dlib_models() -> Path:
    """The folder of the package face-recognition-models, which no longer imports."""
    package = importlib.metadata.distribution("face-recognition-models")
    return Path(str(package.locate_file("face_recognition_models/models")))


def photo_files(name: str, part: str) -> dict[str, list[Path]]:
    """A part of faces96 or lfw."""
    return {
        folder.name: sorted(folder.iterdir()) for folder in sorted((DATA / name / part).iterdir())
    }


def orl_order(seed: int) -> Array:
    """For each person, their pictures' numbers from 0. The first ones train, and the rest test."""
    rng = np.random.default_rng(seed)
    return np.array([rng.permutation(10) for _ in range(40)])


def orl_files(seed: int, chosen: slice, people: Iterable[int] = range(40)) -> dict[str, list[Path]]:
    order = orl_order(seed)[:, chosen]
    return {f"s{p + 1}": [DATA / f"orl/s{p + 1}/{n + 1}.pgm" for n in order[p]] for p in people}


def yale_files(enrolled: bool) -> dict[str, list[Path]]:
    people: dict[str, list[Path]] = {}
    for path in sorted(DATA.glob("yale/subject*")):
        if (path.suffix in (".normal", ".happy", ".sad")) == enrolled:
            people.setdefault(path.stem, []).append(path)
    return people


def orl_images(folder: Path = DATA / "orl", size: tuple[int, int] = (92, 112)) -> Array:
    """People × pictures × height × width, averaged down to this width and height."""

    def pixels(person: int, number: int) -> Array:
        with Image.open(folder / f"s{person + 1}/{number + 1}.pgm") as picture:
            return np.asarray(picture.resize(size, Image.Resampling.BOX), np.float32)

    return np.array([[pixels(person, number) for number in range(10)] for person in range(40)])


def orl_splits(per_person: int, images: Array | None = None) -> Iterator[Split]:
    """Ten seeded splits of the ORL faces, as rows; by default of 23×28 pixels."""
    X = (orl_images(size=(23, 28)) if images is None else images).reshape(400, -1)
    y = np.repeat(np.arange(40), 10)
    for seed in range(10):
        order = orl_order(seed) + 10 * np.arange(40)[:, None]
        train, test = order[:, :per_person].ravel(), order[:, per_person:].ravel()
        yield Split(X[train], y[train], X[test], y[test])


def two_spirals() -> tuple[Array, Array]:
    step = np.arange(97)
    angle, radius = step * np.pi / 16, 6.5 * (104 - step) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return np.vstack([arm, -arm]), np.repeat([0, 1], 97)


def james_nose_tip() -> Array:
    """The fourth point of the nose, which is number 30 in the usual order of 68 landmarks."""
    group = json.loads((DATA / "heads/james.ljson").read_text())["groups"]["LJSON"]
    nose = next(label["mask"] for label in group["labels"] if label["label"] == "nose")
    return np.array(group["landmarks"]["points"][nose[3]])
