"""Gives the readers a plain file to seek in, in place of a pipe, a packed file or UTF-16."""

import codecs
import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from hybridcc.io.table import check_size

_CODECS = {
    b"\x1f\x8b": "gzip",
    b"BZh91AY": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b'\x04"M\x18': "lz4",
}
_MOST_EXPANSION, _FREE_BYTES = 200, 256 << 20


class Source:
    """The user knows it as `path`, and its bytes are in `file`."""

    def __init__(self, path: Path) -> None:
        self.path = self.file = path

    def starts_with(self, *magics: bytes) -> bool:
        with self.file.open("rb") as stream:
            return stream.read(8).startswith(magics)

    def replace(self, blocks: Iterable[bytes], packed_size: int | None = None) -> None:
        """Go on with a temporary file of these bytes, which lasts as long as this object."""
        handle, name = tempfile.mkstemp(prefix="hybridcc-")
        weakref.finalize(self, os.unlink, name)
        with os.fdopen(handle, "wb") as stream:
            for block in blocks:
                check_size(stream.tell())
                check_expansion(stream.tell(), packed_size or stream.tell())
                stream.write(block)
        self.file = Path(name)


def check_expansion(size: int, packed_size: int) -> None:
    if size > max(_FREE_BYTES, _MOST_EXPANSION * packed_size):
        raise ValueError(f"it unpacks to more than the limit of {_MOST_EXPANSION} times its size")


def plain_source(path: Path) -> Source:
    source = Source(path)
    if not path.is_file():
        with path.open("rb") as pipe:
            source.replace(iter(lambda: pipe.read(1 << 20), b""))
    if codec := next((name for magic, name in _CODECS.items() if source.starts_with(magic)), None):
        with pa.input_stream(source.file, codec) as packed:
            try:
                source.replace(iter(lambda: packed.read(1 << 20), b""), source.file.stat().st_size)
            except OSError as error:
                raise ValueError(f"it cannot be unpacked: {error}") from error
    if source.starts_with(codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        with source.file.open(encoding="utf-16", newline="") as text:
            source.replace(iter(lambda: text.read(1 << 20).encode(), b""))
    return source
