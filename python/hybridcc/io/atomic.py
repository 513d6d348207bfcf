"""Writes a file so that readers see the old one or the new one, and never a part."""

import glob
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str], mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a stream whose contents replace `path` once the block ends without an error.

    The permissions are `mode`, else those of the old file, else the usual ones.
    """
    target = Path(path).resolve()  # A symbolic link stays one.
    if target.exists():
        if not target.is_file():
            raise ValueError(f"{path}: not a regular file, so it is not replaced")
        mode = stat.S_IMODE(target.stat().st_mode) if mode is None else mode
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(6)}.tmp")
    try:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(draft, flags, 0o666 if mode is None else mode), "w+b") as stream:
            if mode is not None:
                os.fchmod(stream.fileno(), mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path, older_than_seconds: float | None = None) -> None:
    """Remove what `replacing` left behind when its process was killed.

    A caller that does not exclude other writers gives an age, which spares their live drafts.
    """
    target = path.resolve()
    for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.{'[0-9a-f]' * 12}.tmp"):
        with suppress(FileNotFoundError):
            age = time.time() - draft.stat().st_mtime
            if older_than_seconds is None or age > older_than_seconds:
                draft.unlink()


def check_writable(path: Path) -> None:
    """Refuse now a file that could not be written later."""
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder, so it cannot be the output file")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path}: not a regular file, so it is not replaced")
    folder = path.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{path}: its folder does not exist, or is not writable")
