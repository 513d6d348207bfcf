"""Enrols people, and names or turns away new faces."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from hybridcc.faces.database import Database
from hybridcc.faces.decisions import Comparison, Decisions, Match
from hybridcc.faces.embedders import Embedders, Given, continued
from hybridcc.faces.embedding.embedder import Embedder
from hybridcc.faces.enrolment import Enrolment, check_count
from hybridcc.faces.gallery import Faces, Gallery
from hybridcc.faces.matching.classifier import MODELS
from hybridcc.faces.matching.embedded import with_all_vectors
from hybridcc.faces.matching.matcher import Trained
from hybridcc.faces.matching.pretrained import with_photo_vectors
from hybridcc.faces.matching.training import MatcherConfig, train
from hybridcc.faces.packing import Stored, pack, unpack
from hybridcc.faces.photos.descriptors import DESCRIPTORS as PHOTO_FEATURES
from hybridcc.faces.photos.finding import Choice
from hybridcc.faces.photos.pretrained import ANOTHER, Pretrained, absent, agrees
from hybridcc.faces.reader import Detection, Reader
from hybridcc.faces.scans.descriptors import DESCRIPTORS as SCAN_FEATURES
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
        What names a face: a network, or the nearest neighbour. An embedder takes the place of the
        cascade, and the nearest vector gives the name.
    features : names among "vertical", "horizontal", "circular", "range" and "normals" for scans,
        and "orientations", "gradients" and "eigenfaces" for photos; none means the best
        Those for scans take the place of the embedder.
    reduction : "pca" or "ica", for the range and normal maps
    far : the share of strangers that may be accepted
    units : "mm", "cm", "m", "in", or the millimetres in one unit; None finds them for each scan
    intrinsics : (fx, fy, cx, cy) in pixels, for depth images
    n_threads, comm, random_state : as for the estimators
    embedder : for scans, an `Embedder` or its file. For photos, a `PhotoEmbedder`, which is any
        callable, or the folder of dlib's model files. None means the built-in ones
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
    embedder: Given = None

    __eq__ = object.__eq__

    def __post_init__(self) -> None:
        self.gallery_, self.background_ = Gallery(), Gallery()
        self._trained: Trained | None = None
        self._pretrained: Pretrained | None = None  # What made the photos' vectors.
        self._databases: dict[Path, Database] = {}  # Those that it has read or written.
        self.check_parameters()
        self._trained_with = self._settings()

    def check_parameters(self) -> None:
        Reader("scans", self.units, self.intrinsics)
        if self.model not in MODELS or self.reduction not in ("pca", "ica"):
            raise ValueError(f"model must be one of {', '.join(MODELS)}, and reduction pca or ica")
        if not set(self.features) <= set(known := [*SCAN_FEATURES, *PHOTO_FEATURES]):
            raise ValueError(f"features must be a list of some of {', '.join(known)}")
        if self._embedders().scans and self._describes_by_features:
            raise ValueError("features for scans take the place of an embedder, so pass only one")
        if self._embedders().photos and PHOTO_FEATURES.keys() & set(self.features):
            raise ValueError("features for photos take the place of an embedder, so pass only one")
        if not 0 < self.far <= 0.5:
            raise ValueError(
                f"far is a share above 0 and at most 0.5, such as 0.01, not {self.far}"
            )

    @property
    def _describes_by_features(self) -> bool:
        return bool(SCAN_FEATURES.keys() & set(self.features))

    def _embedders(self) -> Embedders:
        """A path is read once, and what it held takes its place."""
        given = Embedders.of(self.embedder)
        self.embedder = given.photos if given.scans is None else given.scans
        return given

    def _check_photo_embedder(self, advice: str) -> None:
        """It must give the enrolled photos the vectors that they have, and is then adopted."""
        given = self._embedders().photos
        same = continued(self._pretrained, given, self.gallery_.faces)
        if not same and (given is not None or self._pretrained):
            self._refuse_embedder(advice)
        self._pretrained = same

    def _refuse_embedder(self, advice: str) -> NoReturn:
        where = "".join(f"{database.path}: " for database in list(self._databases.values())[:1])
        raise ValueError(
            f"{where}{ANOTHER}; {advice}, or enrol everybody again (retrain() in Python)"
        )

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
        return classifier.estimator if classifier else None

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
        return Enrolment(
            workers, self.modality_, self.units, self.intrinsics, self._embedders().photos
        )

    def add(self, gallery: Gallery, background: Gallery) -> Self:
        """The second half of `enroll`: add faces that have been read."""
        chosen, advice = self._embedders().scans, "leave out --embedder to add to it"
        if chosen and self.embedder_ and chosen.digest != self.embedder_.digest:
            self._refuse_embedder(advice)
        if self._pretrained and self._trained:
            self._check_photo_embedder(advice)
        gallery, background = (
            part.with_vectors(None).without_photo_vectors() for part in (gallery, background)
        )
        if self._trained:
            gallery = Gallery(gallery.names, self._describe(gallery.faces))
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
        if self._pretrained:
            self._check_photo_embedder("use that one")
        return self._retrain(self.gallery_.without(name), self.background_.without(name))

    def retrain(self) -> Self:
        """Make changed parameters, such as `far`, `model` or `embedder`, take effect."""
        known, sample = self._pretrained, self.gallery_.faces.first_embedded_photo()
        # The same object may have new weights by now.
        if (
            known
            and sample
            and self.embedder is known.embedder is not absent
            and not agrees(known.embedder, *sample)
        ):
            self._pretrained = replace(known, embedder=absent)
        return self._retrain(self.gallery_, self.background_)

    def identify(self, sources: Sources, *, together: bool = False) -> list[Match]:
        """One result for each face, from left to right in a photo, and for each file with none.

        Scans that are `together` are frames of one person, and give one result.
        """
        if together and self._trained and not self.embedder_:
            raise ValueError("only scans that an embedder describes can be taken together")
        found = self.compare(sources, "dominant" if together else "all")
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

    def compare(self, sources: Sources, choice: Choice = "dominant") -> Comparison:
        """`choice` says which of a photo's faces get a row."""
        decisions = self._decisions()
        self._check_current()
        workers = Workers(self.comm, self.n_threads)
        with workers.comm.together():
            found = self.finder().sources(sources)
        modality = self.gallery_.faces.modality
        embedder, fused = self._embedders().photos, bool(decisions.trained.fused)
        reader = Reader(
            modality, self.units, self.intrinsics, fused, choice, embedder is not None, embedder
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
        return Decisions(self._trained, self.gallery_.people, self._describe)

    def _describe(self, faces: Faces) -> Faces:
        """With the vectors of the embedder that made the enrolled photos'. A collective call."""
        if self._pretrained is None:
            return faces
        return with_photo_vectors(communicator(self.comm), self._pretrained, faces)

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
        parts = (
            self._embedders().scans,
            self._pretrained,
            self.gallery_,
            self.background_,
            self._trained,
        )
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
        """Faces that another release aligned or embedded are described anew."""
        stored = unpack(contents)
        parameters = {name: stored.parameters[name] for name in _SAVED}
        recognizer = cls(
            **parameters,
            embedder=stored.pretrained.embedder if stored.pretrained else stored.embedder,
        )
        recognizer._pretrained, recognizer.gallery_, recognizer.background_, recognizer._trained = (
            stored[2:]
        )
        recognizer._databases = {database.path.resolve(): database}
        return (
            recognizer if stored.trained else recognizer._retrain(stored.gallery, stored.background)
        )

    def parameters(self) -> dict[str, Any]:
        """Those that shape the training, and are saved."""
        return {name: getattr(self, name) for name in _SAVED} | {"features": list(self.features)}

    def _settings(self) -> dict[str, Any]:
        own = self._embedders().scans
        return self.parameters() | {"embedder": own and own.digest}

    def _check_current(self) -> None:
        if self._trained is not None and self._settings() != self._trained_with:
            raise ValueError("parameters have changed since training; call retrain() first")
        if self._trained is not None:
            self._check_photo_embedder("use that one" if self._pretrained else "leave it out")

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
        pretrained, gallery = self._with_photo_vectors(workers, gallery)
        trained, shown = None, gallery.faces.have_photos
        if shown.any() and not shown.all() and (self.comm is None or self.comm.rank == 0):
            name = str(gallery.names[shown.argmin()])
            log.warning("photos are used once every scan has one, and one of %r has none", name)
        if gallery.people:
            placement = {"comm": self.comm, "n_threads": self.n_threads}
            features = list(dict.fromkeys(self.features))
            config = MatcherConfig(
                embedder,
                pretrained,
                features,
                self.reduction,
                self.far,
                self.model,
                self.random_state,
            )
            trained = train(workers, gallery, background, config, placement)
        self.gallery_, self.background_, self._trained = gallery, background, trained
        self._pretrained = pretrained
        self._trained_with = self._settings()
        return self

    def _with_photo_vectors(
        self, workers: Workers, gallery: Gallery
    ) -> tuple[Pretrained | None, Gallery]:
        given = self._embedders().photos
        pretrained = continued(self._pretrained, given, self.gallery_.faces)
        if not pretrained:
            gallery = gallery.without_photo_vectors()
            if given is None:
                return None, gallery
            if gallery.people and not gallery.faces.photos.size:
                raise ValueError("this embedder is for photos, and the gallery has only 3D scans")
            with workers.comm.together():
                pretrained = Pretrained.calibrated(given)
        faces = with_photo_vectors(workers.comm, pretrained, gallery.faces)
        return pretrained, Gallery(gallery.names, faces)

    def _embedder_for(self, gallery: Gallery) -> Embedder | None:
        if gallery.faces.modality == "photos" and self._embedders().scans:
            raise ValueError("this embedder is for 3D scans, and the gallery is of photos")
        if not gallery.faces.maps.size or self._describes_by_features:
            return None
        return self._embedders().scans or Embedder.built_in()


def closest_name(person: str, people: Sequence[str]) -> str | None:
    name = person_name(person)
    if name in people:
        return name
    alike = [other for other in people if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
