"""Scores for an embedder's vectors, and when they are enough.

Training has made strangers' likenesses alike for all faces, so no cohort is needed.
"""

from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.faces.matching.scoring import Scorer

# Two strangers' likeness, after Fisher's transformation. Its mean is below the first on usual
# scanners, one pair in a hundred reaches the third, and each rise makes that e times rarer.
_MEAN, _DEVIATION, _ONE_IN_100, _RISE = 0.18, 0.14, 0.57, 0.023
_PRIOR_PEOPLE = 400  # Against a gallery's own tail, those count as this many people.
_TAIL = 0.9  # The best of many likenesses thins out faster than a Gumbel distribution.
_KINSHIP = 1.5  # Where the mean is higher, the tail is higher by this many times as much.
_MOST_LEFT_OUT = 1000


@dataclass(frozen=True)
class Likeness:
    """A score is an inner product: the cosine, scaled down if a scan is poor."""

    centres: Doubles
    spread = _DEVIATION

    def scores(self, vectors: Array) -> Doubles:
        return vectors @ self.centres.T

    def threshold(self, far: float) -> float:
        """The score that the share `far` of strangers would reach."""
        people = len(self.centres)
        expected = _ONE_IN_100 + _RISE * np.log(0.01 * people / far)
        if people == 1:
            return float(np.tanh(expected))
        # Each person in turn is a stranger to the rest.
        step = 1 + people // _MOST_LEFT_OUT
        others = np.arange(people) != np.arange(0, people, step)[:, None]
        alike = self.scores(self.centres[::step])[others].reshape(len(others), -1)
        # One face under two names would otherwise lock everybody out.
        alike = np.arctanh(alike.clip(-0.99, np.tanh(expected + 2 * _DEVIATION)))
        # Relatives look alike, and so do faces from a scanner with a quirk of its own.
        expected += _KINSHIP * max(0, alike.mean() * (people - 1) / people - _MEAN)
        best = alike.max(axis=1)
        deviations = _TAIL * (-np.log(-np.log1p(-far)) - np.euler_gamma) * np.sqrt(6) / np.pi
        seen = best.mean() + deviations * best.std()
        return float(np.tanh(np.average([seen, expected], weights=[people - 2, _PRIOR_PEOPLE])))

    def by_distance(self) -> Scorer:
        """For use beside other vectors. What a vector lacks of a length of 1 agrees with nobody."""
        lacking = 1 - np.square(self.centres).sum(axis=1)
        return Scorer(
            self.centres, float(np.sqrt(2 - 2 * _MEAN)), _DEVIATION / (2 - 2 * _MEAN), lacking
        )
