"""Finds scans and photos in folders, and tells the one from the other."""

import glob
import logging
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import IOBase
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.photos import reading
from hybridcc.faces.photos.portrait import Portrait
from hybridcc.faces.scans.formats import has_depth_suffix, has_scan_suffix

log = logging.getLogger(__name__)

Sources = str | os.PathLike[str] | Array | Image.Image | Iterable[Any]
People = str | os.PathLike[str] | Mapping[str, Sources]


@dataclass(frozen=True, eq=False)
class Source:
    """A scan, a photo, or a scan with the photo beside it. Each is a file or in memory."""

    scan: Path | Array | None = None
    photo: Path | Array | Image.Image | None = None

    def label(self, modality: str) -> str:
        first, second = (self.photo, self.scan) if modality == "photos" else (self.scan, self.photo)
        main = second if first is None else first
        if isinstance(main, Path):
            return str(main)
        return "<photo>" if main is self.photo else f"<{len(np.asarray(main))} points>"


def person_name(name: object) -> str:
    """One spelling of accents: macOS decomposes them in file names, and keyboards do not."""
    return unicodedata.normalize("NFC", str(name))


def _visible(folder: Path) -> list[Path]:
    notes = (".", "__macosx", "thumbs.db")
    return sorted(path for path in folder.iterdir() if not path.name.lower().startswith(notes))


@dataclass(frozen=True)
class Finder:
    """With `has_camera`, every picture of 16 bits or more is a depth image."""

    modality: str | None = None  # The database's, if it has one yet.
    has_camera: bool = False

    def kind(self, path: Path) -> str | None:
        """Whether a file is meant as a "scan" or a "photo". Notes and materials are neither."""
        if has_scan_suffix(path):
            return "scan"
        if path.suffix.lower() in (".txt", ".csv", ".md") or path.stem.lower() == "readme":
            return None
        named = path.suffix.lower() in reading.SUFFIXES
        with suppress(NoFaceError, OSError):
            if not named and not (path.is_file() and reading.starts_like_a_picture(path)):
                return None
            with reading.opened(path) as image:
                deep = reading.is_deep(image)
                depth = deep and (self.has_camera or reading.looks_like_depth(image))
                return "scan" if depth else "photo"
        # Reading it will say what is wrong.
        return "scan" if self.has_camera and has_depth_suffix(path) else "photo"

    def _in_folder(self, files: list[Path]) -> Iterator[Source]:
        kinds = {file: self.kind(file) for file in files}
        scans = [file for file, kind in kinds.items() if kind == "scan"]
        photos = [file for file, kind in kinds.items() if kind == "photo"]
        by_stem = {_stem(photo): photo for photo in reversed(photos)}
        pairs = {scan: by_stem.get(_stem(scan)) for scan in scans}
        yield from (Source(scan, photo) for scan, photo in pairs.items())
        if not scans or self.modality != "scans":  # Otherwise they are a mesh's textures.
            paired = set(pairs.values())
            yield from (self._lone_picture(photo) for photo in photos if photo not in paired)

    def _lone_picture(self, path: Path) -> Source:
        """Where depth images are expected, their reader says why this picture is not one."""
        expected = self.has_camera and self.modality == "scans"
        return Source(path) if expected and has_depth_suffix(path) else Source(None, path)

    def _walk(self, folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Source]:
        entries = _visible(folder)
        yield from self._in_folder([path for path in entries if not path.is_dir()])
        for path in entries:
            if path.is_dir() and path.resolve() not in above:  # A link may lead back up.
                yield from self._walk(path, above | {folder.resolve()})

    def _of_file(self, path: Path) -> Source:
        if (self.kind(path) or ("photo" if self.modality == "photos" else "scan")) == "photo":
            return self._lone_picture(path)
        beside = sorted(path.parent.glob(glob.escape(_stem(path)) + ".*"))
        photos = (p for p in beside if _stem(p) == _stem(path) and self.kind(p) == "photo")
        return Source(path, next(photos, None))

    def sources(self, given: Sources) -> list[Source]:
        """Flatten files, folders and arrays into a list. A path that does not exist is an error."""
        given = getattr(given, "vertices", given)
        if isinstance(given, Source):
            return [given]
        if isinstance(given, Portrait):
            given = given.pixels
        if isinstance(given, Image.Image):
            return (
                self._of_array(np.asarray(given))
                if reading.is_deep(given)
                else [Source(None, given)]
            )
        if isinstance(given, bytes | IOBase):
            raise TypeError("expected a path, an array or a Pillow image; use Image.open on this")
        if isinstance(given, np.ndarray) and given.dtype.kind in "iuf":
            return self._of_array(given)
        if not isinstance(given, str | os.PathLike):
            items = list(given)
            if (
                items
                and isinstance(items[0], list | tuple)
                and isinstance(items[0][0], int | float)
            ):
                return self._of_array(np.array(items))
            return [source for item in items for source in self.sources(item)]
        path = Path(given)
        path.stat()
        return list(self._walk(path)) if path.is_dir() else [self._of_file(path)]

    def _of_array(self, array: Array) -> list[Source]:
        grey = array.shape[-1] > 10
        if not (
            grey or (array.ndim > 2 and (array.dtype == np.uint8 or self.modality == "photos"))
        ):
            return [Source(array.reshape(-1, array.shape[-1]))]
        stacked = array.ndim > (2 if grey else 3)
        return [
            Source(one)
            if one.ndim == 2 and one.itemsize > 1 and reading.looks_like_depth(one)
            else Source(None, one)
            for one in (array if stacked else [array])
        ]

    def people(self, people: People) -> dict[str, list[Source]]:
        """Each person's sources, from a mapping or from FOLDER/<person>/<file>."""
        if not isinstance(people, Mapping):
            entries = _visible(folder := Path(people))
            loose = [path for path in entries if path.is_file() and self.kind(path)]
            people = {path.name: path for path in entries if path.is_dir()}
            if not people:
                raise ValueError(
                    f"{folder}: expected one folder a person, as in {folder}/ada/1.jpg"
                )
            for path in loose:
                log.warning("%s: left out, since it is not in a person's folder", path)
        found: dict[str, list[Source]] = {}
        for name, given in people.items():
            found.setdefault(person_name(name), []).extend(self.sources(given))
        if "" in found or not found:
            raise ValueError("there must be at least one person, and each needs a name")
        return dict(sorted(found.items()))


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
