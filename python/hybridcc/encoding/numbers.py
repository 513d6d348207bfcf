"""Reads text as numbers, once with a decimal point and once with a decimal comma."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Doubles

_CURRENCY = r"(?:[a-z]{0,2}\$|\p{Sc}|usd|eur|gbp|chf|jpy)"
NUMBER_FORM = (
    rf"^(?P<before>(?:[-+(] ?)?(?:{_CURRENCY} ?[-+(]?)?)"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.])?(?:e[-+]?\d+)?|inf|infinity)"
    rf"(?P<after>\)?(?: ?(?:%|{_CURRENCY}))?[-)]?)$"
)
# Thousands are grouped by threes, or as in India.
_WHOLE = r"\d+|[1-9]\d{0,2}(?:(?:G\d{3})+|(?:[ ']\d{3})+)|[1-9]\d?(?:G\d\d)+G\d{3}"
_DIGITS = rf"^(?:(?:(?:{_WHOLE})(?:D\d*)?|D\d+)(?:e[-+]?\d+)?|inf|infinity)$"


def plain_numbers(cells: pa.ChunkedArray) -> Doubles | None:
    """None unless every cell is null or a number as programs write it."""
    try:
        cells[:64].cast(pa.float64())  # A cast that fails still visits every cell, and slowly.
        return np.array(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def number_readings(text: pa.Array) -> dict[str, Doubles]:
    """By decimal mark, the value of each lower-case cell, or NaN where it has none."""
    before, digits, after = (p.fill_null("") for p in pc.extract_regex(text, NUMBER_FORM).flatten())
    dress = pc.binary_join_element_wise(before, after, "")
    signs = pc.replace_substring_regex(dress, r"[^-+()]", "")
    sign = np.array([1, 1, -1, -1, np.nan])[
        pc.index_in(signs, pa.array(["", "+", "-", "()"])).fill_null(4).to_numpy()
    ]
    readings = {}
    for mark, group in ".,", ",.":
        valid = pc.match_substring_regex(
            digits, _DIGITS.replace("D", f"[{mark}]").replace("G", f"[{group}]")
        )
        bare = pc.replace_substring_regex(pc.if_else(valid, digits, "nan"), f"[{group}' ]", "")
        readings[mark] = sign * pc.replace_substring(bare, mark, ".").cast(pa.float64()).to_numpy()
    # Those who put these signs first write decimal points, so $1,096 is not in doubt.
    pointed = np.asarray(pc.match_substring_regex(before, "^[-+( ]*[$£¥₹]"))
    readings[","] = np.where(pointed & ~np.isnan(readings["."]), readings["."], readings[","])
    return readings
