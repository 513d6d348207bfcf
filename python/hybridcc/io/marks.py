"""A file's decimal mark, which settles the cells that are ambiguous alone, such as 1,234."""

import pyarrow as pa
import pyarrow.compute as pc

_BEFORE, _AFTER = r"^([^\pL\d.,]*", r"([^\pL\d.,]*)$"  # Room for signs, currencies and spaces.
_GROUP = r"[1-9]\d{0,2}[M]\d{3})"
_DECIMAL = r"(?:\d{1,3}(?:[^M\d]\d{3})+|\d*)[M]\d+(?:[eE][-+]?\d+)?)"


def _pattern(digits: str, mark: str) -> str:
    return _BEFORE + digits.replace("M", mark) + _AFTER


def in_doubt(cells: pa.Array, mark: str) -> pa.Array:
    """Where this mark could be a decimal mark or a thousands separator."""
    return pc.match_substring_regex(cells, _pattern(_GROUP, mark))


def shows(cells: pa.Array, mark: str) -> bool:
    """Whether some cell surely has this decimal mark."""
    decimal = cells.filter(pc.match_substring_regex(cells, _pattern(_DECIMAL, mark)))
    return not pc.all(in_doubt(decimal, mark), min_count=0).as_py()


def settle(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Give the ambiguous cells of a column of numbers a last zero, as in 1,234.0 or 1,2340."""
    if not mark or cells.type != pa.string():
        return cells
    group, distinct = ".,".replace(mark, ""), pc.unique(cells)
    if not pc.any(in_doubt(distinct, "," + group)).as_py() or shows(distinct, group):
        return cells
    if pc.mean(pc.match_substring_regex(distinct, r"^\PL*$")).as_py() < 0.5:
        return cells  # These are categories, which must stay as typed.
    cells = pc.replace_substring_regex(cells, _pattern(_GROUP, mark), r"\10\2")
    return pc.replace_substring_regex(cells, _pattern(_GROUP, group), rf"\1{mark}0\2")
