"""A round's pool has a candidate for each strength of regularisation that is worth a try."""

from dataclasses import dataclass

from hybridcc.cascade.config import Preset
from hybridcc.cascade.validation import Candidate, Validation

# Where a round can afford only one preset, the next takes over once the validation loss is this
# far above the training loss.
_OVERFITTING = 0.06


@dataclass(frozen=True)
class PresetSearch:
    validation: Validation
    length: float = 1  # A factor on every preset's.

    def best_of_pool(
        self, latest: Candidate, units: int, round: int, weakest: int
    ) -> tuple[Candidate, int]:
        """The winner, and the weakest preset for later rounds. A collective call."""
        config, validation = self.validation.config, self.validation
        presets = config.presets if units else config.direct_presets
        weakest = min(weakest + self._overfits(latest), len(presets) - 1)
        tried = presets[weakest:] if config.search else presets[weakest : weakest + 1]
        tried = tuple(preset._replace(length=self.length * preset.length) for preset in tried)
        pool = self._pool(latest, units, round, tried)
        lowest = min((candidate.score for candidate in pool), key=lambda score: score.loss)
        winner = max(i for i, c in enumerate(pool) if lowest.lead_over(c.score) <= config.tie)
        # A larger network never needs less regularisation than a smaller one did.
        candidate = validation.completed(pool[winner], latest, units, round, tried[winner])
        return candidate, weakest + winner if units else 0

    def _pool(
        self, latest: Candidate, units: int, round: int, presets: tuple[Preset, ...]
    ) -> list[Candidate]:
        """It ends at the first preset that is clearly too strong, since the rest are stronger."""
        validation, pool = self.validation, list[Candidate]()
        for preset in presets:
            if pool and validation.workers.out_of_time():
                break
            pool.append(validation.trial(latest, units, round, preset))
            if len(pool) > 1 and pool[-2].score.lead_over(pool[-1].score) > validation.config.tie:
                break
        return pool

    def _overfits(self, latest: Candidate) -> bool:
        validation = self.validation
        if validation.config.search or not validation.holds_out or not latest.units:
            return False
        return latest.score.loss - validation.training_score(latest).loss > _OVERFITTING
