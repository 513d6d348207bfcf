"""The range formats of the FRGC and Bosphorus databases."""

import gzip
import re
import struct
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import check_length, check_points
from hybridcc.faces.scans.formats.text import read_numbers

_ABS_HEADER = re.compile(rb"\s*(\d+)\s+rows\s+(\d+)\s+columns\s+pixels\s*\(flag X Y Z\):", re.I)
_MOST_BYTES_A_NUMBER = 32


def read_abs(path: Path) -> Array:
    """After the header come the flags of all pixels, then their X, their Y and their Z."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        header = _ABS_HEADER.match(start := stream.read(200).removeprefix(BOM_UTF8))
        if not header:
            raise NoFaceError("its header is not 'N rows', 'N columns', 'pixels (flag X Y Z):'")
        pixels = int(header[1]) * int(header[2])
        check_points(4 * pixels)
        # The header bounds how much a small compressed file may unpack to.
        body = start[header.end() :] + stream.read(4 * pixels * _MOST_BYTES_A_NUMBER)
    numbers = read_numbers(body)
    if len(numbers) != 4 * pixels:
        raise NoFaceError(f"it has {len(numbers):,} numbers, but its header needs {4 * pixels:,}")
    planes = numbers.reshape(4, pixels)
    return planes[1:, planes[0] == 1].T


def read_bnt(path: Path) -> Array:
    """After the header come the planes X, Y, Z, U and V. Z = zmin marks the background."""
    data = path.read_bytes()
    rows, columns, background, name_length = struct.unpack_from("<HHdH", data)
    (count,) = struct.unpack_from("<I", data, 14 + name_length)
    start = 18 + name_length
    if count != 5 * rows * columns:
        raise NoFaceError(f"it claims {count:,} numbers, which is not 5 × {rows} × {columns}")
    check_length(len(data), start + 8 * count)
    planes = np.frombuffer(data, "<f8", count, start).reshape(5, rows * columns)
    return planes[:3, planes[2] != background].T
