"""What a date or a time of day says, apart from its place in time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_HOUR, _DAY, _YEAR = 3600, 86_400, 31_556_952  # Seconds.
_GRID = 2.0**20


class Part(NamedTuple):
    # From seconds since 1970, in an array or in an ONNX graph. NaN stays NaN.
    of: Callable[[Any], Any]
    # Until a cycle has come round again, it only stands in for the trend, and misleads later on.
    least_span: float
    categories: int = 0  # 0 for a quantity.


def _whole(value: Any, divisor: float) -> Any:
    return np.floor(value / divisor)


def _rest(value: Any, divisor: float) -> Any:
    return value - divisor * _whole(value, divisor)


def _wave(period: float, phase: float = 0) -> Callable[[Any], Any]:
    """A sine, since older ONNX Runtimes have no cosine of doubles.

    It is rounded, or a fit would learn from the last bits of values such as sin π, which vary.
    """

    def wave(seconds: Any) -> Any:
        exact = np.sin(_rest(seconds, period) * (2 * np.pi / period) + phase)
        return np.floor(exact * _GRID + 0.5) / _GRID

    return wave


def _since_march(seconds: Any) -> tuple[Any, Any]:
    """The whole months since 1 March, and the days left over. Leap days then end the years."""
    days = _rest(_whole(seconds, _DAY) + 719_468, 146_097)  # Into a cycle of 400 years.
    years = _whole(days - _whole(days, 1460) + _whole(days, 36_524) - _whole(days, 146_096), 365)
    days = days - (365 * years + _whole(years, 4) - _whole(years, 100))
    months = _whole(5 * days + 2, 153)  # Five months have 153 days.
    return months, days - _whole(153 * months + 2, 5)


PARTS = {
    "trend": Part(lambda seconds: seconds, 0),
    "hour": Part(lambda seconds: _whole(_rest(seconds, _DAY), _HOUR), 2 * _DAY, 24),
    "day_sine": Part(_wave(_DAY), 2 * _DAY),
    "day_cosine": Part(_wave(_DAY, np.pi / 2), 2 * _DAY),
    "weekday": Part(lambda seconds: _rest(_whole(seconds, _DAY) + 3, 7), 13 * _DAY, 7),
    "day": Part(lambda seconds: _since_march(seconds)[1], 60 * _DAY),
    "year_sine": Part(_wave(_YEAR), 0.9 * _YEAR),
    "year_cosine": Part(_wave(_YEAR, np.pi / 2), 0.9 * _YEAR),
    "month": Part(lambda seconds: _rest(_since_march(seconds)[0] + 2, 12), 1.5 * _YEAR, 12),
}
TIME_OF_DAY = ("trend", "hour", "day_sine", "day_cosine")


def parts_for(span_seconds: float) -> tuple[str, ...]:
    return tuple(name for name, part in PARTS.items() if span_seconds >= part.least_span)
