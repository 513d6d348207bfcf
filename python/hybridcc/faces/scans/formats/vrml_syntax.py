"""Parses VRML 1 or 2 into a graph of nodes, with USE resolved and prototypes expanded."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError
from hybridcc.faces.scans.formats.limits import MOST_NODES, check_scene
from hybridcc.faces.scans.formats.text import not_a_number, read_numbers

MOST_WORDS = 20 * MOST_NODES  # A run of numbers is one word.

_STRING = rb'"(?:[^"\\]|\\.)*+"?'  # An open one ends with the file, or every quote would scan it.
_STRING_OR_COMMENT = re.compile(_STRING + rb"|#[^\r\n]*", re.S)
# A whole run of numbers is one token, so that NumPy can convert it. Names cannot start like one.
_TOKEN = re.compile(rb"(?:[-+.\d][-+.\w]*+[\s,]*+)++|[{}\[\]]|[^\s,{}\[\]]+")
# A comma is white space in VRML, so "1,5 2,5 3,5" would pass for two points.
_DECIMAL_COMMAS = re.compile(rb"(?<![^\s])([-+]?\d++,\d++)(?:[ \t]++[-+]?\d++,\d++){2}(?!,\d)")


@dataclass(eq=False)
class _Run:
    """Numbers, which are converted only if they are needed."""

    text: bytes

    @cached_property
    def numbers(self) -> Array:
        if b"." not in self.text and (commas := _DECIMAL_COMMAS.search(self.text)):
            raise not_a_number(commas[1].decode())
        return read_numbers(self.text.replace(b",", b" "))


@dataclass(eq=False)
class Node:
    kind: bytes
    fields: dict[bytes, list[Any]] = field(default_factory=dict)
    # Inside a prototype, `IS` ties a field to a parameter.
    parameters: dict[bytes, bytes] = field(default_factory=dict)

    def numbers(self, name: bytes, *default: float) -> Array:
        """A field that has a default must have as many numbers as that."""
        runs = [value.numbers for value in self.fields.get(name, []) if isinstance(value, _Run)]
        numbers = np.concatenate(runs) if runs else np.array(default, float)
        if default and len(numbers) != len(default):
            raise NoFaceError(f"a {name.decode()} has {len(numbers)} numbers, not {len(default)}")
        return numbers

    def nodes(self, name: bytes) -> list["Node"]:
        return [value for value in self.fields.get(name, []) if isinstance(value, Node)]


def parse(text: bytes, version: int) -> Node:
    """A node whose children are the file's top-level nodes."""
    return _Parser(text, version).body(b"", b"", 0)


class _Parser:
    def __init__(self, text: bytes, version: int) -> None:
        # A no-break space would join a node's type, and the node would be skipped as unknown.
        plain = _STRING_OR_COMMENT.sub(b" ", text).replace("\xa0".encode(), b" ")
        self.tokens = (match[0] for match in _TOKEN.finditer(plain))
        self.ahead = next(self.tokens, b"")
        self.version = version
        self.named: dict[bytes, Node] = {}
        self.prototypes: dict[bytes, tuple[Node, Node]] = {}
        self.count = self.words = 0

    def spend(self, words: int) -> None:
        self.words += words
        if self.words > MOST_WORDS:
            raise NoFaceError(f"it exceeds the limit of {MOST_WORDS:,} words")

    def take(self) -> bytes:
        self.spend(1)
        token, self.ahead = self.ahead, next(self.tokens, b"")
        return token

    def new_node(self, kind: bytes, depth: int) -> Node:
        self.count += 1
        check_scene(depth, self.count)
        return Node(kind)

    def body(self, kind: bytes, closer: bytes, depth: int) -> Node:
        """Read up to `closer`. A word starts a field, which gets the numbers and nodes after it.

        Without a `kind`, it is a list of statements, which has no fields.
        """
        node, name, label, in_list = self.new_node(kind, depth), b"children", None, False
        while (token := self.take()) != closer or in_list:
            # The children of a VRML 1 node follow its fields, with no name of their own.
            holder = b"children" if self.version == 1 else name
            if token in (b"", b"}"):
                raise NoFaceError("it is truncated, or its braces do not match")
            if token in (b"[", b"]"):
                in_list = token == b"["
                node.fields.setdefault(name, [])
            elif token == b"DEF":
                label = self.take()
            elif token == b"USE":
                if (used := self.take()) not in self.named:
                    shown = used[:30].decode(errors="replace")
                    raise NoFaceError(f"it uses {shown!r} before defining it")
                node.fields.setdefault(holder, []).append(self.named[used])
            elif token == b"PROTO":
                self.define_prototype(depth + 1)
            elif token == b"IS":
                node.parameters[name] = self.take()
            elif token == b"{":
                raise NoFaceError("a node has no type")
            elif token[0] in b"+-.0123456789":
                node.fields.setdefault(name, []).append(_Run(token))
            elif self.ahead == b"{":
                self.take()
                child = self.expanded(self.body(token, b"}", depth + 1), depth + 1)
                node.fields.setdefault(holder, []).append(child)
                if label is not None:
                    self.named[label], label = child, None
            elif in_list and name == b"point":
                raise not_a_number(token.decode(errors="replace"))
            elif kind:
                node.fields.setdefault(name := token, [])
        return node

    def define_prototype(self, depth: int) -> None:
        def part(kind: bytes, opener: bytes, closer: bytes) -> Node:
            if self.take() != opener:
                raise NoFaceError("a PROTO lacks its parameters or its body")
            return self.body(kind, closer, depth)

        name, outer = self.take(), self.named
        self.named = {}  # A prototype's names are its own.
        # In "field SFVec3f size 1 1 1", the last word gets the value, as in any node.
        defaults, definition = part(b"PROTO", b"[", b"]"), part(b"", b"{", b"}")
        self.named = outer
        # Only the first node of the definition is shown.
        self.prototypes[name] = defaults, next(iter(definition.nodes(b"children")), Node(b""))

    def expanded(self, instance: Node, depth: int) -> Node:
        """For an instance of a prototype, a copy of the definition with its arguments filled in."""
        if instance.kind not in self.prototypes:
            return instance
        defaults, definition = self.prototypes[instance.kind]
        copies: dict[Node, Node] = {}

        def copy(node: Node, depth: int) -> Node:
            if node in copies:
                return copies[node]
            self.spend(sum(1 + len(values) for values in node.fields.values()))
            new = copies[node] = self.new_node(node.kind, depth)
            for name, values in node.fields.items():
                new.fields[name] = [
                    copy(v, depth + 1) if isinstance(v, Node) else v for v in values
                ]
            for name, parameter in node.parameters.items():
                if parameter in instance.parameters:  # An enclosing prototype will supply it.
                    new.parameters[name] = instance.parameters[parameter]
                else:
                    given = instance if parameter in instance.fields else defaults
                    new.fields[name] = given.fields.get(parameter, [])
                    self.spend(len(new.fields[name]))
            return new

        return copy(definition, depth)
