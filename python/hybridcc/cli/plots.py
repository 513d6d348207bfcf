"""Writes figures to files."""

from pathlib import Path

from matplotlib.figure import Figure

from hybridcc.io.atomic import replacing

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


def format_of(path: Path) -> str:
    kind = path.suffix[1:].lower()
    if kind not in _FORMATS:
        raise ValueError(f"{path}: a plot's name must end in one of .{', .'.join(_FORMATS)}")
    return kind


def save(figure: Figure, path: Path, mode: int | None = None) -> None:
    with replacing(path, mode) as stream:
        figure.savefig(stream, format=format_of(path), dpi=130)
