"""The model file: a zip of one JSON manifest and .npy arrays. See docs/file-format.md."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hybridcc.arrays import Array
from hybridcc.io.atomic import replacing
from hybridcc.io.migrations import upgrade
from hybridcc.io.npy import read_npy

VERSION = 2
MOST_BYTES = 4 << 30
MOST_MANIFEST_BYTES = 64 << 20

_MANIFEST = "manifest.json"
_CHECKSUMS = "SHA256SUMS"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


class Contents(NamedTuple):
    metadata: dict[str, Any]
    arrays: dict[str, Array]

    @classmethod
    def joined(cls, *parts: "Contents") -> "Contents":
        metadata = {key: value for part in parts for key, value in part.metadata.items()}
        return cls(metadata, {name: a for part in parts for name, a in part.arrays.items()})


def under(folder: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def within(folder: str, arrays: dict[str, Array]) -> dict[str, Array]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def checked(
    arrays: Mapping[str, Array],
    name: str,
    dtype: type,
    *shape: int | None,
    may_be_empty: bool = False,
) -> Array:
    """The member `name`, if it has this type and shape. None stands for any size."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) and (size > 0 or may_be_empty)
        for wanted, size in zip(shape, array.shape, strict=True)
    )
    if not fits or array.dtype != dtype or not np.isfinite(array).all():
        raise ValueError(f"{name} has the wrong shape or type, or is not finite")
    return np.ascontiguousarray(array)


class ModelFileError(ValueError):
    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        return "{}: cannot open this model file: {}".format(*self.args)


@contextmanager
def assembling(path: str | PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong in making objects of a file's contents is the file's fault."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(path, f"its parts do not fit together ({error})") from error


def kind_of_contents(metadata: Mapping[str, Any]) -> str:
    if metadata.get("kind") == "FaceRecognizer":
        return "face database"
    if "growth" in metadata:
        return "checkpoint"
    return "face embedder" if metadata.get("kind") == "Embedder" else "model"


def _peek(path: str | PathLike[str], name: str) -> bytes:
    """One small member, unchecked. It is empty unless the file is a zip that has it."""
    if Path(path).is_file():
        with (
            Path(path).open("rb") as stream,
            suppress(*_DAMAGE, KeyError, ValueError),
            zipfile.ZipFile(stream) as archive,
            archive.open(name) as member,
        ):
            return member.read(MOST_MANIFEST_BYTES)
    return b""


def archive_kind(path: str | PathLike[str]) -> str | None:
    """One of "model", "checkpoint", "face database" and "face embedder", or else None."""
    try:
        metadata = json.loads(_peek(path, _MANIFEST))
    except (ValueError, RecursionError):
        return None
    ours = isinstance(metadata, dict) and metadata.get("format") == "hybridcc"
    return kind_of_contents(metadata) if ours else None


def revision(path: str | PathLike[str]) -> bytes:
    """The checksums, which are equal for two files only if their contents are."""
    return _peek(path, _CHECKSUMS)


def write_archive(
    path: str | PathLike[str], contents: Contents, mode: int | None = None, force: bool = False
) -> None:
    """Without `force`, a model never replaces a face database, nor the reverse."""
    old, new = None if force else archive_kind(path), kind_of_contents(contents.metadata)
    if old not in (None, new) and "face database" in (old, new):
        raise ValueError(f"{path}: this is a {old}, so a {new} does not replace it")
    manifest = {"format": "hybridcc", "version": VERSION, **contents.metadata}
    members = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode()}
    for name, array in contents.arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    members[_CHECKSUMS] = _checksums(members)
    with replacing(path, mode) as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        if stream.tell() > MOST_BYTES or len(members[_MANIFEST]) > MOST_MANIFEST_BYTES:
            raise ValueError(f"{path}: this model is too large for a model file")


def read_archive(path: str | PathLike[str]) -> Contents:
    return read_with_revision(path)[0]


def read_with_revision(path: str | PathLike[str]) -> tuple[Contents, bytes]:
    """Both come from one opening of the file, so they agree even if it is being replaced."""
    with Path(path).open("rb") as stream:
        start = stream.read(2)
        if start != b"PK":
            raise ModelFileError(path, "it is not a hybridcc file" if start else "it is empty")
        try:
            if stream.seek(0, io.SEEK_END) > MOST_BYTES:
                raise ValueError(f"it is too large; the limit is {MOST_BYTES >> 30} GiB")
            with zipfile.ZipFile(stream) as archive:
                return _read(archive), archive.read(_CHECKSUMS)
        except _DAMAGE as error:
            raise ModelFileError(path, f"it is truncated or damaged ({error})") from error
        except ValueError as error:
            raise ModelFileError(path, str(error)) from error


def _read(archive: zipfile.ZipFile) -> Contents:
    entries = {entry.filename: entry for entry in archive.infolist()}
    if _MANIFEST not in entries:
        raise ValueError(f"it is not a hybridcc file, as it has no {_MANIFEST}")
    if sum(entry.file_size for entry in entries.values()) > MOST_BYTES:
        raise ValueError(f"it is too large when unpacked; the limit is {MOST_BYTES >> 30} GiB")
    if entries[_MANIFEST].file_size > MOST_MANIFEST_BYTES:
        raise ValueError(f"its manifest is too large; the limit is {MOST_MANIFEST_BYTES >> 20} MiB")

    # The version comes first: a later format may check itself in another way.
    try:
        metadata = json.loads(_member(archive, entries[_MANIFEST]))
    except json.JSONDecodeError as error:
        raise ValueError(f"its manifest is damaged ({error})") from error
    if not isinstance(metadata, dict) or metadata.pop("format", None) != "hybridcc":
        raise ValueError("it is not a hybridcc file")
    version = metadata.pop("version", None)
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"its format version {version} is newer than this release's {VERSION}; upgrade hybridcc"
        )
    # Nothing is written compressed, so a small file can never unpack to a large one.
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
        raise ValueError("it was altered: its members have been compressed")

    members = {name: _member(archive, entry) for name, entry in entries.items()}
    if members.pop(_CHECKSUMS, None) != _checksums(members) or version not in range(1, VERSION + 1):
        raise ValueError("it was altered or damaged: the checksums do not match")
    del members[_MANIFEST]
    arrays = {}
    for name in list(members):
        data = members.pop(name)
        arrays[name.removesuffix(".npy")] = read_npy(io.BytesIO(data), len(data))
    try:
        upgrade(version, metadata, arrays)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"its parts do not fit together ({error})") from error
    return Contents(metadata, arrays)


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _checksums(members: dict[str, bytes]) -> bytes:
    lines = (f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members))
    return "".join(lines).encode()
