"""Linear models of heads: a mean mesh, with modes of identity and of expression.

Millimetres, with the nose tip at the origin, y up and z forwards.
"""

import zipfile
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import generic_depth, sideways
from hybridcc.faces.scans.variation import expressions, synthetic_people, warp

# Shapes that move together, by the starts of their names.
_EXPRESSIONS = (
    ("mouthSmile", "cheekRaiser", "cheekSquint", "eyeSquint"),
    ("mouthSmile", "mouthUpperUp", "mouthLowerDown", "cheekRaiser", "cheekSquint"),
    ("mouthSmile", "mouthStretch", "mouthUpperUp", "mouthDimple", "cheekRaiser", "cheekSquint"),
    ("jawOpen", "browInnerUp", "browOuterUp", "eyeWide"),
    ("jawOpen", "noseSneer", "mouthUpperUp", "mouthStretch", "browDown", "cheekRaiser"),
    ("browDown", "mouthPress", "mouthFrown", "eyeSquint"),
    ("noseSneer", "mouthUpperUp", "browDown"),
    ("cheekPuff", "mouthPucker", "eyeBlink"),
    ("browInnerUp", "browOuterUp"),
    ("eyeBlink",),
)
# In ICT-FaceKit's meshes: the skin of face, head and neck, and the white and iris of each eye.
_SKIN_AND_EYES = np.r_[:11_248, 21_451:24_591]
_NOSE_TIP = 4857


@dataclass(frozen=True, eq=False)
class HeadModel:
    mean: Floats
    triangles: NDArray[np.int32]
    identity: Floats  # One deviation of each mode.
    expression: Floats  # Each shape at full strength.
    expression_names: tuple[str, ...]

    def person(self, rng: np.random.Generator) -> Floats:
        weights = rng.standard_normal(len(self.identity), np.float32)
        return self.mean + np.tensordot(weights, self.identity, 1)

    def grimace(self, rng: np.random.Generator) -> Floats:
        """How far an expression moves each vertex. Even a neutral face is never quite still."""
        count = len(self.expression)
        weights = rng.uniform(0, 0.2, count) * (rng.random(count) < 0.15)
        if rng.random() < 0.5:
            weights += rng.choice(self._groups) * rng.uniform(0.2, 1.3) * rng.uniform(0.6, 1, count)
        used = np.flatnonzero(weights)
        return np.tensordot(weights[used].astype(np.float32), self.expression[used], 1)

    @cached_property
    def _groups(self) -> Array:
        """Shapes without the usual names each form a group."""
        named = np.array([[n.startswith(g) for n in self.expression_names] for g in _EXPRESSIONS])
        return named if named.any() else np.eye(len(self.expression), dtype=bool)


@cache
def procedural_heads() -> HeadModel:
    """Faces from a few rules of anatomy. They are far simpler than real ones."""
    rng, inside = np.random.default_rng(0), sideways(grid.X, grid.Y) < 0.98
    generic = generic_depth(grid.X, grid.Y).astype(np.float32)
    people = synthetic_people(300, rng, variety=0.6) - generic
    dx, dy, dz = (0.2 * motion for motion in expressions(200, rng))
    moved = warp(np.tile(generic, (200, 1, 1)), dx, dy) + dz - generic
    forwards = np.array([0, 0, 1], np.float32)
    return HeadModel(
        np.dstack([grid.X, grid.Y, generic])[inside],
        grid.triangles(inside).astype(np.int32),
        np.ascontiguousarray(people[:, inside, None] * forwards / len(people) ** 0.5, np.float32),
        np.ascontiguousarray(moved[:, inside, None] * forwards, np.float32),
        ("",) * len(moved),
    )


def read_heads(path: str | PathLike[str]) -> HeadModel:
    """From ICT-FaceKit's folder of OBJ files, or from an NPZ file as docs/embedder.md describes."""
    path = Path(path)
    try:
        mean, triangles, identity, expression, names, tip = (
            _read_folder(path) if path.is_dir() else _read_npz(path)
        )
        mean, identity, expression = (
            np.ascontiguousarray(a, "f4") for a in (mean, identity, expression)
        )
        fits = mean.shape[1:] == (3,) and identity.shape[1:] == expression.shape[1:] == mean.shape
        if not fits or len(names) != len(expression) or not len(identity) * len(expression):
            raise ValueError("it needs modes of identity and of expression that fit its mesh")
        if not all(np.isfinite(a).all() for a in (mean, identity, expression, mean[triangles])):
            raise ValueError("its numbers are not finite")
        if triangles.shape[1:] != (3,) or triangles.min() < 0:
            raise ValueError("each triangle must be three vertices' numbers, from 0")
        if not 100 < np.ptp(mean[:, 0]) < 600 or mean[:, 2].max() > mean[tip, 2] + 20:
            raise ValueError("it must be in millimetres, and look along z")
        corners = np.ascontiguousarray(triangles, np.int32)
        return HeadModel(mean - mean[tip], corners, identity, expression, tuple(map(str, names)))
    except (ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: this is not a head model ({error})") from error


def _read_npz(path: Path) -> tuple[Array, ...]:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
        modes = (file[name] * file["step_mm"] for name in ("identity", "expression"))
        return (
            file["neutral_mm"],
            file["triangles"],
            *modes,
            file["expression_names"],
            file["nose_tip"],
        )


def _read_folder(path: Path) -> tuple[Array, ...]:
    """Each file is the whole head, in centimetres, at one deviation or at full strength."""
    folder = path / "FaceXModel" if (path / "FaceXModel").is_dir() else path
    if not (neutral := folder / "generic_neutral_mesh.obj").is_file():
        raise ValueError(f"it has no {neutral.name}")

    def lines(file: Path, start: str) -> list[list[str]]:
        text = file.read_text(errors="replace")
        return [line.split()[1:] for line in text.splitlines() if line.startswith(start)]

    def vertices(file: Path) -> Array:
        return 10 * np.array([words[:3] for words in lines(file, "v ")], np.float32)[_SKIN_AND_EYES]

    polygons = [
        [int(word.partition("/")[0]) - 1 for word in words] for words in lines(neutral, "f ")
    ]
    fans = np.array([(p[0], b, c) for p in polygons for b, c in pairwise(p[1:])])
    triangles = _SKIN_AND_EYES.searchsorted(fans[np.isin(fans, _SKIN_AND_EYES).all(axis=1)])
    mean, files = vertices(neutral), sorted(set(folder.glob("*.obj")) - {neutral})
    modes = np.array([vertices(file) - mean for file in files]).reshape(-1, *mean.shape)
    names = np.array([file.stem for file in files], str)
    identity = np.char.startswith(names, "identity")
    return mean, triangles, modes[identity], modes[~identity], names[~identity], np.array(_NOSE_TIP)
