"""An OCON model as one file for each class, with copies in several folders."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeVar

from hybridcc.arrays import digest
from hybridcc.io.archive import (
    Contents,
    ModelFileError,
    assembling,
    read_archive,
    under,
    write_archive,
)
from hybridcc.io.atomic import check_writable

T = TypeVar("T")
log = logging.getLogger(__name__)

INDEX = "index.hcc"
_CLASS_FILE = re.compile(r"class-[0-9a-f]{24}\.hcc")


def members(model: Contents) -> list[Contents]:
    parts = [Contents(metadata, {}) for metadata in model.metadata["members"]]
    for name, array in model.arrays.items():
        if name.startswith("members/"):
            _, number, own = name.split("/", 2)
            parts[int(number)].arrays[own] = array
    return parts


def write(
    paths: Sequence[str | PathLike[str]], model: Contents, copies: int, replace: bool
) -> None:
    """Class files are named by their content, and written before any index names them.

    So a save that is cut short leaves the earlier model whole.
    """
    folders = _folders(paths)
    if not isinstance(copies, int) or copies < 1:
        raise ValueError(f"copies must be 1 or more, not {copies!r}")
    if len({folder.resolve() for folder in folders}) < max(copies, len(folders)):
        raise ValueError(f"{copies} copies need at least as many folders, and all different")
    shared = {name: a for name, a in model.arrays.items() if not name.startswith("members/")}
    for folder in [] if replace else folders:
        _check_no_other_model(folder / INDEX, model)
    usable = [folder for folder in folders if _is_usable(folder)]
    if len(folders := usable) < copies:
        raise ValueError(f"{copies} copies are wanted, and {len(usable)} folders can be written")
    names, kept = [], set()
    for member in members(model):
        names.append(name := _name(member))
        # A class's folders follow from its content too, so adding one moves no other.
        for copy in range(copies):
            kept.add(path := folders[(int(name[6:14], 16) + copy) % len(folders)] / name)
            if _member(path) is None:
                write_archive(
                    path, Contents({"kind": "OCONClass", "member": member.metadata}, member.arrays)
                )
    metadata = {"kind": "OCONIndex", "saved": time.time_ns(), "files": names, "copies": copies}
    for folder in folders:
        write_archive(
            folder / INDEX, Contents(metadata | {"model": model.metadata | {"members": []}}, shared)
        )
    for path in (path for folder in folders for path in folder.iterdir()):
        if _CLASS_FILE.fullmatch(path.name) and path not in kept:
            path.unlink(missing_ok=True)  # Another rank may be saving the same.


def read(paths: Sequence[str | PathLike[str]], restore: Callable[[Contents], T]) -> T:
    folders = _folders(paths)
    where = ", ".join(map(str, folders))
    found = (_open(folder / INDEX) for folder in folders)
    indexes = [index for index in found if index and index.metadata.get("kind") == "OCONIndex"]
    if not indexes:
        raise ModelFileError(where, f"no folder has a sound {INDEX}")
    with assembling(where):
        index, arrays = max(indexes, key=lambda index: index.metadata["saved"])
        metadata, lost, thin = index["model"], [], 0
        for number, (name, label) in enumerate(
            zip(index["files"], arrays["classes"].tolist(), strict=True)
        ):
            copies = list(_copies(folders, name))
            lost += [repr(label)] * (not copies)
            thin += len(copies) < index["copies"]
            for member in copies[:1]:
                metadata["members"].append(member.metadata)
                arrays |= under(f"members/{number}", member.arrays)
        if not lost:
            model = restore(Contents(metadata, arrays))
    if lost:
        raise ModelFileError(
            where, f"every copy is lost or damaged for class {', '.join(lost[:10])}"
        )
    if thin:
        log.warning("%s: %d classes have lost a copy; save_classes restores it", where, thin)
    return model


def _check_no_other_model(path: Path, model: Contents) -> None:
    """An earlier state of this model has no class file that the model lacks."""
    if (index := _open(path)) is not None:
        files = index.metadata.get("files")
        other = not isinstance(files, list) or not set(files) <= set(map(_name, members(model)))
    else:  # A damaged index may be mended.
        other = path.is_file() and not b"PK".startswith(path.read_bytes()[:2])
    if other:
        raise ValueError(f"{path}: it belongs to something else; pass replace=True to discard that")


def _is_usable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder / INDEX)
    except (OSError, ValueError) as error:
        log.warning("%s is left out: %s", folder, error)
        return False
    return True


def _folders(paths: Sequence[str | PathLike[str]]) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def _name(member: Contents) -> str:
    arrays = digest(*(member.arrays[name] for name in sorted(member.arrays)))
    text = json.dumps([member.metadata, arrays], sort_keys=True)
    return f"class-{hashlib.sha256(text.encode()).hexdigest()[:24]}.hcc"


def _copies(folders: Sequence[Path], name: str) -> Iterator[Contents]:
    if not _CLASS_FILE.fullmatch(name):
        raise ValueError(f"{name!r} is not the name of a class's file")
    return filter(None, (_member(folder / name) for folder in folders))


def _member(path: Path) -> Contents | None:
    """None unless the file holds what its name says."""
    if (contents := _open(path)) is None:
        return None
    member = Contents(contents.metadata.get("member", {}), contents.arrays)
    return member if _name(member) == path.name else None


def _open(path: Path) -> Contents | None:
    try:
        return read_archive(path)
    except (OSError, ModelFileError):
        return None
