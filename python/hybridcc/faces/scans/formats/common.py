"""The everyday formats that list one vertex after another: OBJ, OFF, STL and XYZ.

Faces are ignored, so a mesh is like its bare points.
"""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import MOST_POINTS, check_length, check_points
from hybridcc.faces.scans.formats.text import data_lines, read_columns, read_text

_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


def _vertex_statements(text: str, keyword: str) -> Array:
    pattern = re.compile(rf"^[^\S\n]*+{keyword}[^\S\n](?:.*\\\n)*+.*", re.M)
    if text.count("\n") >= MOST_POINTS:  # Counting is much quicker than converting.
        check_points(sum(1 for _ in pattern.finditer(text)))
    points = read_columns(pattern.finditer(text), (1, 2, 3))
    if not len(points):
        raise NoFaceError("no line of it gives a vertex")
    return points


def read_obj(path: Path) -> Array:
    return _vertex_statements(read_text(path), "v")


def read_stl(path: Path) -> Array:
    data = path.read_bytes()
    # A binary file may begin with "solid" too, but below our limit its count has a zero byte.
    if b"\0" not in data[80:84]:
        text = read_text(path)
        points = _vertex_statements(text, "(?i:vertex)")
        if "endsolid" not in text[-1000:].lower():
            raise NoFaceError("it is truncated")
        return points
    count = int.from_bytes(data[80:84], "little")
    check_points(3 * count)
    check_length(len(data), 84 + count * _STL_TRIANGLE.itemsize)
    return np.frombuffer(data, _STL_TRIANGLE, count, 84)["corners"].reshape(-1, 3)


def read_off(path: Path) -> Array:
    text = read_text(path)
    gap = r"(?:\s|#.*+)*+"
    header = re.match(rf"{gap}(?:(?:ST)?C?N?OFF)?{gap}(\d{{1,18}})[ \t]+\d.*", text)
    if not header:
        raise NoFaceError("it does not begin with 'OFF' and the numbers of vertices and faces")
    check_points(count := int(header[1]))
    points = read_columns(islice(data_lines(text, header.end()), count))
    check_length(len(points), count)
    return points


def read_xyz(path: Path) -> Array:
    """The first three numbers of each line, after any heading."""
    text = read_text(path)
    first = re.search(
        r"^[ \t]*(?:[-+]?\.?\d[\d.,eE+-]*[ \t,;]+){2}[-+]?\.?\d.*", text[:100_000], re.M
    )
    if not first:
        raise NoFaceError("no line has three numbers")
    # Commas are decimal if something else separates the numbers.
    decimal = re.match(r"\s*[-+\d,eE]*\d[ \t;]+[-+\d,eE]*\d[ \t;]+[-+\d]", first[0])
    text = text.replace(",", "." if decimal else " ").replace(";", " ")
    if text.count("\n") >= MOST_POINTS:
        check_points(sum(1 for _ in data_lines(text, first.start())))
    return read_columns(data_lines(text, first.start()))
