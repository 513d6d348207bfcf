"""Decides when more rounds are no longer worth their cost."""

from hybridcc.models.objectives import Score


class Progress:
    """Growth has stalled after `patience` rounds in a row without a gain that counts.

    The last round of a fit is its dearest. With `foresee`, a round is counted as failed without
    being trained when the shrinking gains so far say that it would fail.
    """

    def __init__(self, patience: int, foresee: bool) -> None:
        self._patience = patience
        self._foresee = foresee
        self._mark: Score | None = None
        self._last_gain = 0.0
        self._failures = 0

    def has_stalled(self, score: Score) -> bool:
        """Call once a round."""
        mark = self._mark
        if mark is None:
            self._mark = score
            return False
        lead = score.lead_over(mark)
        if not lead > 1:
            self._failures += 1
            return self._failures >= self._patience
        gain = mark.loss - score.loss
        # The first block's gain dwarfs all others, hence the floor on how fast gains shrink.
        shrinkage = max(gain / self._last_gain, 0.25) if self._last_gain else 1.0
        self._mark, self._last_gain, self._failures = score, gain, 0
        return self._foresee and self._patience == 1 and lead * shrinkage < 1
