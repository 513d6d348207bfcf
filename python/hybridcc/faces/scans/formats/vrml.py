"""The vertices of a VRML 1 or VRML 2 (VRML97) file, moved by the transforms that apply to them."""

import gzip
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import MOST_BYTES, check_bytes, check_points, check_scene
from hybridcc.faces.scans.formats.vrml_syntax import Node, parse
from hybridcc.faces.scans.rotations import from_rotation_vectors

_SHAPES = b"IndexedFaceSet", b"PointSet"
_VRML1_TRANSFORMS = b"Transform", b"Translation", b"Rotation", b"Scale", b"MatrixTransform"
_ALL_CHILDREN = -3

_Part = tuple[Array, Array]  # Points, and the 4×4 matrix that places them.


def _placement(node: Node, scale: Array) -> Array:
    """The 4×4 matrix T · C · R · SR · S · SR⁻¹ · C⁻¹ of a Transform node."""

    def turn(name: bytes) -> Array:
        *axis, angle = node.numbers(name, 0, 0, 1, 0)
        return from_rotation_vectors(np.multiply(axis, angle / (np.linalg.norm(axis) or 1)))

    frame, centre = turn(b"scaleOrientation"), node.numbers(b"center", 0, 0, 0)
    linear = turn(b"rotation") @ frame @ np.diag(scale) @ frame.T
    shift = node.numbers(b"translation", 0, 0, 0) + centre - linear @ centre
    return np.block([[linear, shift[:, None]], [np.zeros(3), 1]])


def _coordinates(node: Node) -> Array:
    numbers = node.numbers(b"point")
    if len(numbers) % 3:
        raise NoFaceError(f"a list of points has {len(numbers):,} numbers, which is not 3 for each")
    return numbers.reshape(-1, 3)


def _chosen(options: list[Node], switch: Node, name: bytes) -> list[Node]:
    choice = int(switch.numbers(name, -1)[0])
    return options[choice : choice + 1] if choice >= 0 else []


def _vrml2_parts(root: Node) -> Iterator[_Part]:
    """A transform applies to its children, and a shape holds its own coordinates."""

    @cache
    def shown(node: Node) -> list[Node]:
        if node.kind == b"Switch":
            return _chosen(node.nodes(b"choice"), node, b"whichChoice")
        return node.nodes(b"children") + node.nodes(b"geometry") + node.nodes(b"level")[:1]

    placement = cache(lambda node: _placement(node, node.numbers(b"scale", 1, 1, 1)))
    own_points = cache(lambda node: [_coordinates(one) for one in node.nodes(b"coord")[:1]])
    # USE lets a small file describe a vast scene, so the limits apply again here.
    pending, visited = [(root, np.eye(4), 0)], 0
    while pending:
        node, matrix, depth = pending.pop()
        visited += 1
        check_scene(depth, visited + len(pending))
        if node.kind == b"Transform":
            matrix = matrix @ placement(node)
        if node.kind in _SHAPES:
            yield from ((points, matrix) for points in own_points(node))
        pending += [(child, matrix, depth + 1) for child in reversed(shown(node))]


def _vrml1_parts(root: Node, scaled: bool) -> Iterator[_Part]:
    """Transforms and coordinates apply to all that follows them, until their Separator ends."""

    @cache
    def shown(node: Node) -> list[Node]:
        children = node.nodes(b"children")
        if node.kind == b"Switch" and node.numbers(b"whichChild", -1)[0] != _ALL_CHILDREN:
            return _chosen(children, node, b"whichChild")
        return children[:1] if node.kind == b"LOD" else children

    @cache
    def placement(node: Node) -> Array:
        if node.kind == b"MatrixTransform":  # It is written for row vectors.
            return node.numbers(b"matrix", *np.eye(4).flat).reshape(4, 4).T
        return _placement(node, node.numbers(b"scaleFactor", 1, 1, 1) if scaled else np.ones(3))

    coordinates = cache(_coordinates)
    matrix, points, visited = np.eye(4), np.empty((0, 3)), 0
    # Several shapes often share one set of coordinates, which must count once.
    seen: set[tuple[int, bytes, int, int]] = set()

    def visit(node: Node, depth: int) -> Iterator[_Part]:
        nonlocal matrix, points, visited
        visited += 1
        check_scene(depth, visited)
        if node.kind in _VRML1_TRANSFORMS:
            matrix = matrix @ placement(node)
        elif node.kind == b"Coordinate3":
            points = coordinates(node)
        elif node.kind in _SHAPES:
            start = int(node.numbers(b"startIndex", 0)[0])
            count = int(node.numbers(b"numPoints", -1)[0])
            if (key := (id(points), matrix.tobytes(), start, count)) not in seen:
                seen.add(key)
                yield points[start : None if count < 0 else start + count], matrix
        outer_matrix, outer_points = matrix, points
        for child in shown(node):
            yield from visit(child, depth + 1)
        if node.kind in (b"Separator", b"WWWAnchor"):
            matrix, points = outer_matrix, outer_points
        elif node.kind == b"TransformSeparator":
            matrix = outer_matrix

    return visit(root, 0)


def read_wrl(path: Path) -> Array:
    text = path.read_bytes()
    if text.startswith(b"\x1f\x8b"):  # The standard lets a .wrl file be gzipped.
        with gzip.open(path) as stream:
            check_bytes(stream.seek(MOST_BYTES + 1))  # Measures it without keeping it.
            stream.seek(0)
            text = stream.read()
    header = re.search(rb"#VRML\s+V([12])\.0[^\r\n]*((?:\s*#[^\r\n]*)*)", text[:1000])
    if not header:
        raise NoFaceError("it does not begin with '#VRML V1.0' or '#VRML V2.0'")
    root = parse(text[header.start() :], version := int(header[1]))
    # Minolta's VIVID software writes millimetres, under a scaleFactor that is only for display.
    parts = _vrml1_parts(root, b"VIVID" not in header[2]) if version == 1 else _vrml2_parts(root)
    found, count = [], 0
    for points, matrix in parts:
        check_points(count := count + len(points))
        found.append((points, matrix))
    if not count:
        raise NoFaceError("it shows no IndexedFaceSet or PointSet with points of its own")
    return np.vstack([points @ matrix[:3, :3].T + matrix[:3, 3] for points, matrix in found])
