"""The vertices of a VRML 2 (VRML97) file, moved by the Transform nodes around them."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import MOST_BYTES, check_bytes, check_points

MOST_DEPTH = 100
MOST_NODES = 100_000
MOST_WORDS = 20 * MOST_NODES  # A run of numbers is one word.

_STRING = rb'"(?:[^"\\]|\\.)*+"?'  # An open one ends with the file, or every quote would scan it.
_STRING_OR_COMMENT = re.compile(_STRING + rb"|#[^\r\n]*", re.S)
# A whole run of numbers is one token, so that NumPy can convert it. Names cannot start like one.
_TOKEN = re.compile(rb"(?:[-+.\d][-+.\w]*+\s*+)++|[{}\[\]]|[^\s{}\[\]]+")


@dataclass(eq=False)
class _Node:
    kind: bytes
    fields: dict[bytes, list[Any]] = field(default_factory=dict)

    def numbers(self, name: bytes, *default: float) -> Array:
        runs = [value for value in self.fields.get(name, []) if isinstance(value, bytes)]
        return np.fromstring(b" ".join(runs), sep=" ") if runs else np.array(default, float)

    def nodes(self, name: bytes) -> list["_Node"]:
        return [value for value in self.fields.get(name, []) if isinstance(value, _Node)]


class _Parser:
    def __init__(self, text: bytes) -> None:
        plain = _STRING_OR_COMMENT.sub(b" ", text).replace(b",", b" ")
        self.tokens = (match[0] for match in _TOKEN.finditer(plain))
        self.ahead = next(self.tokens, b"")
        self.named: dict[bytes, _Node] = {}
        self.count = self.words = 0

    def take(self) -> bytes:
        self.words += 1
        if self.words > MOST_WORDS:
            raise NoFaceError(f"it exceeds the limit of {MOST_WORDS:,} words")
        token, self.ahead = self.ahead, next(self.tokens, b"")
        return token

    def body(self, kind: bytes, closer: bytes, depth: int) -> _Node:
        """Read up to `closer`. A word starts a field, which gets the numbers and nodes after it."""
        self.count += 1
        _check_size(depth, self.count)
        node, label = _Node(kind), None
        values = node.fields[b"children"] = []
        while (token := self.take()) != closer:
            if token in (b"", b"}"):
                raise NoFaceError("it is truncated, or its braces do not match")
            if token == b"DEF":
                label = self.take()
            elif token == b"USE":
                if (name := self.take()) not in self.named:
                    raise NoFaceError(
                        f"it uses {name.decode(errors='replace')!r} before defining it"
                    )
                values.append(self.named[name])
            elif token == b"PROTO":
                self.skip_prototype(depth)
            elif token == b"{":
                raise NoFaceError("a node has no type")
            elif token[0] in b"+-.0123456789":
                values.append(token)
            elif self.ahead == b"{":
                self.take()
                values.append(self.body(token, b"}", depth + 1))
                if label is not None:
                    self.named[label], label = values[-1], None
            elif token not in (b"[", b"]") and closer:
                values = node.fields.setdefault(token, [])
        return node

    def skip_prototype(self, depth: int) -> None:
        self.take()
        self.body(b"", b"]", depth + 1) if self.take() == b"[" else None
        self.body(b"", b"}", depth + 1) if self.take() == b"{" else None


def _check_size(depth: int, nodes: int) -> None:
    if depth > MOST_DEPTH or nodes > MOST_NODES:
        raise NoFaceError(f"it exceeds the limit of {MOST_NODES:,} nodes, nested {MOST_DEPTH} deep")


def _placement(node: _Node) -> Array:
    """The 4×4 matrix T · C · R · SR · S · SR⁻¹ · C⁻¹ of a Transform node."""

    def turn(name: bytes) -> Array:
        *axis, angle = node.numbers(name, 0, 0, 1, 0)
        return Rotation.from_rotvec(
            np.multiply(axis, angle / (np.linalg.norm(axis) or 1))
        ).as_matrix()

    frame, centre = turn(b"scaleOrientation"), node.numbers(b"center", 0, 0, 0)
    linear = turn(b"rotation") @ frame @ np.diag(node.numbers(b"scale", 1, 1, 1)) @ frame.T
    shift = node.numbers(b"translation", 0, 0, 0) + centre - linear @ centre
    return np.block([[linear, shift[:, None]], [np.zeros(3), 1]])


def _shown(node: _Node) -> list[_Node]:
    if node.kind == b"Switch":
        choice = int(node.numbers(b"whichChoice", -1)[0])
        return node.nodes(b"choice")[choice : choice + 1] if choice >= 0 else []
    return node.nodes(b"children") + node.nodes(b"geometry") + node.nodes(b"level")[:1]


def _own_points(node: _Node) -> Array:
    return next(iter(node.nodes(b"coord")), _Node(b"")).numbers(b"point").reshape(-1, 3)


def _point_sets(root: _Node) -> Iterator[Array]:
    # USE lets a small file describe a vast scene, so the limits apply again here.
    pending, visited, points = [(root, np.eye(4), 0)], 0, 0
    placement, shown, own_points = cache(_placement), cache(_shown), cache(_own_points)
    while pending:
        node, matrix, depth = pending.pop()
        visited += 1
        _check_size(depth, visited + len(pending))
        if node.kind == b"Transform":
            matrix = matrix @ placement(node)
        if node.kind in (b"IndexedFaceSet", b"PointSet"):
            check_points(points := points + len(local := own_points(node)))
            yield local @ matrix[:3, :3].T + matrix[:3, 3]
        pending += [(child, matrix, depth + 1) for child in reversed(shown(node))]


def read_wrl(path: Path) -> Array:
    text = path.read_bytes()
    if text.startswith(b"\x1f\x8b"):  # The standard lets a .wrl file be gzipped.
        with gzip.open(path) as stream:
            check_bytes(stream.seek(MOST_BYTES + 1))  # Measures it without keeping it.
            stream.seek(0)
            text = stream.read()
    if b"#VRML V2.0" not in text[:100]:
        raise NoFaceError("it does not begin with '#VRML V2.0'; only VRML 2 is read")
    return np.vstack([np.empty((0, 3)), *_point_sets(_Parser(text).body(b"", b"", 0))])
