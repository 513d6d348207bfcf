"""Decides when more rounds are no longer worth their cost."""

from dataclasses import dataclass

from hybridcc.models.objectives import Score


@dataclass
class Progress:
    """Growth has stalled after `patience` rounds in a row without a gain that counts.

    The last round of a fit is its dearest. With `foresee`, a round is counted as failed without
    being trained when the shrinking gains so far say that it would fail.
    """

    patience: int
    foresee: bool
    least_shrinkage: float  # The first block's gain dwarfs all others, and so says too little.
    mark: Score | None = None  # The last score that was a gain.
    last_gain: float = 0.0
    failures: int = 0

    def has_stalled(self, score: Score) -> bool:
        """Call once a round."""
        mark = self.mark
        if mark is None:
            self.mark = score
            return False
        lead = score.lead_over(mark)
        if not lead > 1:
            self.failures += 1
            return self.failures >= self.patience
        gain = mark.loss - score.loss
        shrinkage = max(gain / self.last_gain, self.least_shrinkage) if self.last_gain else 1.0
        self.mark, self.last_gain, self.failures = score, gain, 0
        return self.foresee and self.patience == 1 and lead * shrinkage < 1
