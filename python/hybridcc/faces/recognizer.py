"""Enrols people, and names or turns away new faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Self

import numpy as np

from hybridcc.arrays import Doubles
from hybridcc.faces import database
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.scans.face import Face
from hybridcc.faces.scans.features import FAMILIES
from hybridcc.faces.sources import (
    People,
    Reader,
    Scans,
    find_people,
    find_scans,
    label,
    person_name,
)
from hybridcc.faces.training import Trained, train
from hybridcc.io.archive import Contents, write_archive
from hybridcc.models import CascadeClassifier
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

MOST_PEOPLE = 10_000
_SAVED = ("model", "features", "reduction", "far", "random_state")


@dataclass(frozen=True)
class Match:
    """What was decided about one scan. It is true only if the status is "match"."""

    file: str
    status: Literal["match", "unknown", "failed"]
    identity: str | None = None  # Only for a match.
    best_match: str | None = None  # The nearest person, match or not.
    score: float | None = None  # Higher is better.
    reason: str | None = None  # Why it failed.

    def __bool__(self) -> bool:
        return self.status == "match"


@dataclass
class FaceRecognizer:
    """Recognises faces in 3D scans, and turns strangers away.

    A scan is a file or an array of points. With `comm`, every method but `save` is collective.

    Parameters
    ----------
    model : "cascade" or "nearest"
        What names a face: the cascade network, or the nearest neighbour that it starts from.
    features : names among "vertical", "horizontal", "circular", "range" and "normals"
    reduction : "pca" or "ica", for the range and normal maps
    far : the share of strangers that may be accepted
    units : "mm", "cm", "m" or "in"; None finds them for each scan
    intrinsics : (fx, fy, cx, cy) in pixels, for depth images
    n_threads, comm, random_state : as for the estimators
    """

    model: str = "cascade"
    features: Sequence[str] = ("range", "normals")
    reduction: str = "pca"
    far: float = 0.01
    units: str | None = None
    intrinsics: Sequence[float] | None = None
    n_threads: int | None = None
    comm: Any = None
    random_state: int = 0

    __eq__ = object.__eq__

    def __post_init__(self) -> None:
        self.gallery_, self.background_ = Gallery(), Gallery()
        self._trained: Trained | None = None
        self.check_parameters()
        self._trained_with = self.parameters()

    def check_parameters(self) -> None:
        Reader(self.units, self.intrinsics)
        if self.model not in ("cascade", "nearest") or self.reduction not in ("pca", "ica"):
            raise ValueError("model must be 'cascade' or 'nearest', and reduction 'pca' or 'ica'")
        if not self.features or not set(self.features) <= set(FAMILIES):
            raise ValueError(f"features must be a list of some of {', '.join(FAMILIES)}")
        if not 0 < self.far <= 0.5:
            raise ValueError(
                f"far is a share above 0 and at most 0.5, such as 0.01, not {self.far}"
            )

    @property
    def people_(self) -> list[str]:
        return list(self.gallery_.people)

    @property
    def threshold_(self) -> float:
        """The least score of a match."""
        return self._trained.threshold if self._trained else np.inf

    @property
    def classifier_(self) -> CascadeClassifier | None:
        return self._trained.classifier if self._trained else None

    def enroll(self, gallery: People, background: People | None = None) -> Self:
        """Add people, from FOLDER/<person>/<file> or from a mapping of names to scans.

        A scan that fails is logged and left out; a person with no other is an error, and then
        nothing changes. `background` has several scans each of people who are not enrolled.
        """
        extra = self.read_background(background) if background is not None else Gallery()
        return self.add(self.read_gallery(gallery), extra)

    def read_gallery(self, people: People) -> Gallery:
        gallery, reasons = self._read_people(people)
        if lost := sorted(set(reasons) - set(gallery.people)):
            listed = "; ".join(f"{name} ({reasons[name]})" for name in lost[:5])
            more = f"; and {len(lost) - 5} more people" * (len(lost) > 5)
            raise ValueError(f"{_source(people)}no usable scan of {listed}{more}")
        return gallery

    def read_background(self, people: People) -> Gallery:
        background = self._read_people(people)[0]
        if not background.repeats():
            raise ValueError(f"{_source(people)}a background needs two or more scans of a person")
        return background

    def add(self, gallery: Gallery, background: Gallery) -> Self:
        """The second half of `enroll`: add faces that have been read, and retrain."""
        if self._trained is not None and (self.comm is None or self.comm.rank == 0):
            self._question(self._trained, gallery)
        return self._retrain(self.gallery_ + gallery, self.background_ + background)

    def forget(self, person: str) -> Self:
        """Remove a person. All is trained anew, exactly as if they had never been enrolled."""
        name, stored = person_name(person), self.people_ + self.background_.people
        if name not in stored:
            near = closest_name(name, stored)
            raise ValueError(f"{name!r} is not enrolled" + (f", but {near!r} is" if near else ""))
        return self._retrain(self.gallery_.without(name), self.background_.without(name))

    def retrain(self) -> Self:
        """Make a changed `far`, `model`, `features`, `reduction` or `random_state` take effect."""
        return self._retrain(self.gallery_, self.background_)

    def identify(self, scans: Scans) -> list[Match]:
        """One result for each scan, among files, folders and arrays."""
        return self.compare(scans)[0]

    def verify(self, person: str, scan: Scans) -> Match:
        """Whether one scan shows this person. The score is for them, whoever the best match is."""
        name = self.find_person(person)
        matches, scores, _ = self.compare(scan)
        if len(matches) != 1:
            raise ValueError(f"verify takes one scan, and was given {len(matches)}")
        match = matches[0]
        if match.status == "failed" or match.best_match == name:
            return match
        score = float(scores[0, self.people_.index(name)])
        return Match(match.file, "unknown", None, match.best_match, score)

    def compare(self, scans: Scans) -> tuple[list[Match], Doubles, list[Face | str]]:
        """The matches; each scan's score for each person, NaN if it failed; and the faces."""
        if self._trained is None:
            raise ValueError("nobody is enrolled")
        self._check_current()
        workers = Workers(self.comm, self.n_threads)
        with workers.comm.together():
            found = find_scans(scans)
        faces = self._read(workers, found)
        people = self.people_
        scores = np.full((len(faces), len(people)), np.nan)
        best = np.zeros(len(faces), int)
        usable = {i: face.depth for i, face in enumerate(faces) if isinstance(face, Face)}
        rows = list(usable)
        for start in range(0, len(rows), 1000):
            some = rows[start : start + 1000]
            best[some], scores[some] = self._trained.judge(np.array([usable[i] for i in some]))

        matches = []
        for scan, face, row, place in zip(found, faces, scores, best, strict=True):
            name, score = people[place], float(row[place])
            if isinstance(face, str):
                matches.append(Match(label(scan), "failed", reason=face))
            elif score >= self.threshold_:
                matches.append(Match(label(scan), "match", name, name, score))
            else:
                matches.append(Match(label(scan), "unknown", None, name, score))
        return matches, scores, faces

    def find_person(self, person: str) -> str:
        """The enrolled spelling of a name, which may differ in letter case."""
        if (name := closest_name(person, self.people_)) is None:
            raise ValueError(f"{person!r} is not enrolled")
        return name

    def save(self, path: str | PathLike[str]) -> None:
        """Write the database atomically, readable by its owner alone. `hybridcc.load` opens it."""
        self._check_current()
        contents = database.pack(self.parameters(), self.gallery_, self.background_, self._trained)
        write_archive(path, contents, mode=0o600)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        recognizer = cls(**{name: contents.facts["parameters"][name] for name in _SAVED})
        recognizer.gallery_, recognizer.background_, recognizer._trained = database.unpack(contents)
        return recognizer

    def parameters(self) -> dict[str, Any]:
        """Those that shape the training, and are saved."""
        return {name: getattr(self, name) for name in _SAVED} | {"features": list(self.features)}

    def _check_current(self) -> None:
        if self._trained is not None and self.parameters() != self._trained_with:
            raise ValueError("parameters have changed since training; call retrain() first")

    def _question(self, trained: Trained, new: Gallery) -> None:
        """Warn of two people under one name, and of one person under two."""
        people = self.people_
        for name, depth in new.entries():
            (best,), (scores,) = trained.judge(depth[None])
            match = people[best] if scores[best] >= trained.threshold else None
            if match not in (name, None):
                log.warning("a new scan of %r matches %r, who is already enrolled", name, match)
            elif match is None and name in people:
                log.warning("%r is already enrolled, and a new scan does not match them", name)

    def _read(self, workers: Workers, scans: list[Any]) -> list[Face | str]:
        if len(set(map(tuple, workers.comm.allgather(list(map(label, scans)))))) > 1:
            raise ValueError("the ranks were given different scans")
        return Reader(self.units, self.intrinsics).faces(workers, scans)

    def _read_people(self, people: People) -> tuple[Gallery, dict[str, str]]:
        """The faces, and for each person what to say if they turn out to have none."""
        workers = Workers(self.comm, self.n_threads)
        with workers.comm.together():
            found = find_people(people)
            _check_count(len(found))
        names = [name for name, scans in found.items() for _ in scans]
        faces = self._read(workers, [scan for scans in found.values() for scan in scans])
        pairs = list(zip(names, faces, strict=True))
        reasons = dict.fromkeys(found, "no file is a scan")
        reasons |= {name: face for name, face in pairs if isinstance(face, str)}
        return Gallery.of((n, face.depth) for n, face in pairs if isinstance(face, Face)), reasons

    def _retrain(self, gallery: Gallery, background: Gallery) -> Self:
        self.check_parameters()
        _check_count(len(gallery.people))
        trained = None
        if gallery.people:
            network = CascadeClassifier(
                max_units=256,
                patience=1,
                comm=self.comm,
                n_threads=self.n_threads,
                random_state=self.random_state,
            )
            trained = train(
                Workers(self.comm, self.n_threads),
                gallery,
                background,
                list(dict.fromkeys(self.features)),
                self.reduction,
                self.far,
                network if self.model == "cascade" else None,
                self.random_state,
            )
        self.gallery_, self.background_, self._trained = gallery, background, trained
        self._trained_with = self.parameters()
        return self


def closest_name(person: str, people: Sequence[str]) -> str | None:
    name = person_name(person)
    if name in people:
        return name
    alike = [other for other in people if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _source(people: People) -> str:
    return f"{people}: " if isinstance(people, str | PathLike) else ""


def _check_count(people: int) -> None:
    if people > MOST_PEOPLE:
        raise ValueError(f"there are {people:,} people, and the limit is {MOST_PEOPLE:,}")
