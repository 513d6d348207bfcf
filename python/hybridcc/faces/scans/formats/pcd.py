"""The Point Cloud Library's PCD files. pypcd4 is stricter than PCL, so it only unpacks binary."""

import io
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import check_bytes, check_length, check_points
from hybridcc.faces.scans.formats.text import data_lines, read_columns, read_text

_DATA = re.compile(r"^[ \t]*DATA[ \t]+(\w+).*\n", re.M)
_MOST_HEADER_BYTES = 100_000
_MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class _Header:
    names: list[str]
    types: list[str]
    sizes: list[int]
    counts: list[int]
    points: int


def _header(text: str) -> _Header:
    lines = (line[0].partition("#")[0].split() for line in data_lines(text))
    entries = {words[0]: words[1:] for words in lines if words}
    names = [name.lower() for name in entries.get("FIELDS", entries.get("COLUMNS", []))]
    if not {"x", "y", "z"} <= set(names):
        raise NoFaceError("its FIELDS do not include x, y and z")

    def integers(key: str, default: list[int]) -> list[int]:
        words = entries.get(key, [str(value) for value in default])
        if len(words) != len(default) or not all(word.isdecimal() for word in words):
            raise NoFaceError(f"its {key} line should have {len(default)} whole number(s)")
        return [int(word) for word in words]

    types = entries.get("TYPE", ["F"] * len(names))
    if len(types) != len(names) or not set(types) <= {"F", "I", "U"}:
        raise NoFaceError("its TYPE line should have F, I or U for each field")
    (points,) = integers("POINTS", [integers("WIDTH", [0])[0] * integers("HEIGHT", [1])[0]])
    check_points(points)
    counts = integers("COUNT", [1] * len(names))
    if sum(counts) > _MOST_COLUMNS:
        raise NoFaceError(f"it exceeds the limit of {_MOST_COLUMNS:,} numbers a point")
    return _Header(names, types, integers("SIZE", [4] * len(names)), counts, points)


def read_pcd(path: Path) -> Array:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        start = stream.read(_MOST_HEADER_BYTES)
    if not (data := _DATA.search(start)):
        raise NoFaceError("it has no PCD header that ends with a DATA line")
    header, encoding = _header(start[: data.start()]), data[1].lower()
    if encoding in ("binary", "binary_compressed"):
        return _read_binary(path, header, encoding)
    if encoding != "ascii":
        raise NoFaceError("its DATA is not ascii, binary or binary_compressed")
    columns = [sum(header.counts[: header.names.index(axis)]) for axis in "xyz"]
    points = read_columns(data_lines(read_text(path), data.end()), columns)
    check_length(len(points), header.points)
    return points


def _read_binary(path: Path, header: _Header, encoding: str) -> Array:
    from pypcd4 import PointCloud

    body = re.split(_DATA.pattern.encode(), path.read_bytes(), maxsplit=1, flags=re.M)[-1]
    size = header.points * sum(a * b for a, b in zip(header.sizes, header.counts, strict=True))
    check_bytes(size)
    if encoding == "binary":
        check_length(len(body), size)
    else:
        packed, unpacked = struct.unpack_from("<II", body)
        check_length(len(body), 8 + packed)
        if unpacked != size:
            raise NoFaceError(f"it unpacks to {unpacked:,} bytes, but its header needs {size:,}")
    names = [name if name in ("x", "y", "z") else f"f{i}" for i, name in enumerate(header.names)]
    entries: dict[str, list[str] | list[int]] = {
        "FIELDS": names,
        "SIZE": header.sizes,
        "TYPE": header.types,
        "COUNT": header.counts,
    }
    tidy = "".join(f"{key} {' '.join(map(str, words))}\n" for key, words in entries.items())
    tidy += f"WIDTH {header.points}\nPOINTS {header.points}\nDATA {encoding}\n"
    return PointCloud.from_fileobj(io.BytesIO(tidy.encode() + body)).numpy(("x", "y", "z"))
