"""Enrols people, and names or turns away new faces."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from hybridcc.faces.database import Database
from hybridcc.faces.decisions import Comparison, Decisions, Match
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.enrolment import Enrolment, check_count
from hybridcc.faces.gallery import Gallery
from hybridcc.faces.matching.classifier import MODELS, new_network
from hybridcc.faces.matching.embedded import with_all_vectors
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
        first, speaks = self._trained is None, self.comm is None or self.comm.rank == 0
        if speaks and gallery.people and not first:
            self._decisions().question(gallery)
        self._retrain(everyone, others)
        if speaks and gallery.people and first:
            self._decisions().question(self.gallery_, first)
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
        return [self._decisions().as_one(found)] if together and found.matches else found.matches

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
        decisions = self._decisions()
        self._check_current()
        workers = Workers(self.comm, self.n_threads)
        with workers.comm.together():
            found = self.finder().sources(sources)
        modality = self.gallery_.faces.modality
        reader = Reader(
            modality, self.units, self.intrinsics, bool(decisions.trained.fused), one_face
        )
        rows: list[tuple[str, Detection | str]] = []
        for source, result in zip(found, reader.read_all(workers, found), strict=True):
            rows += [
                (source.label(modality), r)
                for r in ([result] if isinstance(result, str) else result)
            ]
        return decisions.of_each(rows)

    def _decisions(self) -> Decisions:
        if self._trained is None:
            raise ValueError("nobody is enrolled")
        return Decisions(self._trained, self.gallery_.people)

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
