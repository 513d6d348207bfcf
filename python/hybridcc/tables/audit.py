"""Counts the cells of a table that a model cannot take at face value."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.parallel import Communicator
from hybridcc.wording import count

log = logging.getLogger(__name__)

_MOST_NAMED = 8


@dataclass
class Audit:
    """The counters are by column."""

    path: Path
    empty_rows: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)

    def add(self, encoder: InputEncoder, slots: Array) -> None:
        low, high = _ranges(encoder)
        within = (low <= slots.min(axis=0)) & (slots.max(axis=0) <= high)  # False with a NaN.
        place = 0
        for column in encoder.schema.used:
            values = slots[:, place]
            if column.kind == "category":
                self.unseen[column.name] += int(np.sum(values == -1))
            elif not within[place]:
                outside = int(np.sum((values < low[place]) | (values > high[place])))
                self.gaps[column.name] += int(np.isnan(values).sum())
                self.outside[column.name] += outside * (column.kind != "time")
            place += len(column.slots)

    def include(self, other: "Audit") -> None:
        self.empty_rows += other.empty_rows
        self.gaps += other.gaps
        self.unseen += other.unseen
        self.outside += other.outside

    def report(self, shards: Communicator, speaks: bool) -> None:
        """Warn of what all shards found. A collective call."""
        everyone = shards.allgather(self)
        if not speaks:
            return
        if rows := sum(audit.empty_rows for audit in everyone):
            log.warning("%s: skipped %s", self.path, count(rows, "empty row"))
        for kind, thing, remark in (
            ("gaps", "empty cell", ""),
            ("unseen", "cell", " with a category that training never saw"),
            ("outside", "value", " outside the training range"),
        ):
            if found := sum((getattr(audit, kind) for audit in everyone), Counter[str]()):
                shown = [f"{name}: {times:,}" for name, times in found.most_common(_MOST_NAMED)]
                columns = ", ".join(shown + ["…"] * (len(found) > _MOST_NAMED))
                log.warning(
                    "%s: %s%s (%s)", self.path, count(found.total(), thing), remark, columns
                )


def _ranges(encoder: InputEncoder) -> tuple[Doubles, Doubles]:
    """Each slot's in training, with room for rounding."""
    low, high = encoder.slot_ranges()
    slack = 1e-7 * np.maximum(np.abs(low), np.abs(high))
    return low - slack, high + slack
