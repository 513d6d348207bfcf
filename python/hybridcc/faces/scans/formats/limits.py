"""Sizes beyond which a scan is refused. Real ones have up to half a million points."""

from hybridcc.faces.errors import NoFaceError

MOST_BYTES = 1 << 30
MOST_POINTS = 20_000_000
MOST_NODES = 100_000
MOST_DEPTH = 100


def check_bytes(count: int) -> None:
    if count > MOST_BYTES:
        raise NoFaceError(f"it is too large; the limit is {MOST_BYTES >> 30} GiB")


def check_points(count: int) -> None:
    if count > MOST_POINTS:
        raise NoFaceError(f"it has {count:,} points, and the limit is {MOST_POINTS:,}")


def check_scene(depth: int, nodes: int) -> None:
    if depth > MOST_DEPTH or nodes > MOST_NODES:
        raise NoFaceError(f"it exceeds the limit of {MOST_NODES:,} nodes, nested {MOST_DEPTH} deep")


def check_length(found: int, needed: int) -> None:
    if found < needed:
        raise NoFaceError("it is truncated")
