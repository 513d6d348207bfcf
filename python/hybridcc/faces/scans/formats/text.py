"""Numbers written as text. An error quotes the word that is not one."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array
from hybridcc.faces.errors import NoFaceError

Lines = Iterator[re.Match[str]]

_NUMBER = r"[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?+|nan|inf(?:inity)?)"
_OTHER_WORD = re.compile(rf"(?<!\S)(?!{_NUMBER}(?!\S))\S+", re.I | re.A)
_DATA_LINE = re.compile(r"^[^\S\n]*+[^\s#].*", re.M)
_END_MARK = -1.25e300


def read_text(path: Path) -> str:
    """Comments come in any encoding, and the rest is ASCII."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def data_lines(text: str, start: int = 0) -> Lines:
    """The lines that are neither blank nor comments."""
    return _DATA_LINE.finditer(text, start)


def not_a_number(word: str, line: int | None = None) -> NoFaceError:
    subject = f"line {line}" if line else "it"
    if re.fullmatch(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", word):
        return NoFaceError(
            f"{subject} has decimal commas, as in {word[:30]!r}; export it with decimal points"
        )
    return NoFaceError(f"{subject} has {word[:30]!r} where a number should be")


def read_numbers(words: bytes, first_line: int | None = None) -> Array:
    """Every word as a number, wherever the lines break."""
    try:
        # Older NumPy only warns, and stops at a bad word. The mark shows that it reached the end.
        numbers = np.fromstring(b"%s %r" % (words, _END_MARK), sep=" ")
        if len(numbers) and numbers[-1] == _END_MARK:
            return numbers[:-1]
    except ValueError:
        pass
    text = words.decode(errors="replace")
    if not (word := _OTHER_WORD.search(text)):
        raise NoFaceError("its numbers are damaged")
    raise not_a_number(word[0], first_line and first_line + text.count("\n", 0, word.start()))


def read_columns(lines: Lines, columns: Sequence[int] = (0, 1, 2)) -> Array:
    """These words of each line, as numbers. A backslash continues a line."""
    if (line := next(lines, None)) is None:
        return np.empty((0, len(columns)))

    def feed(first: re.Match[str]) -> Iterator[str]:
        nonlocal line
        for line in chain([first], lines):
            yield line[0].replace("\\\n", " ")

    try:
        return np.loadtxt(feed(line), usecols=columns, ndmin=2)
    except ValueError as error:
        # NumPy converts each line before it asks for the next, so the last one is at fault.
        number = line.string.count("\n", 0, line.start()) + 1
        words = line[0].partition("#")[0].replace("\\\n", " ").split()
        if word := _OTHER_WORD.search(" ".join(words[i] for i in columns if i < len(words))):
            raise not_a_number(word[0], number) from error
        raise NoFaceError(f"line {number} has too few numbers for a point") from error
