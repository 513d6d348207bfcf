"""Opens CSV, TSV, Parquet and NPZ files, and folders of them, a piece at a time."""

import csv
import math
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import pyarrow as pa

from hybridcc.io.binary import npz_pieces, parquet_pieces
from hybridcc.io.cells import TableError
from hybridcc.io.delimited import delimited_pieces
from hybridcc.io.portion import Portion
from hybridcc.io.table import Piece, Table


def table_files(path: Path) -> list[Path]:
    """A file, or the part files in a folder, without the notes that Spark and people leave."""
    files = [path]
    if path.is_dir():
        notes = (".", "_", "readme")
        files = sorted(file for file in path.iterdir() if not file.name.lower().startswith(notes))
        files = [file for file in files if not file.is_file() or file.stat().st_size]
        if not files:
            raise TableError(f"{path}: this folder has no part files")
    for file in files:
        if file.exists() and not file.is_file():
            raise TableError(f"{file}: a table must be a regular file, not a folder or a pipe")
    return files


def pieces(
    path: Path,
    expected: Collection[str] = (),
    rank: int = 0,
    ranks: int = 1,
    piece_bytes: float = math.inf,
) -> Iterator[Piece]:
    """One rank's share of a table of any kind. `expected` names help to find the header."""
    files = table_files(path)
    sizes = [max(1, file.stat().st_size) for file in files]
    start, stop = (Fraction(sum(sizes) * edge, ranks) for edge in (rank, rank + 1))
    for file, size in zip(files, sizes, strict=True):
        if start < size and stop > 0:
            portion = Portion(
                max(start / size, Fraction(0)), min(stop / size, Fraction(1)), piece_bytes
            )
            with _naming(file):
                for piece in _file_pieces(file, expected, portion):
                    yield partial(_read, file, piece)
        start, stop = start - size, stop - size


def _file_pieces(path: Path, expected: Collection[str], portion: Portion) -> Iterator[Piece]:
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return parquet_pieces(path, portion)
    if magic == b"PK\x03\x04":
        return npz_pieces(path, portion)
    return delimited_pieces(path, expected, portion)


def _read(path: Path, piece: Piece) -> Table:
    with _naming(path):
        return piece()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise TableError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, csv.Error, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(f"{path}: {error}") from error
