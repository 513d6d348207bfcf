"""The vertices of a PLY file.

trimesh would also parse the faces, which takes longer than finding the face, and refuses a binary
file that mixes triangles with quadrilaterals.
"""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import check_points

_C_TYPES = dict(
    char="i1", uchar="u1", short="i2", ushort="u2", int="i4", uint="u4", float="f4", double="f8"
)


@dataclass
class _Element:
    name: str
    count: int
    columns: list[tuple[str, str]] = field(default_factory=list)
    least_list_bytes: int = 0


def _elements(header: str) -> list[_Element]:
    elements: list[_Element] = []
    for keyword, *words in filter(None, map(str.split, header.splitlines())):
        types = [_C_TYPES.get(word, word) for word in words[:-1]]
        if keyword == "element":
            elements.append(_Element(words[0], int(words[1])))
            if elements[-1].count < 0:
                raise ValueError("a count is negative")
        elif keyword == "property" and words[0] == "list":
            entries = 3 if words[-1].startswith("vertex_ind") and elements[-1].name == "face" else 0
            sizes = [np.dtype(kind).itemsize for kind in types[1:]]
            elements[-1].least_list_bytes += sizes[0] + entries * sizes[1]
        elif keyword == "property":
            elements[-1].columns.append((words[-1], types[0]))
    return elements


def read_ply(path: Path) -> Array:
    data = path.read_bytes()
    head = re.match(rb"(?is)ply\s.*?format (\w+).*?\send_header[ \t]*\r?\n", data[:1_000_000])
    if not head:
        raise ValueError("it has no PLY header")
    elements, body = _elements(head[0].decode("latin-1").lower()), data[head.end() :]
    place = [element.name for element in elements].index("vertex")
    vertices, before = elements[place], elements[:place]
    check_points(vertices.count)

    if head[1].lower() == b"ascii":
        lines = [line for line in body.splitlines() if line.strip()]
        _check_length(len(lines), sum(element.count for element in elements))
        rows = lines[sum(element.count for element in before) :][: vertices.count]
        names = [name for name, _ in vertices.columns]
        wanted = [names.index(axis) for axis in "xyz"]
        return np.loadtxt(io.BytesIO(b"\n".join(rows)), usecols=wanted, ndmin=2)

    if any(element.least_list_bytes and element.count for element in (*before, vertices)):
        raise NoFaceError("its vertices follow or contain lists; save it as ASCII PLY")
    sizes = [e.count * (np.dtype(e.columns).itemsize + e.least_list_bytes) for e in elements]
    _check_length(len(body), sum(sizes))
    layout = np.dtype(vertices.columns).newbyteorder(">" if b"big" in head[1].lower() else "<")
    table = np.frombuffer(body, layout, vertices.count, sum(sizes[:place]))
    return np.column_stack([table[axis] for axis in "xyz"])


def _check_length(found: int, needed: int) -> None:
    if found < needed:
        raise NoFaceError("it is truncated")
