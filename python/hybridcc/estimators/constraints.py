"""What values a parameter may take."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """Like scikit-learn's, it is caught as either."""


class Constraint(NamedTuple):
    words: str
    holds: Callable[[Any], bool]

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(
            f"{self.words} or {other.words}", lambda v: self.holds(v) or other.holds(v)
        )


def instance(words: str, *kinds: type) -> Constraint:
    return Constraint(words, lambda value: isinstance(value, kinds))


def one_of(*options: str | int) -> Constraint:
    words = f"one of {', '.join(map(repr, options))}"
    return Constraint(words, lambda value: isinstance(value, str | Integral) and value in options)


def whole(low: int, high: float = math.inf) -> Constraint:
    words = f"an int from {low}" + (f" to {high:,}" if high < math.inf else " up")
    return Constraint(
        words, lambda value: isinstance(value, Integral) and low <= int(value) <= high
    )


def number(brackets: str, low: float, high: float) -> Constraint:
    """`brackets` are those of an interval, as in "(]"."""

    def holds(value: Any) -> bool:
        ends = [end for end, mark in zip((low, high), brackets, strict=True) if mark in "[]"]
        return isinstance(value, Real) and (low < float(value) < high or value in ends)

    return Constraint(f"a number in {brackets[0]}{low}, {high}{brackets[1]}", holds)


NONE = instance("None", type(None))
BOOLEAN = instance("a bool", bool, np.bool_)
SEQUENCE = Constraint("a sequence", lambda v: hasattr(v, "__len__") and not isinstance(v, str))
POSITIVE = whole(1)
COMMON = {
    "n_threads": whole(1, 4096) | NONE,
    "verbose": BOOLEAN | whole(0),
    "comm": instance("anything", object),
    "random_state": whole(0, 2**32 - 1) | instance("a RandomState", np.random.RandomState) | NONE,
}


def check(owner: str, parameters: Mapping[str, Any], constraints: Mapping[str, Constraint]) -> None:
    for name, constraint in constraints.items():
        if not constraint.holds(value := parameters[name]):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {constraint.words}. "
                f"Got {value!r} instead."
            )
