"""The pieces of the page."""

import textwrap
from collections.abc import Iterable


def table(*rows: Iterable[object]) -> str:
    """The first row is the header."""
    header, *body = (list(map(str, row)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def prose(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)


def percent(share: float, goal: float = 0, digits: int = 2) -> str:
    return marked(f"{share:.{digits}%}", share >= goal)


def marked(figure: str, meets_goal: bool) -> str:
    return figure if meets_goal else f"**{figure}**"


def verdict(claim: str, holds: object) -> str:
    return f"The claim that {claim} {'holds' if holds else 'does not hold'} here."
