"""Writes figures to files."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from hybridcc.io.atomic import replacing
from hybridcc.io.outputs import Kind, has_mark

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
# Matplotlib names itself in every format but JPEG, which gets this comment.
_JPEG_COMMENT = b"Plotted by hybridcc"
_PLOT = Kind(
    "plot",
    has_mark(
        b"Software\0Matplotlib", b"<dc:title>Matplotlib", b"/Creator (Matplotlib", _JPEG_COMMENT
    ),
)


def format_of(path: Path) -> str:
    kind = path.suffix[1:].lower()
    if kind not in _FORMATS:
        raise ValueError(f"{path}: a plot's name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def output(path: Path) -> tuple[Path, Kind]:
    """A plot as an entry for `check_outputs`. A name of no known format is refused."""
    format_of(path)
    return path, _PLOT


def save(figure: Figure, path: Path, mode: int | None = None) -> None:
    kind = format_of(path)
    more: dict[str, Any] = (
        {"pil_kwargs": {"comment": _JPEG_COMMENT}} if kind in ("jpg", "jpeg") else {}
    )
    with replacing(path, mode) as stream:
        figure.savefig(stream, format=kind, dpi=130, **more)
