"""The rule for every output: it replaces only a writable file of its own kind, and no input."""

import csv
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hybridcc.io.archive import archive_kind
from hybridcc.io.atomic import check_writable

_END_BYTES = 1 << 20


@dataclass(frozen=True)
class Kind:
    """A kind of output. `recognises` tells from a file's content whether it is one."""

    name: str
    recognises: Callable[[Path], bool]
    # Where readers of a folder pass over such files, an earlier output in it is not an input.
    skipped_in_folders: bool = False


def _archive(name: str, skipped_in_folders: bool = False) -> Kind:
    return Kind(name, lambda path: archive_kind(path) == name, skipped_in_folders)


MODEL, CHECKPOINT = _archive("model"), _archive("checkpoint")
DATABASE = _archive("face database", skipped_in_folders=True)
EMBEDDER = _archive("face embedder", skipped_in_folders=True)


def has_header(accepts: Callable[[list[str]], bool]) -> Callable[[Path], bool]:
    """Recognises a CSV file by the names in its first line."""

    def recognises(path: Path) -> bool:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            try:
                return accepts(next(csv.reader([stream.readline(_END_BYTES)])))
            except csv.Error:
                return False

    return recognises


def has_mark(*marks: bytes) -> Callable[[Path], bool]:
    """Recognises a file by one of these near either end, where formats keep their metadata."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as stream:
            ends = stream.read(_END_BYTES)
            stream.seek(max(len(ends), path.stat().st_size - _END_BYTES))
            ends += stream.read()
        return any(mark in ends for mark in marks)

    return recognises


# The mark is its producer's name, and then the start of its graph.
ONNX = Kind("ONNX model", has_mark(b"\x12\x08hybridcc:"))


def check_outputs(
    outputs: Iterable[tuple[Path | None, Kind]],
    inputs: Iterable[Path | None] = (),
    force: bool = False,
) -> None:
    """Raise a ValueError unless each path may be written with its kind. None is passed over.

    `inputs` are files, and folders whose files all count. With `force`, an output may replace a
    file of another kind or a read-only one, but still no input.
    """
    wanted = [(path, kind) for path, kind in outputs if path]
    sources, kinds = [path for path in inputs if path], dict[Path, Kind]()
    for path, kind in wanted:
        if earlier := kinds.get(path.resolve()):
            raise ValueError(f"{path}: the {earlier.name} and the {kind.name} need different files")
        kinds[path.resolve()] = kind
    for path, kind in wanted:
        check_writable(path)
        if path.exists():
            _check_existing(path, kind, sources, force)


def _check_existing(path: Path, kind: Kind, inputs: list[Path], force: bool) -> None:
    status = path.stat()
    own_kind = status.st_size > 0 and os.access(path, os.R_OK) and kind.recognises(path)
    if own_kind and kind.skipped_in_folders:
        inputs = [source for source in inputs if not source.is_dir()]
    if any(path.samefile(file) for file in _files(inputs)):
        raise ValueError(f"{path}: the output would replace an input")
    if force:
        return
    advice = "choose another name, or pass --force to replace it"
    # For root, os.access calls every file writable.
    if not (
        status.st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) and os.access(path, os.W_OK)
    ):
        raise ValueError(f"{path}: this file is read-only; {advice}")
    if status.st_size and not own_kind:
        raise ValueError(f"{path}: this file exists, and is not a hybridcc {kind.name}; {advice}")


def _files(paths: list[Path]) -> Iterator[Path]:
    """The files among and below `paths`. Links are followed, as the readers follow them."""
    waiting, seen = list(paths), set[Path]()
    while waiting:
        path = waiting.pop()
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in seen and os.access(path, os.R_OK | os.X_OK):
            seen.add(path.resolve())
            waiting += path.iterdir()
