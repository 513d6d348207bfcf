"""Reads runs of rows from Parquet and NPZ files."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from hybridcc.arrays import Array
from hybridcc.io.npy import StoredArray
from hybridcc.io.source import Source
from hybridcc.io.table import Piece, Portion, Table, check_size, fold


def parquet_pieces(source: Source, portion: Portion) -> Iterator[Piece]:
    """Only the row groups that the portion touches are read, and none is held whole."""
    from pyarrow import parquet

    with parquet.ParquetFile(source.file, buffer_size=1 << 16, pre_buffer=False) as file:
        metadata = file.metadata
        fields = [f for f in file.schema_arrow if not f.name.startswith("__index_level_")]
        edges = portion.edges(metadata.num_rows, 8 * metadata.num_columns)
        check_size((edges[1] - edges[0]) * metadata.num_columns * 4, metadata.num_columns)
        starts = np.cumsum(
            [0, *(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))]
        )
        groups = np.flatnonzero((starts[1:] > edges[0]) & (starts[:-1] < edges[-1])).tolist()
        batch_rows = 1 + (1 << 20) // max(1, len(fields))
        batches = file.iter_batches(batch_rows, groups, [f.name for f in fields], use_threads=False)
        held, held_from = [], starts[groups[0]] if groups else edges[0]
        read_to = held_from
        for start, stop in pairwise(edges):
            while read_to < stop:
                held.append(next(batches))
                read_to += len(held[-1])
                if read_to <= start:
                    held, held_from = [], read_to
            rows = pa.Table.from_batches(held, None if held else pa.schema(fields))
            # Decoded batches hold on to twice the memory that they need, and a copy does not.
            data = (
                rows.slice(start - held_from, stop - start)
                .combine_chunks()
                .replace_schema_metadata()
            )
            held, held_from = rows.slice(stop - held_from).to_batches(), stop
            yield partial(Table, source.path, data, rows_before=partial(int, start))


def npz_pieces(source: Source, portion: Portion) -> Iterator[Piece]:
    """The columns of X are named x0, x1, …; y is named y, or y0, y1, … if it has several."""
    with zipfile.ZipFile(source.file) as archive, ExitStack() as stack:
        arrays = {
            fold(entry.filename)[0]: StoredArray(
                stack.enter_context(archive.open(entry)), entry.file_size
            )
            for entry in archive.infolist()
            if fold(entry.filename) in ("x.npy", "y.npy")
        }
        if "x" not in arrays:
            raise ValueError("an NPZ file needs an array X; unpack any other zip file first")
        x, y = arrays["x"], arrays.get("y")
        if len(x.shape) != 2 or x.dtype.kind not in "biuf":
            raise ValueError("X must be a two-dimensional array of numbers; flatten images to rows")
        if y is not None and (len(y.shape) not in (1, 2) or y.shape[0] != x.shape[0]):
            raise ValueError(f"X has {x.shape[0]} rows, but y has the shape {y.shape}")
        # Each piece of an array that is stored by columns takes a pass over all of it.
        most = 8 if any(array.by_columns for array in arrays.values()) else np.inf
        for start, stop in pairwise(portion.edges(x.shape[0], 8 * x.shape[1], most)):
            row_bytes = sum(array.row_bytes for array in arrays.values())
            check_size((stop - start) * row_bytes, x.shape[1])
            columns = {f"x{i}": cells for i, cells in enumerate(_columns(x.rows(start, stop)))}
            if y is not None:
                targets = _columns(y.rows(start, stop))
                columns |= {f"y{i if len(targets) > 1 else ''}": t for i, t in enumerate(targets)}
            yield partial(Table, source.path, pa.table(columns), True, partial(int, start))


def _columns(rows: Array) -> list[pa.Array]:
    kind = str if rows.dtype.kind in "SU" else np.float32 if rows.dtype.char == "e" else rows.dtype
    columns = np.atleast_2d(rows.T).astype(np.dtype(kind).newbyteorder("="), order="C", copy=False)
    return [pa.array(column) for column in columns]
