"""Reads people's files into galleries."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

from hybridcc.faces.gallery import Gallery
from hybridcc.faces.photos.pretrained import PhotoEmbedder
from hybridcc.faces.reader import Reader
from hybridcc.faces.sources import Finder, People
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

MOST_PEOPLE = 10_000


@dataclass(frozen=True)
class Enrolment:
    """Without a `modality`, most people's files decide it. All methods are collective calls."""

    workers: Workers
    modality: str | None
    units: str | float | None
    intrinsics: Sequence[float] | None
    embedder: PhotoEmbedder | None = None

    def gallery(self, people: People, skip_unusable: bool) -> Gallery:
        gallery, reasons = self.read(people)
        lost = sorted(set(reasons) - set(gallery.people))
        if lost and not (skip_unusable and gallery.people):
            listed = "; ".join(f"{name} ({reasons[name]})" for name in lost[:5])
            more = f"; and {len(lost) - 5} more people" * (len(lost) > 5)
            if gallery.people:
                more += "; to enrol the others, pass --skip-unusable (skip_unusable=True in Python)"
            raise ValueError(f"{where(people)}no usable file of {listed}{more}")
        if self.workers.comm.rank == 0:
            for name in lost:
                log.warning("left out %r, who has no usable file (%s)", name, reasons[name])
        return gallery

    def background(self, people: People) -> Gallery:
        background = self.read(people)[0]
        if not background.repeats():
            raise ValueError(f"{where(people)}a background needs two or more faces of a person")
        return background

    def read(self, people: People) -> tuple[Gallery, dict[str, str]]:
        """The faces, and for each person what to say if they turn out to have none."""
        with self.workers.comm.together():
            found = Finder(self.modality, self.intrinsics is not None).people(people)
            check_count(len(found))
        scanned = {n for n, own in found.items() if any(s.scan is not None for s in own)}
        modality = self.modality or ("scans" if 2 * len(scanned) >= len(found) else "photos")
        entries = [
            (name, source)
            for name, own in found.items()
            for source in own
            # Other pictures beside a person's scans are the meshes' textures.
            if modality == "photos" or source.scan is not None or name not in scanned
        ]
        reader = Reader(modality, self.units, self.intrinsics, embedder=self.embedder)
        results = reader.read_all(self.workers, [source for _, source in entries])
        pairs = [(name, result) for (name, _), result in zip(entries, results, strict=True)]
        reasons = dict.fromkeys(found, "no file is a scan or a photo")
        reasons |= {name: result for name, result in pairs if isinstance(result, str)}
        return Gallery.of((n, r[0].template) for n, r in pairs if not isinstance(r, str)), reasons


def where(people: People) -> str:
    """The start of a message about them."""
    return f"{people}: " if isinstance(people, str | PathLike) else ""


def check_count(people: int) -> None:
    if people > MOST_PEOPLE:
        raise ValueError(f"there are {people:,} people, and the limit is {MOST_PEOPLE:,}")
