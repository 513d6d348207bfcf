"""Opens a table of any kind, or a folder of them, a piece at a time."""

import csv
import math
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from hybridcc.io.binary import npz_pieces, parquet_pieces
from hybridcc.io.delimited import delimited_pieces
from hybridcc.io.source import plain_source
from hybridcc.io.table import Piece, Portion, Table, TableError, fold


def table_files(path: Path) -> list[Path]:
    """A file, or the part files in a folder and its key=value folders, without people's notes."""
    files = list(_parts(path)) if path.is_dir() else [path]
    if not files:
        raise TableError(f"{path}: this folder has no part files")
    return files


def check_not_a_part(output: Path, table: Path) -> None:
    """A new file in a table's folder would be read as rows the next time."""
    if output.resolve().is_relative_to(table.resolve()) and table.is_dir():
        raise ValueError(f"{output}: it would be taken for a part of the table; put it elsewhere")


def _parts(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and "=" in entry.name and not entry.name.startswith("."):
            yield from _parts(entry)
        elif not entry.name.lower().startswith((".", "_", "~$", "readme")):
            if not entry.is_file():
                raise TableError(f"{entry}: a part must be a file, or a folder named key=value")
            if entry.stat().st_size:
                yield entry


def pieces(
    path: Path,
    expected: Collection[str] = (),
    rank: int = 0,
    ranks: int = 1,
    piece_bytes: float = math.inf,
    text: Collection[str] = (),
) -> Iterator[Piece]:
    """One rank's share of a table of any kind. A pipe can be opened only once.

    `expected` names help to find the header. The `text` columns of a CSV file or a workbook arrive
    as typed; Parquet and NPZ files keep their own types.
    """
    files = table_files(path)
    sizes = [max(1, file.stat().st_size) for file in files]
    if ranks > 1 and not files[0].is_file():
        raise TableError(f"{path}: several ranks cannot share a pipe; save the table as a file")
    start, stop = (Fraction(sum(sizes) * edge, ranks) for edge in (rank, rank + 1))
    for file, size in zip(files, sizes, strict=True):
        if start < size and stop > 0:
            portion = Portion(
                max(start / size, Fraction(0)), min(stop / size, Fraction(1)), piece_bytes
            )
            with _naming(file):
                for piece in _file_pieces(file, expected, portion, text):
                    yield partial(_read, file, piece, file.relative_to(path).parts[:-1])
        start, stop = start - size, stop - size


def _file_pieces(
    path: Path, expected: Collection[str], portion: Portion, text: Collection[str]
) -> Iterator[Piece]:
    source = plain_source(path)
    if source.starts_with(b"PAR1"):
        return parquet_pieces(source, portion)
    if source.starts_with(b"PK\x03\x04"):
        with zipfile.ZipFile(source.file) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                return npz_pieces(source, portion)
            from hybridcc.io.workbook import check_workbook, sheet_as_csv

            check_workbook(archive, source.file.stat().st_size)
        source.replace(sheet_as_csv(source.file, expected))
    return delimited_pieces(source, expected, portion, text)


def _read(path: Path, piece: Piece, partitions: tuple[str, ...]) -> Table:
    with _naming(path):
        table = piece()
    keyed, reread = partial(_with_keys, partitions), table.reread
    return replace(table, data=keyed(table.data), reread=reread and (lambda t: keyed(reread(t))))


def _with_keys(partitions: tuple[str, ...], data: pa.Table) -> pa.Table:
    """Hive leaves a partition's columns out of its files, and names folders after them."""
    for partition in partitions:
        key, value = map(unquote, partition.split("=", 1))
        if fold(key) not in map(fold, data.column_names):
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            data = data.append_column(key, pa.repeat(cell, len(data)))
    return data


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, csv.Error, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(f"{path}: {error}") from error
