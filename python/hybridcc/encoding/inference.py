"""Finds out what each column of a training table holds, from the rows of all shards."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hybridcc.arrays import Doubles
from hybridcc.encoding import calendar, parsing
from hybridcc.encoding.columns import (
    Column,
    Schema,
    as_numbers,
    as_text,
    ascii_lower,
    category_of,
    kind_of,
)
from hybridcc.encoding.frames import Frame, positions_of
from hybridcc.encoding.parsing import MISSING, Kind, Spelling
from hybridcc.parallel import Workers

T = TypeVar("T")
log = logging.getLogger(__name__)

MOST_CATEGORIES = 1 << 24  # float32 holds their codes exactly.
_ENOUGH_ROWS = 20  # In fewer, a word that comes once may well be a category.
_FEW_VALUES = 32
_NAME_OF_A_KEY = re.compile(r"(?i:(.*[\W_])?id|index|unnamed: 0)|.*[a-z]I[Dd]")


def infer_schema(
    workers: Workers, frame: Frame, weights: Doubles, categorical: Sequence[Any] | None = None
) -> Schema:
    """`categorical` has names, positions, or a truth for each column. A collective call."""
    names, n_columns = _common_layout(workers.shards.allgather((frame.names, *frame.shape)))
    named, names = names is not None, names or [f"x{place}" for place in range(n_columns)]
    forced = _chosen(names, categorical)
    plain = all(workers.shards.allgather(frame.matrix is not None or not frame.n_rows))
    columns = []
    for place, name in enumerate(names):
        if plain and place not in forced and not (named and _NAME_OF_A_KEY.fullmatch(name)):
            columns.append(Column(name))
            continue
        cells = frame.column(place) if frame.n_rows else pa.chunked_array([], pa.null())
        if not weights.all():
            cells = cells.filter(weights > 0)
        columns.append(_Survey(workers, name, cells, weights[weights > 0]).column(place in forced))
    schema = Schema(tuple(columns), named)
    ignored = ", ".join(repr(column.name) for column in columns if column.kind == "ignored")
    if not schema.used:
        raise ValueError(f"there is no column to learn from; {ignored} hardly ever repeats")
    if ignored and workers.comm.rank == 0:
        log.warning("left out, as identifiers or free text that hardly repeats: %s", ignored)
    return schema


def _common_layout(layouts: Sequence[Any]) -> tuple[list[str] | None, int]:
    known = [(rank, names, width) for rank, (names, rows, width) in enumerate(layouts) if rows]
    if not known:
        raise ValueError("X has no rows" if len(layouts) == 1 else "no rank was given any rows")
    first, names, width = known[0]
    for rank, own_names, own_width in known:
        if (own_names, own_width) != (names, width):
            what = "column names" if own_width == width else "numbers of columns"
            raise ValueError(f"ranks {first} and {rank} were given different {what}")
    return names, width


def _chosen(names: list[str], categorical: Sequence[Any] | None) -> set[int]:
    if categorical is None:
        return set()
    wanted = [categorical] if isinstance(categorical, str) else list(categorical)
    if len(wanted) == len(names) and all(isinstance(one, bool | np.bool_) for one in wanted):
        return set(np.flatnonzero(wanted).tolist())
    places = {one for one in wanted if not isinstance(one, str)}
    if not places <= set(range(len(names))):
        raise ValueError(f"categorical_features must be names, or positions below {len(names)}")
    return places | set(positions_of(names, [one for one in wanted if isinstance(one, str)]))


class _Survey:
    """One column's cells on this shard. All methods are collective calls."""

    def __init__(self, workers: Workers, name: str, cells: Any, weights: Doubles) -> None:
        self.workers, self.name, self.cells, self.weights = workers, name, cells, weights

    def column(self, categorical: bool) -> Column:
        kinds = set(self._everywhere(lambda: kind_of(self.cells))) - {"empty"} or {"number"}
        if categorical or "category" in kinds:
            return self._categories(keep=categorical)
        if kinds == {"text"} and self._has_only_words():
            return self._categories()
        spelling: Spelling | None = Spelling(cast(Kind, min(kinds)))
        if "text" in kinds or len(kinds) > 1:
            evidence = self._everywhere(lambda: parsing.survey(self._text.cast(pa.string())))
            spelling = parsing.choose(self.name, clues := sum(evidence, Counter[str]()))
            # A word that recurs among few numbers, as in 1, 2, 3+, is a category and not a slip.
            if spelling is None or (clues["word"] > 1 and len(self._counts[0]) <= _FEW_VALUES):
                return self._categories()
        assert spelling is not None
        if spelling.kind == "number":
            return Column(self.name, "ignored" if self._is_a_key(spelling) else "number", spelling)
        if spelling.kind == "time":
            return Column(self.name, "time", spelling, parts=calendar.TIME_OF_DAY)
        ends = np.concatenate(self._everywhere(lambda: self._distinct(spelling)[[0, -1]]))
        span = np.ptp(ends[~np.isnan(ends)]) if np.isfinite(ends).any() else 0
        zone = max(self._everywhere(lambda: getattr(self.cells.type, "tz", None) or ""))
        return Column(self.name, "date", spelling, parts=calendar.parts_for(span), zone=zone)

    def _has_only_words(self) -> bool:
        """A short cut for a column of few values. Surveying one takes several times as long."""
        if not all(
            self._everywhere(
                lambda: parsing.are_words(self._text[:1].to_pylist()) or not len(self.cells)
            )
        ):
            return False
        words = self._counts[0]
        return len(words) <= 1000 and parsing.are_words(words.to_pylist())

    def _everywhere(self, find: Callable[[], T]) -> list[T]:
        with self.workers.shards.together():
            mine = find()
        return self.workers.shards.allgather(mine)

    @cached_property
    def _text(self) -> pa.ChunkedArray:
        return as_text(self.name, self.cells)

    def _distinct(self, spelling: Spelling) -> Doubles:
        values = np.unique(as_numbers(self.name, self.cells, spelling))
        return values[~np.isnan(values)] if np.isfinite(values).any() else np.array([np.nan])

    def _is_a_key(self, spelling: Spelling) -> bool:
        """Distinct whole numbers may be a count of days, so the name must agree."""
        if not _NAME_OF_A_KEY.fullmatch(self.name):
            return False
        found = self._everywhere(lambda: (self._distinct(spelling), len(self.cells)))
        values, rows = np.unique(np.concatenate([v for v, _ in found])), sum(n for _, n in found)
        whole = (np.nan_to_num(values) % 1 == 0).all()
        return bool(whole and len(values) > max(0.9 * rows, _ENOUGH_ROWS))

    @cached_property
    def _counts(self) -> tuple[pa.Array, Doubles, Doubles]:
        """Each distinct text, with its weight and its rows."""

        def tally(text: pa.ChunkedArray, *values: Doubles) -> Any:
            coded = text.combine_chunks().dictionary_encode()
            return coded.dictionary, *(np.bincount(np.asarray(coded.indices), v) for v in values)

        parts = self._everywhere(
            lambda: tally(self._text, self.weights, np.ones(len(self.weights)))
        )
        words, *values = zip(*parts, strict=True)
        return (
            parts[0]
            if len(parts) == 1
            else tally(pa.chunked_array(words), *map(np.concatenate, values))
        )

    def _oddly_padded(self) -> list[str]:
        """The cells that have tabs or the like around them."""
        if (
            self.cells.type != self._text.type
            or not pc.any(pc.not_equal(self.cells, self._text)).as_py()
        ):
            return []
        words = (word.strip(" ") for word in pc.unique(self.cells).drop_null().to_pylist())
        return [word for word in words if word != word.strip()]

    def _categories(self, keep: bool = False) -> Column:
        counts, weights, repeats = self._counts
        rows = repeats[~parsing.is_missing(pc.utf8_lower(counts))].sum()
        if not keep and len(counts) > max(0.9 * rows, _ENOUGH_ROWS):
            return Column(self.name, "ignored")
        if len(counts) > MOST_CATEGORIES:
            raise ValueError(f"column {self.name!r} has over {MOST_CATEGORIES:,} categories")
        totals: dict[str, float] = defaultdict(float)
        aliases = sorted(set[str]().union(*self._everywhere(self._oddly_padded)))
        for word, weight in sorted(zip(counts.to_pylist(), weights.tolist(), strict=True)):
            totals[category := category_of(word)] += weight
            if category not in (word, ascii_lower(word)):
                aliases.append(word)
        # Rounding keeps the order in which weights were added from breaking a tie.
        order = sorted(totals, key=lambda word: (-np.float32(totals[word]), word not in MISSING))
        return Column(self.name, "category", categories=tuple(order), aliases=tuple(aliases))
