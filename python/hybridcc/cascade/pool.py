"""Neurons and trees take turns, each on its own residual, while each pays in their blend."""

from collections.abc import Iterator
from dataclasses import dataclass

from hybridcc.cascade.blending import Blend, Weights
from hybridcc.cascade.boosting import Boosted, Boosting
from hybridcc.cascade.growth import UNFINISHED, Round, State, grow
from hybridcc.cascade.losses import Score
from hybridcc.cascade.regularisation import PresetSearch
from hybridcc.cascade.validation import Candidate, Validation

# As shares of a loss.
_LEAST_GAIN = 0.004
_FAR_BEHIND, _HOPELESS = 0.3, 1.5
_BLOCKS_A_TURN = 2  # Of trees, between two of neurons.


def _is_far_behind(own: Score, rival: Score) -> bool:
    return own.gain_over(rival) < -_FAR_BEHIND


@dataclass
class TreeGrowth:
    """A block that does harm is dropped, and is the last, so the latest trees are the best."""

    boosting: Boosting
    best: Boosted
    stop_reason: str = UNFINISHED
    weights: Weights | None = None  # If the blend's are given.

    def add_block(self) -> int:
        """Returns the count of trees with that block. A collective call."""
        last, grown = self.best, self.boosting.add_block(self.best)
        gain, trial = grown.score.gain_over(last.score), self.boosting.saw_few_rows(grown)
        if gain > 0 or not last.blocks:
            self.best = grown
        if self.boosting.workers.out_of_time():
            self.stop_reason = "max_time"
        elif self.boosting.room(self.best) <= 0:
            self.stop_reason = "max_units"
        elif gain < _LEAST_GAIN and not (trial and self.best is grown):
            self.stop_reason = "stalled"
        return grown.count


class Pool:
    """The kinds of candidate that grow one model. All methods are collective calls."""

    def __init__(
        self,
        validation: Validation,
        constant: Score,
        neurons: State[Candidate],
        trees: TreeGrowth | None,
    ) -> None:
        self.validation, self.neurons, self.trees, self._constant = (
            validation,
            neurons,
            trees,
            constant,
        )
        self._blend = self._blended()

    def grow(self) -> Iterator[bool]:
        """Yields after every round, which is a block of one kind, whether that was of neurons."""
        rounds = grow(self.neurons, self.validation, self)
        while self.stop_reason == UNFINISHED:
            before, trees = self._blend, self.trees
            of_trees = trees is not None and self._is_turn_of(trees)
            if trees and of_trees:
                count = trees.add_block()
            else:
                next(rounds)
                count = trees.best.count if trees else 0
            self._blend = self._blended(before)
            if trees:
                self._retire(trees, of_trees, self._blend.score.gain_over(before.score))
                self._record(of_trees, count)
            yield not of_trees

    def best_of_pool(
        self, latest: Candidate, units: int, round: int, weakest: int
    ) -> tuple[Candidate, int]:
        """A round of neurons. Where they are clearly the better kind, it is worth more steps."""
        solo = (
            self.trees
            and round > 1
            and _is_far_behind(self.trees.best.score, self.neurons.best.score)
        )
        search = PresetSearch(self.validation, self.validation.config.solo_length if solo else 1)
        return search.best_of_pool(latest, units, round, weakest)

    @property
    def best(self) -> Blend:
        """Trees that add little to the network, or nothing to a constant, are left out."""
        score, alone = self._blend.score, self.neurons.best
        if not (self.trees and self.trees.weights) and (
            score.gain_over(alone.score) < _LEAST_GAIN / 2 or score.lead_over(self._constant) <= 1
        ):
            return Blend(alone, alone.score)
        return self._blend

    @property
    def stop_reason(self) -> str:
        reasons = {kind.stop_reason for kind in (self.neurons, self.trees) if kind}
        return min(reasons, key=("max_time", UNFINISHED, "solved", "max_units", "stalled").index)

    def _is_turn_of(self, trees: TreeGrowth) -> bool:
        if trees.stop_reason != UNFINISHED or self.neurons.stop_reason != UNFINISHED:
            return trees.stop_reason == UNFINISHED
        due = trees.boosting.config.head_start + _BLOCKS_A_TURN * (self.neurons.round - 1)
        return bool(self.neurons.history) and trees.best.blocks < due

    def _blended(self, before: Blend | None = None) -> Blend:
        neurons, trees = self.neurons.best, self.trees
        if not (trees and trees.best.count):
            return Blend(neurons, neurons.score)
        if trees.stop_reason == UNFINISHED and trees.boosting.saw_few_rows(trees.best):
            # A trial waits for the first neurons, and is not worth blending if it is hopeless.
            waits = self.neurons.round < 2 and self.neurons.stop_reason == UNFINISHED
            if waits or trees.best.score.gain_over(neurons.score) < -_HOPELESS:
                return Blend(neurons, neurons.score)
        if before and before.neurons is neurons and before.trees is trees.best:
            return before
        return Blend.of(self.validation.caches[0], neurons, trees.best, trees.weights)

    def _retire(self, trees: TreeGrowth, of_trees: bool, gain: float) -> None:
        """A kind that is far behind the other stops, unless its last block helped their blend."""
        if self.neurons.round < 2 or trees.weights:
            return
        own, rival = trees.best.score, self.neurons.best.score
        if trees.stop_reason == UNFINISHED and -own.gain_over(rival) > trees.boosting.config.lag:
            added = gain if of_trees else self._blend.score.gain_over(rival)
            if added < trees.boosting.config.price:
                trees.stop_reason = "stalled"
            if trees.stop_reason == "stalled" and trees.boosting.saw_few_rows(trees.best):
                # So weak a trial would only slow down prediction.
                trees.best = trees.boosting.begin(self._constant)
                self._blend = self._blended()
        failed = not of_trees and gain < _LEAST_GAIN and _is_far_behind(rival, own)
        if failed and self.neurons.stop_reason == UNFINISHED:
            self.neurons.stop_reason = "stalled"

    def _record(self, of_trees: bool, count: int) -> None:
        """The history shows the best blend after each round."""
        history, best = self.neurons.history, self.best
        entry = Round(
            round=len(history) - (not of_trees),
            units=best.neurons.units if of_trees else history[-1]["units"],
            steps=0 if of_trees else history[-1]["steps"],
            loss=best.score.loss,
            score=best.score.quality,
            seconds=self.validation.workers.seconds(),
            kept=False,
            trees=count,
        )
        history[entry["round"] :] = [entry]
        earlier, kept = 0, best.trees.count if best.trees else 0
        for entry in history:
            grew, earlier = entry["trees"] > earlier and not entry["steps"], entry["trees"]
            entry["kept"] = earlier <= kept if grew else entry["units"] <= best.neurons.units
