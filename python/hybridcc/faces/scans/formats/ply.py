"""The vertices of a PLY file.

trimesh takes ASCII PLY for lines, though it is a stream of words, and refuses a binary file that
mixes triangles with quadrilaterals. Here an ASCII body becomes a binary one of doubles, so that one
walk reads both.
"""

import re
import struct
from array import array
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import check_length, check_points
from hybridcc.faces.scans.formats.text import read_numbers

_NAMES = "char uchar short ushort int uint float double"
_SIZED_NAMES = "int8 uint8 int16 uint16 int32 uint32 float32 float64 int64 uint64"
_CODES = dict(zip(f"{_NAMES} {_SIZED_NAMES}".split(), "bBhHiIfd" * 2 + "qQ", strict=True))
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass(frozen=True)
class _Property:
    name: str
    value: struct.Struct  # For a list, this is its length.
    item_bytes: int  # It is zero unless the property is a list.


@dataclass
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)

    def least_bytes(self) -> int:
        corners = 3 if self.name == "face" else 0
        return self.count * sum(
            p.value.size + corners * p.item_bytes * p.name.startswith("vertex_ind")
            for p in self.properties
        )


def _elements(header: str, encoding: str) -> list[_Element]:
    def packing(name: str) -> struct.Struct:
        code = _CODES[name]
        return struct.Struct(_BYTE_ORDERS[encoding] + ("d" if encoding == "ascii" else code))

    elements: list[_Element] = []
    for line in re.split("[\r\n]", header):
        match line.split():
            case ["element", name, count] if count.isdecimal():
                elements.append(_Element(name, int(count)))
            case ["property", "list", size, item, name] if elements and {size, item} <= {*_CODES}:
                elements[-1].properties.append(_Property(name, packing(size), packing(item).size))
            case ["property", kind, name] if elements and kind in _CODES:
                elements[-1].properties.append(_Property(name, packing(kind), 0))
            case ["element" | "property", *_]:
                raise NoFaceError(f"its header's line {line.strip()[:60]!r} is not valid PLY")
    return elements


def _walk(
    element: _Element, body: memoryview, at: int, rows: int, wanted: list[_Property]
) -> tuple[Array, int]:
    """Step through rows. Gives the offsets of the wanted properties in each, and their end."""
    offsets = array("q")
    steps = [(p in wanted, p.value, p.item_bytes) for p in element.properties]
    for _ in range(rows):
        for keep, value, item_bytes in steps:
            if keep:
                offsets.append(at)
            if item_bytes:
                check_length(len(body), at + value.size)
                (length,) = value.unpack_from(body, at)
                if length < 0 or length % 1:
                    raise NoFaceError(f"a list of its {element.name} data has the length {length}")
                at += int(length) * item_bytes
            at += value.size
    check_length(len(body), at)
    return np.array(offsets).reshape(rows, len(wanted)), at


def _read_element(
    element: _Element, body: memoryview, start: int, wanted: list[_Property]
) -> tuple[dict[str, Array], int]:
    """The values of the wanted properties, and where the element ends."""
    if not (element.count and element.properties):
        return {p.name: np.empty(0) for p in wanted}, start
    check_length(len(body), start + element.count * sum(p.value.size for p in element.properties))

    # Nearly always, every row's lists are as long as the first row's, and the rows form a table.
    (first,), end = _walk(element, body, start, 1, element.properties)
    stride = end - start
    if (end := start + element.count * stride) <= len(body):
        table: dict[_Property, Array] = {
            p: np.ndarray(element.count, p.value.format, body, offset, (stride,))
            for p, offset in zip(element.properties, first, strict=True)
        }
        if all((values == values[0]).all() for p, values in table.items() if p.item_bytes):
            return {p.name: table[p] for p in wanted}, end

    offsets, end = _walk(element, body, start, element.count, wanted)
    return {
        p.name: np.ndarray(len(body) - p.value.size + 1, p.value.format, body, 0, (1,))[column]
        for p, column in zip(wanted, offsets.T, strict=True)
    }, end


def read_ply(path: Path) -> Array:
    data = path.read_bytes().removeprefix(BOM_UTF8)
    head = re.match(rb"(?is)\s*ply\s.*?(?<=[\r\n])[ \t]*end_header[ \t]*(\r\n?|\n)", data[: 10**6])
    if not head:
        raise NoFaceError("it is damaged: it has no header from 'ply' to 'end_header'")
    header = head[0].decode("latin-1").lower()
    declared = re.search(rf"[\r\n][ \t]*format[ \t]+({'|'.join(_BYTE_ORDERS)})\b", header)
    if not declared:
        raise NoFaceError(f"its format is none of {', '.join(_BYTE_ORDERS)}")
    elements, is_text = _elements(header, declared[1]), declared[1] == "ascii"
    vertices = next((e for e in elements if e.name == "vertex"), _Element("vertex", 0))
    check_points(vertices.count)
    axes = [p for p in vertices.properties if p.name in ("x", "y", "z") and not p.item_bytes]
    if sorted(p.name for p in axes) != ["x", "y", "z"]:
        raise NoFaceError("its header has no vertex element with the properties x, y and z")

    body = memoryview(data)[head.end() :]
    if is_text:
        numbers = read_numbers(data[head.end() :].rstrip(b"\0\x1a"), header.count("\n") + 1)
        body = numbers.view(np.uint8).data
    else:
        # Only text needs to be followed to its end, to show that no column is undeclared.
        check_length(len(body), sum(element.least_bytes() for element in elements))
        elements = elements[: elements.index(vertices) + 1]
    found, at = {}, 0
    for element in elements:
        values, at = _read_element(element, body, at, axes if element is vertices else [])
        found.update(values)
    if is_text and at < len(body):
        raise NoFaceError(f"it has {len(body) // 8:,} numbers, but its header needs {at // 8:,}")
    return np.column_stack([found[axis] for axis in "xyz"])
