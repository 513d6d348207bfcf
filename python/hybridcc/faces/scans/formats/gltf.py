"""The vertices of a binary glTF 2 file, each mesh placed by the nodes above it.

trimesh ignores an accessor's `normalized`, which gives a quantised mesh the wrong scale, and it
unpacks every mesh before their size can be checked.
"""

import json
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import check_length, check_points, check_scene
from hybridcc.faces.scans.rotations import from_quaternions

_Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_DRACO = "KHR_draco_mesh_compression"


class _Asset:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"glTF\2\0\0\0"):
            raise NoFaceError("it is not a binary glTF file of version 2")
        size, json_size = struct.unpack_from("<II", data, 8)
        check_length(len(data), size)
        self.json: _Json = json.loads(data[20 : 20 + json_size])
        self.binary = memoryview(data)[28 + json_size :]

    def view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if view["buffer"] != 0 or "uri" in self.json["buffers"][0]:
            if any("meshopt" in name for name in view.get("extensions", ())):
                raise NoFaceError("it has meshopt compression; export it plain, or with Draco")
            raise NoFaceError("its vertices are stored outside it; export one self-contained .glb")
        start = view.get("byteOffset", 0)
        check_length(len(self.binary), end := start + view["byteLength"])
        return self.binary[start:end]

    def table(self, source: _Json, component: int, rows: int, columns: int) -> Array:
        kind = np.dtype(_COMPONENTS[component])
        stride = self.json["bufferViews"][source["bufferView"]].get("byteStride")
        strides = stride or columns * kind.itemsize, kind.itemsize
        view, start = self.view(source["bufferView"]), source.get("byteOffset", 0)
        if min(start, strides[0], rows) < 0:
            raise NoFaceError("it is damaged: an offset or a count is negative")
        check_length(len(view), start + (rows - 1) * strides[0] + columns * kind.itemsize)
        return np.ndarray((rows, columns), kind, view, start, strides)

    def positions(self, primitive: _Json) -> Array:
        accessor = self.json["accessors"][primitive["attributes"]["POSITION"]]
        component, count = accessor["componentType"], accessor["count"]
        if draco := primitive.get("extensions", {}).get(_DRACO):
            points = _decompress(self.view(draco["bufferView"]), draco["attributes"]["POSITION"])
        elif "bufferView" in accessor:
            points = self.table(accessor, component, count, 3)
        else:
            points = np.zeros((count, 3), _COMPONENTS[component])
        if sparse := accessor.get("sparse"):
            indices, points = sparse["indices"], points.copy()
            rows = self.table(indices, indices["componentType"], sparse["count"], 1)[:, 0]
            points[rows] = self.table(sparse["values"], component, sparse["count"], 3)
        if accessor.get("normalized") and points.dtype.kind in "iu":
            return np.maximum(points / np.iinfo(points.dtype).max, -1)
        return points

    def placed_primitives(self) -> Iterator[tuple[_Json, Array]]:
        nodes = self.json.get("nodes", [])
        if scenes := self.json.get("scenes"):
            roots = scenes[self.json.get("scene", 0)].get("nodes", [])
        else:
            children = {child for node in nodes for child in node.get("children", [])}
            roots = [index for index in range(len(nodes)) if index not in children]
        pending, visited = [(index, np.eye(4), 0) for index in reversed(roots)], 0
        while pending:
            index, matrix, depth = pending.pop()
            node = nodes[index]
            primitives = self.json["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []
            visited += 1 + len(primitives)
            check_scene(depth, visited + len(pending))
            matrix = matrix @ _placement(node)
            # A mesh's materials often share one set of vertices.
            by_accessor = {p["attributes"].get("POSITION"): p for p in primitives}
            yield from ((p, matrix) for accessor, p in by_accessor.items() if accessor is not None)
            pending += [(child, matrix, depth + 1) for child in reversed(node.get("children", []))]


def _decompress(data: memoryview, attribute: int) -> Array:
    import DracoPy

    try:
        return np.asarray(DracoPy.decode(bytes(data)).get_attribute_by_unique_id(attribute)["data"])
    except Exception as error:
        raise NoFaceError("its Draco-compressed mesh is damaged") from error


def _placement(node: _Json) -> Array:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4), order="F")
    matrix = np.eye(4)
    rotation = from_quaternions(node.get("rotation", (0, 0, 0, 1)))
    matrix[:3, :3] = rotation * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def read_glb(path: Path) -> Array:
    asset = _Asset(path.read_bytes())
    placed = list(asset.placed_primitives())
    if not placed:
        raise NoFaceError("its scene has no mesh")
    accessors = [primitive["attributes"]["POSITION"] for primitive, _ in placed]
    check_points(sum(abs(asset.json["accessors"][index]["count"]) for index in accessors))
    primitives = dict(zip(accessors, (primitive for primitive, _ in placed), strict=True))
    positions = cache(lambda accessor: asset.positions(primitives[accessor]))
    parts, count = [], 0
    for accessor, (_, matrix) in zip(accessors, placed, strict=True):
        # A compressed mesh may hold more than its accessor declares.
        check_points(count := count + len(local := positions(accessor)))
        parts.append(local @ matrix[:3, :3].T + matrix[:3, 3])
    return np.vstack(parts)
