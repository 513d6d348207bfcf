"""Options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

Threads = Annotated[
    int | None, Option(min=1, max=4096, help="Threads a rank. [default: its cores]")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Verbatim = Annotated[
    bool, Option("--verbatim", help="Put no apostrophe before names that look like formulas.")
]
Force = Annotated[bool, Option("--force", help="Replace a read-only file, or one of another kind.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw to PNG, SVG or PDF.")]


def command_group() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
