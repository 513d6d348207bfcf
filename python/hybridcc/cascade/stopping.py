"""Which round is kept, and when more rounds are no longer worth their cost."""

from dataclasses import dataclass
from typing import Protocol

from hybridcc.cascade.losses import Score


class Grown(Protocol):
    """A network after some round, with its score."""

    @property
    def score(self) -> Score: ...
    @property
    def units(self) -> int: ...
    @property
    def steps(self) -> int:
        """Those of that round."""

    @property
    def solved(self) -> bool: ...


class Limits(Protocol):
    """The part of a config that growth reads."""

    @property
    def block_size(self) -> int: ...
    @property
    def patience(self) -> int: ...
    @property
    def grace(self) -> int: ...
    @property
    def extrapolate(self) -> bool: ...


def supersedes(candidate: Grown, best: Grown, validated: bool) -> bool:
    if not candidate.solved:
        # Hidden units must earn their place. After that, a round that does no harm is kept.
        first = validated and candidate.units and not best.units
        return candidate.score.lead_over(best.score) > (1 if first else 0.05)
    # Classic growth's own goal stands, unless validation shows that it was met by fitting noise:
    # by preferring a much smaller network, or any other one strongly.
    enough = 1.25 if 3 * best.units < candidate.units else 4
    return not validated or best.score.lead_over(candidate.score) < enough


@dataclass
class Stopping:
    """Growth has stalled after `patience` rounds in a row without a gain that counts."""

    mark: Score | None = None  # The last score that was a gain.
    last_gain: float = 0.0
    failures: int = 0

    def has_stalled(self, score: Score, config: Limits) -> bool:
        """Call once a round."""
        mark = self.mark
        if mark is None:
            self.mark, self.failures = score, -config.grace
            return False
        lead = score.lead_over(mark)
        if not lead > 1:
            self.failures += 1
            return self.failures >= config.patience
        # The last round of a fit is its dearest, so it is skipped if the shrinking gains predict
        # its failure. The first block's gain dwarfs all others, so the decay has a floor.
        gain, floor = mark.loss - score.loss, min(0.25, 28 / config.block_size)
        decay = max(gain / self.last_gain, floor) if self.last_gain else 1.0
        self.mark, self.last_gain, self.failures = score, gain, 0
        return config.extrapolate and config.patience == 1 and lead * decay < 1
