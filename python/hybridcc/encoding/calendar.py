"""What a date or a time of day says, apart from its place in time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hybridcc.arrays import Doubles

_HOUR, _DAY, _YEAR = 3600, 86_400, 31_556_952  # Seconds.


class Part(NamedTuple):
    of: Callable[[Doubles], Doubles]  # From seconds since 1970. NaN stays NaN.
    # Until a cycle has come round again, it only stands in for the trend, and misleads later on.
    least_span: float
    categories: int = 0  # 0 for a quantity.


def _wave(function: np.ufunc, period: float) -> Callable[[Doubles], Doubles]:
    return lambda seconds: function(seconds % period * (2 * np.pi / period))


def _months(seconds: Doubles) -> np.ndarray:
    return np.nan_to_num(seconds).astype("datetime64[s]").astype("datetime64[M]")


PARTS = {
    "trend": Part(lambda seconds: seconds, 0),
    "hour": Part(lambda seconds: seconds % _DAY // _HOUR, 2 * _DAY, 24),
    "day_sine": Part(_wave(np.sin, _DAY), 2 * _DAY),
    "day_cosine": Part(_wave(np.cos, _DAY), 2 * _DAY),
    "weekday": Part(lambda seconds: (seconds // _DAY + 3) % 7, 13 * _DAY, 7),
    "day": Part(lambda s: (s - _months(s).astype("datetime64[s]").astype(int)) // _DAY, 60 * _DAY),
    "year_sine": Part(_wave(np.sin, _YEAR), 0.9 * _YEAR),
    "year_cosine": Part(_wave(np.cos, _YEAR), 0.9 * _YEAR),
    "month": Part(lambda s: _months(s).astype(int) % 12 + 0 * s, 1.5 * _YEAR, 12),
}
TIME_OF_DAY = ("trend", "hour", "day_sine", "day_cosine")


def parts_for(span_seconds: float) -> tuple[str, ...]:
    return tuple(name for name, part in PARTS.items() if span_seconds >= part.least_span)
