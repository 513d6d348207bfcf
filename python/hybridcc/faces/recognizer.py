"""Enrols people, and names or turns away new faces."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from hybridcc.arrays import Doubles
from hybridcc.faces.database import Database
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.enrolment import Enrolment, check_count
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.classifier import MODELS, new_network
from hybridcc.faces.matching.embedded import embedded, with_all_vectors
from hybridcc.faces.matching.matcher import Trained, train
from hybridcc.faces.packing import Stored, pack, unpack
from hybridcc.faces.photos import features as photo_features
from hybridcc.faces.reader import Detection, Reader
from hybridcc.faces.scans import features as scan_features
from hybridcc.faces.sources import Finder, People, Sources, person_name
from hybridcc.io.archive import Contents, assembling
from hybridcc.parallel import Workers, communicator

log = logging.getLogger(__name__)

_SAVED = ("model", "features", "reduction", "far", "random_state")


@dataclass(frozen=True)
class Match:
    """What was decided about one face. It is true only if the status is "match"."""

    file: str
    status: Literal["match", "unknown", "failed"]
    identity: str | None = None  # Only for a match.
    best_match: str | None = None  # The nearest person, match or not.
    score: float | None = None  # Higher is better.
    reason: str | None = None  # Why it failed.
    box: tuple[int, ...] | None = None  # In a photo: the left, top, right and bottom of the head.
    quality: float | None = None  # Of a scan, from 0 to 1.

    def __bool__(self) -> bool:
        return self.status == "match"


class Comparison(NamedTuple):
    matches: list[Match]
    scores: Doubles  # For each face and person; NaN where it failed.
    readings: list[Detection | None]


@dataclass
class FaceRecognizer:
    """Recognises faces in 3D scans or in photos, and turns strangers away.

    A source is a file, a folder, an array of points or pixels, or a Pillow image.
    With `comm`, every method but `save` is collective.

    Parameters
    ----------
    model : "cascade", "mlp", "ocon", "rbf", "hopfield", "cnn" or "nearest"
        What names a face: a network, or the nearest neighbour. For scans, the embedder is the
        cascade, and the nearest vector gives the name.
    features : names among "vertical", "horizontal", "circular", "range" and "normals" for scans,
        and "orientations", "gradients" and "eigenfaces" for photos; none means the best
        Those for scans take the place of the embedder.
    reduction : "pca" or "ica", for the range and normal maps
    far : the share of strangers that may be accepted
    units : "mm", "cm", "m", "in", or the millimetres in one unit; None finds them for each scan
    intrinsics : (fx, fy, cx, cy) in pixels, for depth images
    n_threads, comm, random_state : as for the estimators
    embedder : for scans, an `Embedder` or its file; None is the built-in one
    """

    model: str = "cascade"
    features: Sequence[str] = ()
    reduction: str = "pca"
    far: float = 0.01
    units: str | float | None = None
    intrinsics: Sequence[float] | None = None
    n_threads: int | None = None
    comm: Any = None
    random_state: int = 0
    embedder: Embedder | str | PathLike[str] | None = None

    __eq__ = object.__eq__

    def __post_init__(self) -> None:
        self.gallery_, self.background_ = Gallery(), Gallery()
        self._trained: Trained | None = None
        self._databases: dict[Path, Database] = {}  # Those that it has read or written.
        self.check_parameters()
        self._trained_with = self._settings()

    def check_parameters(self) -> None:
        Reader("scans", self.units, self.intrinsics)
        if self.model not in MODELS or self.reduction not in ("pca", "ica"):
            raise ValueError(f"model must be one of {', '.join(MODELS)}, and reduction pca or ica")
        if not set(self.features) <= set(known := scan_features.FAMILIES | photo_features.FAMILIES):
            raise ValueError(f"features must be a list of some of {', '.join(known)}")
        if self.embedder is not None and self._describes_by_features:
            raise ValueError("features for scans take the place of an embedder, so pass only one")
        self._own_embedder()
        if not 0 < self.far <= 0.5:
            raise ValueError(
                f"far is a share above 0 and at most 0.5, such as 0.01, not {self.far}"
            )

    @property
    def _describes_by_features(self) -> bool:
        return bool(scan_features.FAMILIES.keys() & set(self.features))

    def _own_embedder(self) -> Embedder | None:
        """A file is read once, and what it held takes its place."""
        if not isinstance(self.embedder, Embedder | None):
            self.embedder = Embedder.load(self.embedder)
        return self.embedder

    @property
    def embedder_(self) -> Embedder | None:
        """The one that made the enrolled scans' vectors."""
        return self._trained.embedder if self._trained else None

    @property
    def people_(self) -> list[str]:
        return list(self.gallery_.people)

    @property
    def modality_(self) -> str | None:
        """Whether it holds "scans" or "photos"; None while it is empty."""
        return self.gallery_.faces.modality if self.gallery_.people else None

    @property
    def threshold_(self) -> float:
        """The least score of a match."""
        return self._trained.plain.threshold if self._trained else np.inf

    @property
    def classifier_(self) -> Any:
        """The network that names faces, if there is one."""
        classifier = self._trained.plain.classifier if self._trained else None
        return classifier.network if classifier else None

    def enroll(
        self, gallery: People, background: People | None = None, *, skip_unusable: bool = False
    ) -> Self:
        """Add people, from FOLDER/<person>/<file> or from a mapping of names to sources.

        A file that fails is logged and left out. A person with no other is an error, and then
        nothing changes; with `skip_unusable` they too are logged and left out. `background` has
        several files each of people who are not enrolled.
        """
        extra = self.read_background(background) if background is not None else Gallery()
        return self.add(self.read_gallery(gallery, skip_unusable), extra)

    def read_gallery(self, people: People, skip_unusable: bool = False) -> Gallery:
        return self._enrolment().gallery(people, skip_unusable)

    def read_background(self, people: People) -> Gallery:
        return self._enrolment().background(people)

    def _enrolment(self) -> Enrolment:
        workers = Workers(self.comm, self.n_threads)
        return Enrolment(workers, self.modality_, self.units, self.intrinsics)

    def add(self, gallery: Gallery, background: Gallery) -> Self:
        """The second half of `enroll`: add faces that have been read."""
        chosen = self._own_embedder()
        if chosen and self.embedder_ and chosen.digest != self.embedder_.digest:
            raise ValueError(
                "".join(f"{database.path}: " for database in list(self._databases.values())[:1])
                + "this database was made with another embedder; leave out --embedder to add to "
                "it, or enrol everybody again (retrain() in Python)"
            )
        gallery, background = gallery.with_vectors(None), background.with_vectors(None)
        everyone, others = self.gallery_ + gallery, self.background_ + background
        if others.people and others.faces.modality != everyone.faces.modality:
            raise ValueError(
                f"the background must be of {everyone.faces.modality}, as the gallery is"
            )
        earlier = self._trained
        if earlier and gallery.people:
            self._question(earlier, gallery)
        self._retrain(everyone, others)
        if self._trained and not earlier:
            self._question(self._trained, self.gallery_, first=True)
        return self

    def forget(self, person: str) -> Self:
        """Remove a person. All is then exactly as if they had never been enrolled."""
        name, stored = person_name(person), self.people_ + self.background_.people
        if name not in stored:
            near = closest_name(name, stored)
            raise ValueError(f"{name!r} is not enrolled" + (f", but {near!r} is" if near else ""))
        return self._retrain(self.gallery_.without(name), self.background_.without(name))

    def retrain(self) -> Self:
        """Make changed parameters, such as `far`, `model` or `embedder`, take effect."""
        return self._retrain(self.gallery_, self.background_)

    def identify(self, sources: Sources, *, together: bool = False) -> list[Match]:
        """One result for each face, from left to right in a photo, and for each file with none.

        Scans that are `together` are frames of one person, and give one result.
        """
        if together and self._trained and not self.embedder_:
            raise ValueError("only scans that an embedder describes can be taken together")
        found = self.compare(sources, one_face=together)
        return [self._as_one(found)] if together and found.matches else found.matches

    def _as_one(self, frames: Comparison) -> Match:
        """It carries the file of the frame that is most like the best match."""
        assert self._trained is not None
        usable = {i: reading for i, reading in enumerate(frames.readings) if reading}
        if len(usable) < 2:
            return frames.matches[min(usable, default=0)]
        if len(names := sorted({match.identity or "" for match in frames.matches if match})) > 1:
            reason = f"the frames show different people, {names[0]!r} and {names[1]!r}"
            log.warning("%s", reason)
            return Match(frames.matches[0].file, "failed", reason=reason)
        scores = self._trained.match_together(Faces.of([r.look for r in usable.values()]))
        if any(reading.scale_guessed for reading in usable.values()):
            scores -= self._trained.guessed_scale_cost
        best = int(scores.argmax())
        match = frames.matches[frame := int(np.nanargmax(frames.scores[:, best]))]
        return self._decide(match.file, usable[frame], best, scores[best], match.quality)

    def verify(self, person: str, source: Sources) -> Match:
        """Whether one file shows this person. The score is for them, whoever the best match is."""
        name = self.find_person(person)
        matches, scores, _ = self.compare(source)
        if len(matches) != 1:
            raise ValueError(f"verify takes one scan or photo, and was given {len(matches)}")
        match = matches[0]
        if match.status == "failed" or match.best_match == name:
            return match
        score = float(scores[0, self.people_.index(name)])
        return replace(match, status="unknown", identity=None, score=score)

    def compare(self, sources: Sources, one_face: bool = True) -> Comparison:
        """Without `one_face`, a photo of several faces has a row for each."""
        if self._trained is None:
            raise ValueError("nobody is enrolled")
        self._check_current()
        workers = Workers(self.comm, self.n_threads)
        with workers.comm.together():
            found = self.finder().sources(sources)
        modality = self.gallery_.faces.modality
        reader = Reader(modality, self.units, self.intrinsics, bool(self._trained.fused), one_face)
        rows: list[tuple[str, Detection | str]] = []
        for source, result in zip(found, reader.read_all(workers, found), strict=True):
            rows += [
                (source.label(modality), r)
                for r in ([result] if isinstance(result, str) else result)
            ]

        scores = np.full((len(rows), len(self.gallery_.people)), np.nan)
        best, quality = np.zeros(len(rows), int), np.full(len(rows), np.nan)
        usable = {i: row.look for i, (_, row) in enumerate(rows) if isinstance(row, Detection)}
        for start in range(0, len(usable), 1000):
            some = list(usable)[start : start + 1000]
            faces = Faces.of([usable[i] for i in some])
            if self.embedder_:
                faces = replace(faces, vectors=(vectors := embedded(self.embedder_, faces)))
                quality[some] = np.linalg.norm(vectors, axis=1)
            best[some], scores[some] = self._trained.match(faces)
        for i, (_, row) in enumerate(rows):
            if isinstance(row, Detection) and row.portrait and not row.face:
                best[i], scores[i] = self._trained.reconsider(row.portrait, best[i], scores[i])
            if isinstance(row, Detection) and row.scale_guessed:
                scores[i] -= self._trained.guessed_scale_cost
        matches = [
            self._decide(file, reading, best[i], scores[i, best[i]], quality[i])
            for i, (file, reading) in enumerate(rows)
        ]
        return Comparison(
            matches, scores, [r if isinstance(r, Detection) else None for _, r in rows]
        )

    def _decide(
        self, file: str, reading: Detection | str, best: int, score: float, quality: Any
    ) -> Match:
        if isinstance(reading, str):
            return Match(file, "failed", reason=reading)
        name, box = self.gallery_.people[best], reading.portrait.box if reading.portrait else None
        known = None if np.isnan(quality) else float(quality)
        match = Match(file, "unknown", None, name, float(score), box=box, quality=known)
        return replace(match, status="match", identity=name) if score >= self.threshold_ else match

    def finder(self) -> Finder:
        return Finder(self.modality_, self.intrinsics is not None)

    def find_person(self, person: str) -> str:
        """The enrolled spelling of a name, which may differ in letter case."""
        if (name := closest_name(person, self.people_)) is None:
            raise ValueError(f"{person!r} is not enrolled")
        return name

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the database atomically, readable by its owner alone. `hybridcc.load` opens it.

        Without `force`, it is a ValueError if the file is read-only, is not a face database, or
        has been changed by another program since this recogniser read or wrote it.
        """
        self._check_current()
        parts = self._own_embedder(), self.gallery_, self.background_, self._trained
        database = self._databases.setdefault(Path(path).resolve(), Database(Path(path)))
        database.path = Path(path)
        database.write(pack(Stored(self.parameters(), *parts)), force)

    @classmethod
    @contextmanager
    def editing(cls, path: str | PathLike[str], comm: Any = None) -> Iterator[Self]:
        """Lock a database, yield it, and save it unless the block raises. Other writers wait.

        A database that does not exist yet starts empty. With `comm`, this is collective.
        """
        ranks = communicator(comm)
        with Database(Path(path)).transaction(ranks) as database:
            with ranks.together():
                contents = database.read()
                with assembling(path):
                    recognizer = cls.from_contents(contents, database) if contents else cls()
            recognizer.comm = comm
            yield recognizer
            with ranks.together():
                if ranks.rank == 0:
                    recognizer.save(path)

    @classmethod
    def from_contents(cls, contents: Contents, database: Database) -> Self:
        """Scans that another release embedded, or none did, are embedded anew."""
        stored = unpack(contents)
        parameters = {name: stored.parameters[name] for name in _SAVED}
        recognizer = cls(**parameters, embedder=stored.embedder)
        recognizer.gallery_, recognizer.background_, recognizer._trained = stored[2:]
        recognizer._databases = {database.path.resolve(): database}
        return recognizer if stored.trained else recognizer.retrain()

    def parameters(self) -> dict[str, Any]:
        """Those that shape the training, and are saved."""
        return {name: getattr(self, name) for name in _SAVED} | {"features": list(self.features)}

    def _settings(self) -> dict[str, Any]:
        own = self._own_embedder()
        return self.parameters() | {"embedder": own and own.digest}

    def _check_current(self) -> None:
        if self._trained is not None and self._settings() != self._trained_with:
            raise ValueError("parameters have changed since training; call retrain() first")

    def _question(self, trained: Trained, new: Gallery, first: bool = False) -> None:
        """Warn of two people under one name, and of one person under two."""
        if self.comm is not None and self.comm.rank > 0:
            return
        people, noun = self.people_, new.faces.modality[:-1]
        for name, best, scores in zip(new.names.tolist(), *trained.match(new.faces), strict=True):
            match = people[best] if scores[best] >= self.threshold_ else None
            if first:
                if people[best] != name:
                    log.warning("a %s of %r looks more like %r", noun, name, people[best])
            elif match not in (name, None):
                log.warning("a new %s of %r matches %r, who is already enrolled", noun, name, match)
            elif match is None and name in people:
                log.warning("%r is already enrolled, and a new %s does not match them", name, noun)

    def _retrain(self, gallery: Gallery, background: Gallery) -> Self:
        self.check_parameters()
        check_count(len(gallery.people))
        workers = Workers(self.comm, self.n_threads)
        embedder = self._embedder_for(gallery)
        if not (embedder and self.embedder_ and embedder.digest == self.embedder_.digest):
            gallery, background = gallery.with_vectors(None), background.with_vectors(None)
        if embedder:
            gallery, background = (
                with_all_vectors(workers, embedder, part) for part in (gallery, background)
            )
        trained, shown = None, gallery.faces.have_photos
        if shown.any() and not shown.all() and (self.comm is None or self.comm.rank == 0):
            name = str(gallery.names[shown.argmin()])
            log.warning("photos are used once every scan has one, and one of %r has none", name)
        if gallery.people:
            network = new_network(
                self.model, comm=self.comm, n_threads=self.n_threads, random_state=self.random_state
            )
            trained = train(
                workers,
                gallery,
                background,
                embedder,
                list(dict.fromkeys(self.features)),
                self.reduction,
                self.far,
                network,
                self.random_state,
            )
        self.gallery_, self.background_, self._trained = gallery, background, trained
        self._trained_with = self._settings()
        return self

    def _embedder_for(self, gallery: Gallery) -> Embedder | None:
        if gallery.faces.modality == "photos" and self.embedder is not None:
            raise ValueError("this embedder is for 3D scans, and the gallery is of photos")
        if not gallery.faces.maps.size or self._describes_by_features:
            return None
        return self._own_embedder() or Embedder.built_in()


def closest_name(person: str, people: Sequence[str]) -> str | None:
    name = person_name(person)
    if name in people:
        return name
    alike = [other for other in people if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
