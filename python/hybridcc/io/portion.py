"""Which part of a file to read, and in how many pieces."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Portion:
    """From `start` to `stop`, as exact shares of the file, so that neighbours agree on the edge."""

    start: Fraction
    stop: Fraction
    piece_bytes: float

    def edges(self, count: int, unit_bytes: int = 1, most: float = math.inf) -> list[int]:
        """The edges of up to `most` equal pieces, in a file of `count` rows or bytes."""
        first, last = int(count * self.start), int(count * self.stop)
        pieces = max(1, math.ceil(min((last - first) * unit_bytes / self.piece_bytes, most)))
        return [first + (last - first) * edge // pieces for edge in range(pieces + 1)]
