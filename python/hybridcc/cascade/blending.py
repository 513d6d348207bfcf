"""Weighs the network against the trees, on the validation rows."""

from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import Floats
from hybridcc.cascade.boosting import Boosted
from hybridcc.cascade.cache import Cache, score_pooled
from hybridcc.cascade.forest import Bins, Forest, Trees
from hybridcc.cascade.losses import Score
from hybridcc.cascade.validation import Candidate

Weights = tuple[float, float]  # Of the network's outputs, and of the trees'.


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of their outputs, with its score."""

    neurons: Candidate
    score: Score
    trees: Boosted | None = None
    weights: Weights = (1, 0)

    @classmethod
    def of(
        cls, cache: Cache, neurons: Candidate, trees: Boosted, weights: Weights | None = None
    ) -> "Blend":
        """By default, the best mean of their calibrated outputs. A collective call."""
        first, last = neurons.score, trees.score
        (own, targets), (others, _) = first.biased_rows(), last.biased_rows()

        def score_with(weights: Weights) -> Score:
            outputs = np.asarray(weights[0] * own + weights[1] * others, np.float32)
            return score_pooled(cache, outputs, targets, first.weights)

        def weights_at(share: float) -> Weights:
            return (1 - share) * first.inverse_temperature, share * last.inverse_temperature

        if weights is None:
            # The loss is a parabola in the trees' share, or nearly so.
            bend = first.loss + last.loss - 2 * score_with(weights_at(0.5)).loss
            lead = first.loss - last.loss
            share = min(0.5 + lead / (4 * bend), 1) if bend > 0 else float(lead > 0)
            if not share > 0:
                return cls(neurons, first)
            weights = weights_at(share)
            if (score := score_with(weights)).loss <= min(first.loss, last.loss):
                return cls(neurons, score, trees, weights)
            if lead <= 0:
                return cls(neurons, first)
            weights = weights_at(1)
        return cls(neurons, score_with(weights), trees, weights)

    def forest(self, bins: Bins, base: Floats) -> Forest | None:
        """`base` has the outputs that the trees start from."""
        if (boosted := self.trees) is None:
            return None
        trees = Trees.joined(*boosted.trees[-boosted.members :]).times(1 / boosted.members)
        bias = self.weights[1] * (base + boosted.score.bias) + self.score.bias
        return Forest(bins, trees, *self.weights, np.asarray(bias, np.float32))
