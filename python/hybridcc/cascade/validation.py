"""Grows a network on each fold in step, and evaluates them together on their validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hybridcc.cascade import direct
from hybridcc.cascade.blocks import Lesson, Trained
from hybridcc.cascade.cache import score
from hybridcc.cascade.config import Config, Preset
from hybridcc.cascade.dataset import Dataset
from hybridcc.cascade.growth import State
from hybridcc.cascade.losses import Score
from hybridcc.cascade.network import Network
from hybridcc.cascade.trainers import choose_trainer
from hybridcc.encoding.rows import Sample
from hybridcc.parallel import Workers

_TRAINING_ROWS = 2000  # That are evaluated, to find overfitting or for lack of validation rows.


@dataclass(frozen=True, eq=False)
class Candidate:
    """Where one round leaves every fold's network, and their pooled score."""

    trained: Sequence[Trained]
    score: Score
    members: int = 1  # The last so many networks form the model.

    @property
    def units(self) -> int:
        return sum(one.network.units for one in self.trained[-self.members :])

    @property
    def steps(self) -> int:
        return self.trained[-1].steps

    @property
    def solved(self) -> bool:
        return self.trained[-1].solved

    @cached_property
    def network(self) -> Network:
        """The model, with its biases calibrated."""
        mean = Network.mean([one.network for one in self.trained[-self.members :]])
        weights = mean.output.weights.copy()
        weights[0] += self.score.bias
        return mean.with_output(weights)


class Validation:
    """All methods are collective calls."""

    def __init__(self, workers: Workers, config: Config, dataset: Dataset, seed: int) -> None:
        self.workers, self.config, self.folds, self.seed = workers, config, dataset.folds, seed
        self.trainer = choose_trainer(config, workers)
        self.caches = [self.trainer.new_cache(dataset.inputs, dataset.loss) for _ in self.folds]
        held_out = [fold.validation for fold in self.folds if fold.validation is not None]
        self.holds_out = bool(held_out)
        self.training_rows = self.folds[0].train.first(_TRAINING_ROWS, workers.shards)
        self.rows = held_out or [self.training_rows]
        self.members = len(held_out) if len(held_out) == len(self.folds) else 1

    def constant(self) -> Candidate:
        """What every network has to beat."""
        trained = []
        for cache, (rows, held_out) in zip(self.caches, self.folds, strict=True):
            # Holding a row out makes a small class rarer, which calibration would take for a clue.
            if self.config.centroids and held_out is not None:
                rows += held_out
            trained.append(Trained(direct.constant(cache, rows)))
        return self._evaluated(trained)

    def begin(
        self, constant: Candidate, start: Network | None = None, warm: bool = False
    ) -> State[Candidate]:
        """A `warm` start may have seen the validation rows, so it is not evaluated, only grown."""
        if start is None:
            return State(constant, constant)
        return State(self.given(start), constant, len(start.hidden) + 1 if warm else 0)

    def given(self, network: Network) -> Candidate:
        return self._evaluated([Trained(network, given=True)] * len(self.folds))

    def install(self, candidate: Candidate) -> None:
        for cache, trained in zip(self.caches, candidate.trained, strict=True):
            cache.install(trained.network)

    def room(self, candidate: Candidate) -> int:
        """The units that each network may still add."""
        return (self.config.max_units - candidate.units) // self.members

    def trial(self, latest: Candidate, units: int, round: int, preset: Preset) -> Candidate:
        """One more round on the folds that have validation rows, or `latest` if time ran out."""
        trained: list[Trained] = []
        for fold in range(len(self.rows)):
            if trained and units and self.workers.out_of_time():
                return latest
            trained.append(self._train(latest, fold, units, round, preset))
        return self._evaluated(trained)

    def completed(
        self, trial: Candidate, latest: Candidate, units: int, round: int, preset: Preset
    ) -> Candidate:
        """A trial with the network that is refitted on all rows, if there is one."""
        rest = range(len(trial.trained), len(self.folds))
        more = [self._train(latest, fold, units, round, preset) for fold in rest]
        return replace(trial, trained=[*trial.trained, *more])

    def training_score(self, candidate: Candidate) -> Score:
        return self._score(candidate.trained, [self.training_rows])

    def _train(
        self, latest: Candidate, fold: int, units: int, round: int, preset: Preset
    ) -> Trained:
        last = latest.trained[fold]
        if last.solved or (last.given and not units):
            return last
        rng = np.random.default_rng([self.seed, round, fold])
        lesson = Lesson(self.config, self.caches[fold], self.folds[fold].train, units, preset, rng)
        return (self.trainer.train_units if units else self.trainer.train_direct)(lesson)

    def _evaluated(self, trained: Sequence[Trained]) -> Candidate:
        return Candidate(trained, self._score(trained, self.rows), self.members)

    def _score(self, trained: Sequence[Trained], rows: Sequence[Sample]) -> Score:
        return score(list(zip(self.caches, (one.network for one in trained), rows, strict=False)))
