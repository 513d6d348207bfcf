"""Turns many scans or photos into faces, on all ranks and threads."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.gallery import Template
from hybridcc.faces.photos.aligner import aligner as photo_aligner
from hybridcc.faces.photos.detect import cascade
from hybridcc.faces.photos.finding import Choice, portraits
from hybridcc.faces.photos.portrait import Portrait
from hybridcc.faces.photos.pretrained import PhotoEmbedder
from hybridcc.faces.scans.aligner import aligner
from hybridcc.faces.scans.face import Face
from hybridcc.faces.scans.finder import finder
from hybridcc.faces.scans.formats import read_points
from hybridcc.faces.scans.formats.depth import NEEDS_INTRINSICS
from hybridcc.faces.scans.locate import UNITS, locate, mm_per_unit_of
from hybridcc.faces.sources import Source
from hybridcc.parallel import Workers, one_blas_thread

log = logging.getLogger(__name__)

_BATCH_A_THREAD = 200
_TYPICAL_SIZES = 0.85, 1.18


@dataclass(frozen=True)
class Detection:
    """One face: as a scan shows it, as a photo does, or both."""

    face: Face | None = None
    portrait: Portrait | None = None
    remark: str | None = None  # A warning about the photo.
    scale_guessed: bool = False  # Whether the scan was resized to a typical face.

    @property
    def template(self) -> Template:
        template = Template(self.face.depth, filled=~self.face.seen) if self.face else Template()
        portrait = self.portrait
        return (
            template._replace(photo=portrait.marked, crop=portrait.crop) if portrait else template
        )


@dataclass(frozen=True)
class Reader:
    modality: str = "scans"
    units: str | float | None = None
    intrinsics: Sequence[float] | None = None
    with_photos: bool = True  # Whether a photo beside a scan is of any use.
    choice: Choice = "dominant"
    crops: bool = True  # Whether they are needed.
    embedder: PhotoEmbedder | None = None

    def __post_init__(self) -> None:
        if self.units is not None:
            mm_per_unit_of(self.units)
        if self.intrinsics is not None:
            camera = np.asarray(self.intrinsics, float)
            if camera.shape != (4,) or not np.isfinite(camera).all() or (camera[:2] <= 0).any():
                raise ValueError("intrinsics must be four numbers fx,fy,cx,cy, with fx, fy above 0")

    def points(self, scan: Path | Array) -> Array:
        return read_points(scan, self.intrinsics) if isinstance(scan, Path) else scan

    def read(self, source: Source) -> list[Detection]:
        """Raises NoFaceError with the reason if there is none."""
        if self.modality == "photos":
            if source.photo is None:
                raise NoFaceError(
                    "it is a scan or looks like a depth image, and the database is of photos; "
                    "if it is a photo, save it with 8 bits"
                )
            return self._photo(source.photo, self.choice)
        if source.scan is None:
            raise NoFaceError(
                "it is a photo, and the database is of scans; a colour rendering of depth counts "
                "as a photo, since it holds no distances"
            )
        face = locate(self.points(source.scan), self.units)
        alone = Detection(
            face, scale_guessed=self.units is None and face.mm_per_unit not in UNITS.values()
        )
        if source.photo is None or not self.with_photos:
            return [alone]
        try:
            (found,) = self._photo(source.photo, "dominant")
            return [replace(alone, portrait=found.portrait, remark=found.remark)]
        except NoFaceError as error:
            return [replace(alone, remark=f"{source.photo}: {error}, so only the scan is used")]

    def _photo(self, photo: Path | Array | Image.Image, choice: Choice) -> list[Detection]:
        faces, left_out = portraits(photo, choice, self.crops, self.embedder)
        label, which = (
            Source(None, photo).label("photos"),
            "largest" if choice == "dominant" else "main one",
        )
        remark = f"{label}: it shows {left_out + 1} faces, of which the {which} is used"
        return [Detection(None, face, remark if left_out else None) for face in faces]

    def _read_or_reason(self, source: Source) -> list[Detection] | str:
        try:
            return self.read(source)
        except NoFaceError as error:
            return str(error)

    def read_all(self, workers: Workers, sources: Sequence[Source]) -> list[list[Detection] | str]:
        """Each source's faces, or why it has none, which is logged. A collective call."""
        comm, labels = workers.comm, [source.label(self.modality) for source in sources]
        if any(theirs != labels for theirs in comm.allgather(labels)):
            raise ValueError("the ranks were given different files")
        results: list[list[Detection] | str] = []
        size = _BATCH_A_THREAD * comm.size * comm.broadcast(workers.threads)
        with ThreadPoolExecutor(workers.threads) as pool, one_blas_thread():
            # Built once here, not by every thread at once.
            _ = (cascade(), photo_aligner()) if self.modality == "photos" else (finder(), aligner())
            each = pool.map if len(sources) > 1 else map  # A new thread starts with cold memory.
            for start in range(0, len(sources), size):
                batch = sources[start : start + size]
                with comm.together():
                    mine = list(each(self._read_or_reason, batch[comm.rank :: comm.size]))
                parts = comm.allgather(mine)
                results += [parts[i % comm.size][i // comm.size] for i in range(len(batch))]
                if len(sources) > size:
                    log.info("read %d of %d %s", len(results), len(sources), self.modality)
        if results and all(result == NEEDS_INTRINSICS for result in results):
            raise ValueError(f"{labels[0]}: {NEEDS_INTRINSICS}")
        if comm.rank == 0:
            self._report(labels, results)
        return results

    def _report(self, labels: Sequence[str], results: Sequence[list[Detection] | str]) -> None:
        for label, result in zip(labels, results, strict=True):
            if isinstance(result, str):
                log.warning("%s: %s", label, result)
                continue
            if result[0].scale_guessed:
                log.warning("%s: resized to a typical face, as its units are unknown", label)
            if (face := result[0].face) and not _TYPICAL_SIZES[0] < face.size < _TYPICAL_SIZES[1]:
                how = "small" if face.size < 1 else "large"
                log.warning(
                    "%s: the face is unusually %s, and scores low; check its units", label, how
                )
            if result[0].remark:
                log.warning("%s", result[0].remark)
        if (failed := sum(isinstance(result, str) for result in results)) and len(labels) > 1:
            log.warning("%d of %d %s failed", failed, len(labels), self.modality)
