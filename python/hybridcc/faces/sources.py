"""Finds scans in folders, and turns many of them into faces on all ranks and threads."""

import logging
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.anatomy import TEMPLATES
from hybridcc.faces.scans.face import Face
from hybridcc.faces.scans.formats import is_scan, read_points
from hybridcc.faces.scans.formats.depth import NEEDS_INTRINSICS
from hybridcc.faces.scans.locate import UNITS, locate
from hybridcc.faces.scans.template import finder
from hybridcc.parallel import Workers, one_blas_thread

log = logging.getLogger(__name__)

Scan = Path | Array  # A file, or points of shape (n, 3).
Scans = str | os.PathLike[str] | Array | Iterable[Any]
People = str | os.PathLike[str] | Mapping[str, Scans]

_BATCH_A_THREAD = 200


def person_name(name: object) -> str:
    """One spelling of accents: macOS decomposes them in file names, and keyboards do not."""
    return unicodedata.normalize("NFC", str(name))


def label(scan: Scan) -> str:
    return str(scan) if isinstance(scan, Path) else f"<{len(scan)} points>"


def _visible(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    for path in _visible(folder):
        if not path.is_dir():
            if is_scan(path):
                yield path
        elif path.resolve() not in above:  # A link may lead back up.
            yield from _walk(path, above | {folder.resolve()})


def find_scans(scans: Scans) -> list[Scan]:
    """Flatten files, folders and arrays into a list. A path that does not exist is an error."""
    scans = getattr(scans, "vertices", scans)
    if isinstance(scans, np.ndarray) and scans.dtype.kind in "iuf":
        return [scans.reshape(-1, scans.shape[-1])]
    if not isinstance(scans, str | os.PathLike):
        items = list(scans)
        if items and isinstance(items[0], list | tuple) and isinstance(items[0][0], int | float):
            return [np.array(items)]
        return [scan for item in items for scan in find_scans(item)]
    path = Path(scans)
    path.stat()
    return list(_walk(path)) if path.is_dir() else [path]


def find_people(people: People) -> dict[str, list[Scan]]:
    """Each person's scans, from a mapping or from FOLDER/<person>/<file>."""
    if not isinstance(people, Mapping):
        entries = _visible(folder := Path(people))
        loose = [path for path in entries if path.is_file() and is_scan(path)]
        people = {path.name: path for path in entries if path.is_dir()}
        if not people:
            raise ValueError(f"{folder}: expected one folder a person, as in {folder}/ada/scan.ply")
        for path in loose:
            log.warning("%s: left out, since it is not in a person's folder", path)
    found: dict[str, list[Scan]] = {}
    for name, scans in people.items():
        found.setdefault(person_name(name), []).extend(find_scans(scans))
    if "" in found or not found:
        raise ValueError("there must be at least one person, and each needs a name")
    return dict(sorted(found.items()))


@dataclass(frozen=True)
class Reader:
    units: str | None = None
    intrinsics: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.units is not None and self.units not in UNITS:
            raise ValueError(f"units must be one of {', '.join(UNITS)}, not {self.units!r}")
        if self.intrinsics is not None:
            camera = np.asarray(self.intrinsics, float)
            if camera.shape != (4,) or not np.isfinite(camera).all() or (camera[:2] <= 0).any():
                raise ValueError("intrinsics must be four numbers fx,fy,cx,cy, with fx, fy above 0")

    def points(self, scan: Scan) -> Array:
        return read_points(scan, self.intrinsics) if isinstance(scan, Path) else scan

    def _face_or_reason(self, scan: Scan) -> Face | str:
        try:
            return locate(self.points(scan), self.units)
        except NoFaceError as error:
            return str(error)

    def faces(self, workers: Workers, scans: Sequence[Scan]) -> list[Face | str]:
        """Each scan's face, or the reason why it has none, which is logged. A collective call."""
        comm = workers.comm
        finder(TEMPLATES[0])  # Built once here, not by every thread at once.
        results: list[Face | str] = []
        size = _BATCH_A_THREAD * comm.size * comm.from_first(workers.threads)
        with ThreadPoolExecutor(workers.threads) as pool, one_blas_thread():
            each = pool.map if len(scans) > 1 else map  # A new thread starts with cold memory.
            for start in range(0, len(scans), size):
                batch = scans[start : start + size]
                with comm.together():
                    mine = list(each(self._face_or_reason, batch[comm.rank :: comm.size]))
                parts = comm.allgather(mine)
                results += [parts[i % comm.size][i // comm.size] for i in range(len(batch))]
                if len(scans) > size:
                    log.info("read %d of %d scans", len(results), len(scans))
        if results and all(result == NEEDS_INTRINSICS for result in results):
            raise ValueError(f"{label(scans[0])}: {NEEDS_INTRINSICS}")
        if comm.rank == 0:
            _report(scans, results)
        return results


def _report(scans: Sequence[Scan], results: Sequence[Face | str]) -> None:
    for scan, result in zip(scans, results, strict=True):
        if isinstance(result, str):
            log.warning("%s: %s", label(scan), result)
        elif result.mm_per_unit not in UNITS.values():
            log.warning("%s: resized to a typical face, as its units are unknown", label(scan))
    if (failed := sum(isinstance(result, str) for result in results)) and len(scans) > 1:
        log.warning("%d of %d scans failed", failed, len(scans))
