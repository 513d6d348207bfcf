"""Reads text as dates, once for each order of day, month and year, and as times of day."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Array, Doubles

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|[a-z]{1,2}[sde]t)? ?(?:[-+]\d\d?(?::?\d\d)?)?(?: ?\[[\w/]+\])?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<first>\d{{4}}|\d\d?|{_NAME})(?:st|nd|rd|th)?(?P<mark>[-/. ]|[.,] )"
    rf"(?P<middle>\d{{4}}|\d\d?|{_NAME})(?:st|nd|rd|th)?"
    rf"(?:(?:[-/. ]|\.?,? )(?P<last>\d{{4}}|\d\d?)\.?(?:(?:t|,? | at ){_CLOCK}|z)?)?$"
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)t(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3t\4:\5:\6"
_ISO = r"^\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d)?)?$"
DATE_FORM, TIME_FORM = f"{_DATE}|{_COMPACT[0]}", f"^{_CLOCK}$"


def date_readings(text: pa.Array) -> dict[str, Doubles]:
    """By order of the fields, each lower-case cell's seconds since 1970, or NaN.

    A cell whose form shows its order, such as an ISO date, has the same value in every reading.
    """
    if pc.all(pc.match_substring_regex(text, _ISO)).as_py():
        with suppress(pa.ArrowInvalid):  # Arrow is quicker, but cannot say which day is no date.
            seconds = pc.utf8_upper(text).cast(pa.timestamp("s")).cast(pa.int64())
            return dict.fromkeys(("dmy", "mdy", "ymd"), np.asarray(seconds, float))
    parts = _parts(pc.replace_substring_regex(text, *_COMPACT), _DATE)
    fields = parts["first"], parts["middle"], parts["last"]
    a, b, c = map(_number, fields)
    a_digits, b_digits, c_digits = (
        np.where(np.isnan(value), 0, pc.binary_length(field))
        for value, field in zip((a, b, c), fields, strict=True)
    )
    a_month, b_month = (
        _number(pc.index_in(pc.utf8_slice_codeunits(field, 0, 3), pa.array(_MONTHS))) + 1
        for field in fields[:2]
    )
    a_named, b_named = ~np.isnan(a_month), ~np.isnan(b_month)
    a_month, b_month = np.fmax(a_month, a), np.fmax(b_month, b)
    dashed, dotted = (np.asarray(pc.starts_with(parts["mark"], mark)) for mark in "-.")
    no_day = c_digits == 0

    ymd = _days(_year(a, a_digits), b_month, np.where(no_day, 1, c))
    dmy = _days(_year(c, c_digits), b_month, a)
    mdy = _days(_year(c, c_digits), a_month, b)
    month_year = _days(_year(b, b_digits), a_month, np.ones(len(text)))
    forms = [
        (a_digits == 4, np.where(no_day & (b_digits == 1), np.nan, ymd)),
        (no_day, np.where(a_named | ((b_digits == 4) & ~dashed), month_year, np.nan)),
        (a_named, mdy),
        (b_named | dotted, dmy),
    ]
    # A year of two digits comes first only between dashes.
    orders = {"dmy": dmy, "mdy": mdy, "ymd": np.where(dashed, ymd, np.nan)}
    clock, (cases, values) = _seconds(parts), zip(*forms, strict=True)
    return {
        order: 86_400 * np.select(cases, values, days) + clock for order, days in orders.items()
    }


def time_readings(text: pa.Array) -> dict[str, Doubles]:
    """The one reading of each lower-case cell as seconds since midnight, or NaN."""
    parts = _parts(text, TIME_FORM)
    timed = pc.or_(pc.not_equal(parts["minute"], ""), pc.not_equal(parts["half"], ""))
    return {"": np.where(timed, _seconds(parts), np.nan)}


def _parts(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(text, pattern)
    return {f.name: part.fill_null("") for f, part in zip(found.type, found.flatten(), strict=True)}


def _number(field: pa.Array) -> Doubles:
    if pa.types.is_string(field.type):
        digits = pc.and_(pc.greater_equal(field, "0"), pc.less(field, ":"))
        field = pc.if_else(digits, field, "nan")
    return np.asarray(field.cast(pa.float64()))


def _year(value: Doubles, digits: Array) -> Doubles:
    """Two digits mean 1969 to 2068, as in POSIX."""
    century = np.where(value < 69, 2000, 1900)
    return np.select([digits == 4, digits == 2], [value, value + century], np.nan)


def _days(year: Doubles, month: Doubles, day: Doubles) -> Doubles:
    """Days since 1970, or NaN where the calendar has no such day."""
    valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    start, stop = ((months + n).astype("M8[M]").astype("M8[D]").astype(np.int64) for n in (0, 1))
    return np.where(valid & (day <= stop - start), start + day - 1, np.nan)


def _seconds(parts: dict[str, pa.Array]) -> Doubles:
    fields = parts["hour"], parts["minute"], pc.replace_substring(parts["second"], ",", ".")
    hour, minute, second = (np.nan_to_num(_number(field)) for field in fields)
    am, pm = (np.asarray(pc.equal(parts["half"], half)) for half in "ap")
    valid = (hour <= np.where(am | pm, 12, 24)) & (minute < 60) & (second < 61)
    seconds = 3600 * np.where(am | pm, hour % 12 + 12 * pm, hour) + 60 * minute + second
    return np.where(valid & (seconds < 86_401), seconds, np.nan)
