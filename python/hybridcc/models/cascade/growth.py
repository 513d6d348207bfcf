"""The growth loop: the same for both rules, and for one process or many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypedDict

import numpy as np

from hybridcc.arrays import Values
from hybridcc.models.cascade.cache import Cache, score
from hybridcc.models.cascade.devices import new_cache
from hybridcc.models.cascade.network import Network
from hybridcc.models.cascade.progress import Progress
from hybridcc.models.objectives import Classification, Objective, Score
from hybridcc.models.preparation.precision import Witnesses
from hybridcc.models.preparation.sampling import Fold, Sample
from hybridcc.parallel import Workers

# Training rows that stand in for held-out ones when there are none.
_STAND_INS = 2000
# A large table moves on to a more cautious recipe when held-out loss is this far above training's.
_OVERFITTING = 0.06


@dataclass(frozen=True)
class Proposal:
    network: Network
    steps: int = 0
    solved: bool = False  # It gets every training row right, so the rule has nothing to add.
    given: bool = False  # The caller supplied it.


class Rule(Protocol):
    """A way to grow. A round of no units trains the direct weights from inputs to outputs."""

    @property
    def units_a_round(self) -> int: ...

    def recipes(self, units: int) -> int:
        """How many ways there are to train such a round, from the boldest to the most cautious."""

    def propose(
        self, cache: Cache, train: Sample, units: int, recipe: int, rng: np.random.Generator
    ) -> Proposal:
        """The cached network with `units` more units, trained. A collective call."""


class Round(TypedDict):
    """One entry of ``history_``."""

    round: int
    units: int
    steps: int
    loss: float
    score: float
    seconds: float
    kept: bool


@dataclass(frozen=True)
class Stage:
    """Where one round has left every fold's network, and their pooled score."""

    proposals: list[Proposal]
    score: Score

    @property
    def model(self) -> Proposal:
        return self.proposals[-1]


@dataclass
class State:
    """All that one round hands to the next, and so all that a checkpoint must hold."""

    latest: list[Proposal]
    number: int  # Of the next round.
    progress: Progress
    history: list[Round] = field(default_factory=list)
    best: Stage | None = None
    boldest: int = 0  # The first recipe that is still worth trying.
    stop_reason: str = "unfinished"


class Growth:
    """Grows one network for each fold, in step. The last is the model; held-out rows judge all."""

    def __init__(
        self,
        workers: Workers,
        rule: Rule,
        objective: Objective,
        inputs: Values,
        folds: Sequence[Fold],
        seed: int,
        compact: bool = False,
    ) -> None:
        self.workers, self.rule, self.objective = workers, rule, objective
        self.folds, self.seed = folds, seed
        self.caches = [new_cache(workers, inputs, objective, compact) for _ in folds]
        held_out = [fold.held_out for fold in folds if fold.held_out is not None]
        self.validated = bool(held_out)
        self.stand_ins = folds[0].train.first(_STAND_INS, workers.shards)
        self.judges = held_out or [self.stand_ins]

    def begin(
        self, start: Network | None, warm: bool, patience: int, lenient: bool = False
    ) -> State:
        """Growth from nothing or from `start`.

        Round 0 judges `start` as it is. A `warm` one may have seen the held-out rows, so it is not
        judged, and at least one round is added. `lenient` gives a lone network a second chance at
        its first gain.
        """
        return State(
            [Proposal(start or cache.network, given=bool(start)) for cache in self.caches],
            len(start.hidden) + 1 if start and warm else 0,
            Progress(
                patience,
                foresee=self.validated and len(self.folds) == 1,
                least_shrinkage=min(0.25, 28 / self.rule.units_a_round),
                failures=-1 if lenient and len(self.folds) == 1 else 0,
            ),
        )

    def rounds(self, state: State, max_units: int) -> Iterator[State]:
        """Advance `state` until growth stops, and yield it after every round."""
        while state.stop_reason == "unfinished":
            room = max_units - state.latest[-1].network.units if state.number else 0
            stage = self._round(state, min(self.rule.units_a_round, room))
            if state.best is None or self._supersedes(stage, state.best):
                state.best = stage
            state.history.append(self._describe(state.number, stage))
            for entry in state.history:
                entry["kept"] = entry["units"] <= state.best.model.network.units

            reasons = {
                "solved": stage.model.solved,
                "max_time": self.workers.out_of_time(),
                "max_units": stage.model.network.units >= max_units,
                "stalled": state.progress.has_stalled(stage.score),
                "unfinished": True,
            }
            state.latest, state.number = stage.proposals, state.number + 1
            state.stop_reason = max(reasons, key=reasons.__getitem__)
            yield state

    def is_too_coarse(self, state: State, witnesses: Witnesses) -> bool:
        """Whether training in bytes has spoilt the last round. A collective call."""
        cache, network = self.caches[0], state.latest[0].network
        if cache.features[0].dtype == np.float32 or not network.hidden:
            return False
        exact = network.run(self.workers.local_engine, witnesses.inputs)
        rounded = cache.outputs_of(network, witnesses.sample.rows)
        return witnesses.object_to(exact, rounded, check_inputs=len(network.hidden) == 1)

    def _supersedes(self, stage: Stage, best: Stage) -> bool:
        if not stage.model.solved:
            return stage.score.lead_over(best.score) > 0.05
        # Classic growth's own goal stands, unless held-out rows say that it was met by fitting
        # noise. They say so by preferring a much smaller network, or any other one strongly.
        much_smaller = 3 * best.model.network.units < stage.model.network.units
        return not self.validated or best.score.lead_over(stage.score) < (
            1.25 if much_smaller else 4
        )

    def _round(self, state: State, units: int) -> Stage:
        latest = state.latest
        for cache, proposal in zip(self.caches, latest, strict=True):
            cache.install(proposal.network)

        if self._overfits(state):
            state.boldest += 1

        def propose(fold: int, recipe: int) -> Proposal:
            if latest[fold].solved or (latest[fold].given and not units):
                return latest[fold]
            rng = np.random.default_rng([self.seed, state.number, fold])
            return self.rule.propose(self.caches[fold], self.folds[fold].train, units, recipe, rng)

        # Scouts are cheap, so they try every recipe. A large table can afford only one a round.
        recipes = range(min(state.boldest, self.rule.recipes(units) - 1), self.rule.recipes(units))
        trials: dict[int, Stage] = {}
        tie = 0.3 if isinstance(self.objective, Classification) else 1  # Standard errors.
        for recipe in recipes if len(self.folds) > 1 else recipes[:1]:
            proposals = [propose(fold, recipe) for fold in range(len(self.judges))]
            trials[recipe] = Stage(proposals, self._score(proposals, self.judges))
            # Once caution clearly costs, more of it would cost more.
            bolder = trials.get(recipe - 1)
            if self.workers.out_of_time() or (
                bolder and bolder.score.lead_over(trials[recipe].score) > tie
            ):
                break
        # The most cautious one wins that ties with the best.
        lowest = min((trial.score for trial in trials.values()), key=lambda tried: tried.loss)
        recipe = max(tried for tried in trials if lowest.lead_over(trials[tried].score) <= tie)
        chosen = trials[recipe]
        # A larger network never needs less caution than a smaller one did.
        state.boldest = recipe if units else 0
        rest = [propose(fold, recipe) for fold in range(len(self.judges), len(self.folds))]
        return Stage(chosen.proposals + rest, chosen.score)

    def _overfits(self, state: State) -> bool:
        """Whether the last block did."""
        if not (
            self.validated and len(self.folds) == 1 and state.history and state.history[-1]["units"]
        ):
            return False
        training = self._score(state.latest, [self.stand_ins])
        return state.history[-1]["loss"] - training.loss > _OVERFITTING

    def _score(self, proposals: Sequence[Proposal], samples: Sequence[Sample]) -> Score:
        networks = [proposal.network for proposal in proposals]
        return score(list(zip(self.caches, networks, samples, strict=False)), self.objective)

    def _describe(self, number: int, stage: Stage) -> Round:
        return Round(
            round=number,
            units=stage.model.network.units,
            steps=stage.model.steps,
            loss=stage.score.loss,
            score=stage.score.quality,
            seconds=self.workers.seconds(),
            kept=False,
        )
