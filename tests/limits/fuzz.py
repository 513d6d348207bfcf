"""Feeds damaged files to the project's own readers, and prints how often each accepted or refused.

Usage: python tests/limits/fuzz.py FOLDER CASES SEED. A file that fails is left in the folder.
"""

import copy
import json
import random
import re
import sys
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import DracoPy
import numpy as np
from capped import cap_memory, watchdog

from hybridcc import CascadeRegressor, load
from hybridcc.faces import FaceRecognizer, NoFaceError, read_points
from hybridcc.io.archive import Contents, ModelFileError, read_archive, write_archive

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS))
from scan_files import PROTOTYPES, SAMPLES, VRML1, as_draco_glb, as_glb, as_ply  # noqa: E402
from support import photo  # noqa: E402

PLY = b"ply\nformat %s 1.0\nelement vertex 2\n" + b"".join(
    b"property float %c\n" % c for c in b"xyz"
)
FACE = b"element face 1\nproperty list uchar int vertex_indices\nend_header\n"
SCANS = SAMPLES | {
    "nested.wrl": SAMPLES["s.wrl"]
    + b"DEF t Transform { rotation 0 1 0 2 children [ USE face ] } USE t",
    "text.ply": PLY % b"ascii" + FACE + b"1 2 3\n4 5 6\n3 0 1 1\n",
    "binary.ply": PLY % b"binary_little_endian" + FACE + bytes(24) + b"\3" + bytes(12),
    "s.xyz": b"x,y,z\n1,2,3\n4.5,5,6e1\n",
    "old.wrl": VRML1,
    "prototypes.wrl": PROTOTYPES,
    "lists.ply": as_ply(
        "binary_big_endian", {"vertex": (["views", *"xyz"], [[[], 1, 2, 3], [[7], 4, 5, 6]])}
    ),
    "s.obj": b"v 1 2 3\nv 4 5 6\nf 1 2 1\n",
    "s.off": b"OFF\n2 1 0\n1 2 3\n4 5 6\n3 0 1 0\n",
    "s.stl": bytes(80) + b"\1\0\0\0" + bytes(50),
    "text.pcd": b"FIELDS x y z\nCOUNT 1 1 1\nPOINTS 2\nDATA ascii\n1 2 3\n4 5 6\n",
    "binary.pcd": b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 2\nDATA binary\n" + bytes(24),
    "s.glb": as_glb(bytes(24), {"bufferView": 0, "count": 2}),
    "draco.glb": as_draco_glb(
        DracoPy.encode(np.eye(4, 3), np.array([[0, 1, 2], [0, 1, 3]])), count=4
    ),
}
WORDS = [
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"4294967296",
    b"9" * 30,
    b"\xff" * 4,
    b"USE",
    b"DEF",
    b"",
    *(bytes([c]) for c in b'{}[]"#\n\0'),
]
VALUES = [None, -1, 0, 3, 10**9, 10**30, 1e300, "", "gelu", True, [], {}, [0], [[1]], [10**6] * 3]


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        words = list(re.finditer(rb"[\w.-]+|.", data, re.S)) or [re.match(b"", b"")]
        start, end = rng.choice(words).span()
        other = rng.choice(words)
        data = rng.choice(
            [
                data[:start] + rng.choice(WORDS) + data[end:],
                data[:start] + other[0] + data[end:],
                data[:start] + rng.randbytes(end - start) + data[end:],
                data[:end] + data[other.start() : end] * rng.choice([1, 200]) + data[end:],
                data[: rng.choice([start, len(data), len(data)])],
            ]
        )[:20_000]
    return data


def misfit(contents, rng):
    """One fact or array changed. The checksums will match, as they would after a faulty tool."""
    metadata, arrays = copy.deepcopy(contents.metadata), dict(contents.arrays)
    if rng.random() < 0.5:
        array = arrays.pop(name := rng.choice(sorted(arrays)))
        options = (
            array[..., None],
            array.T,
            array.ravel(),
            array.ravel()[:0],
            array.astype(str),
            np.zeros_like(array),
        )
        if array.ndim and array.dtype.kind in "fiu":
            options += array[1:], array[..., 1:], array.astype("f2"), array + 10**9, array[::-1]
        arrays |= {name: rng.choice(options)} if rng.random() < 0.95 else {}
    else:
        holder, key = metadata, rng.choice(sorted(metadata))
        while isinstance(inner := holder[key], list | dict) and inner and rng.random() < 0.8:
            holder, key = (
                inner,
                rng.choice(sorted(inner) if isinstance(inner, dict) else range(len(inner))),
            )
        holder[key] = rng.choice(VALUES)
    return Contents(metadata, arrays)


def use(model):
    """A file that opens may give nonsense or a ValueError, and nothing worse."""
    with suppress(ValueError):
        if isinstance(model, FaceRecognizer):
            model._trained and model._trained.match(model.gallery_.faces[:1])
        else:
            model.summary()
            model.predict(np.ones((2, model.n_features_in_)))
            if hasattr(model, "model_"):
                model.explain(np.ones((2, model.n_features_in_)))


def saved_models(folder):
    """Opening an old database of photos trains it anew, so those are brought up to date first."""
    paths, X = sorted(TESTS.glob("python/fixtures/*.hcc")), np.arange(200.0).reshape(100, 2)
    fresh = {path.name: load(path) for path in sorted(TESTS.glob("faces/fixtures/*.hcc"))}
    fresh["trees.hcc"] = CascadeRegressor(candidates="trees", max_units=4, random_state=0).fit(
        X, X[:, 0]
    )
    pretrained = FaceRecognizer(
        embedder=lambda crops: crops[:, ::20, ::20, 0].reshape(len(crops), -1)
    )
    fresh["crops.hcc"] = pretrained.enroll({"a": photo(0, 0), "b": photo(1, 0)})
    (folder := folder / "fresh").mkdir()
    for name, model in fresh.items():
        model.save(folder / name)
    return {
        path.name: (path.read_bytes(), read_archive(path))
        for path in paths + sorted(folder.iterdir())
    }


def main(folder, cases, seed):
    warnings.simplefilter("ignore")
    rng, outcomes, models = random.Random(seed), Counter(), saved_models(folder)
    cap_memory(1 << 30)
    for _ in range(cases):
        if rng.random() < 0.7:
            path = folder / rng.choice(sorted(SCANS))
            path.write_bytes(damaged(SCANS[path.name], rng))
        else:
            path = folder / rng.choice(sorted(models))
            data, contents = models[path.name]
            if len(data) < 20_000 and rng.random() < 0.2:
                path.write_bytes(damaged(data, rng))
            else:
                write_archive(path, misfit(contents, rng))
        try:
            with watchdog():
                if path.suffix == ".hcc":
                    use(load(path))
                else:
                    assert read_points(path).shape[1] == 3
            outcomes[f"{path.suffix} accepted"] += 1
        except (NoFaceError, ModelFileError):
            outcomes[f"{path.suffix} refused"] += 1
        path.unlink()
    print(json.dumps(outcomes))


main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
