"""How strongly distances say that a face is an enrolled person's, and when that is enough.

Raw distance is a poor guide: a noisy scan is far from everybody, and an average face near to many.
So a score is the logarithm of how much nearer a face is to one person than to the next nearest.
A small gallery has too few others for that, and is judged by distance alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from hybridcc.arrays import Array, Doubles, Indices

_COHORT = 10
_LEAST_FOR_COHORT = 16
_MOST_LEFT_OUT = 2000


@dataclass(frozen=True)
class Scorer:
    """`centres` has a row for each person.

    Two people are about `typical_distance` apart, and `spread` is its logarithm's deviation.
    `variances` says how far filled surface may have misplaced each centre. It and a probe's are
    added to their squared distance, so that filled surface counts as a stranger's would.
    """

    centres: Doubles
    typical_distance: float
    spread: float
    variances: Doubles | float = 0.0

    @property
    def _has_cohort(self) -> bool:
        return len(self.centres) >= _LEAST_FOR_COHORT

    @cached_property
    def _squares(self) -> Doubles:
        return np.square(self.centres).sum(axis=1)

    def _log_distances(self, vectors: Array, variances: Doubles | float = 0.0) -> Doubles:
        vectors = np.asarray(vectors, np.float64)
        squares = np.square(vectors).sum(axis=1)[:, None] + self._squares + variances
        distances = np.sqrt(np.maximum(squares - 2 * vectors @ self.centres.T, 0))
        return np.log(distances / self.typical_distance + 0.01)

    @cached_property
    def _neighbours(self) -> Doubles:
        """The log distances from each person to the _COHORT + 1 nearest others."""
        parts = np.split(self.centres, range(500, len(self.centres), 500))
        return np.vstack([_smallest(self._log_distances(p), _COHORT + 2)[:, 1:] for p in parts])

    @cached_property
    def _cohort_norms(self) -> Doubles:
        """The typical log distance from each person to their neighbours."""
        if not self._has_cohort:
            return np.zeros(len(self.centres))
        return self._neighbours[:, :_COHORT].mean(axis=1)

    def scores(
        self, vectors: Array, variances: Doubles | float = 0.0, resized: Sequence[Array] = ()
    ) -> Doubles:
        """One row for each face, and one column for each person.

        Each of `resized` has the same faces at another scale. A face of the wrong size is far from
        everybody but the largest or smallest person, so the nearest cohort at any scale counts.
        """
        own, offsets = np.reshape(variances, (-1, 1)), self._cohort_norms / 2
        logs = self._log_distances(vectors, own + self.variances) - offsets
        if not self._has_cohort:
            return -logs
        # The centres' variances are left out of the cohort, where they would raise the score.
        cohorts = [_cohort(self._log_distances(v, own) - offsets) for v in (vectors, *resized)]
        return np.min(cohorts, axis=0) - logs

    def linear_model(self) -> Doubles:
        """Weights on ``[1, vector, vector @ vector]`` that rank the people as `scores` does."""
        weights = np.vstack([-self._squares, 2 * self.centres.T, -np.ones(len(self.centres))])
        return weights / (4 * np.exp(self._cohort_norms))

    def threshold(self, vectors: Array, owners: Indices, far: float) -> float:
        """The score that the share `far` of strangers would reach."""
        people = len(self.centres)
        if not self._has_cohort:
            # The gallery's own distances move the expectation, which counts as two more people.
            seen = np.log(
                scipy.spatial.distance.pdist(self.centres) / self.typical_distance + 0.01
            ).clip(-1, 1)
            expected = seen.mean() * (people - 1) / (people + 1) if people > 1 else 0.0
            spread = max(self.spread, seen.std()) if people > 2 else self.spread
            return float(-expected - spread * scipy.special.ndtri(far / people))
        # The best of many scores has a Gumbel distribution. A few people may by chance hold
        # no look-alikes, so the typical spread counts as some more.
        best = self._best_when_left_out(vectors, owners)
        deviations = (-np.log(-np.log1p(-far)) - np.euler_gamma) * np.sqrt(6) / np.pi
        variance = np.average([best.var(), (0.46 * self.spread) ** 2], weights=[people, 15])
        return float(best.mean() + deviations * np.sqrt(variance))

    def _best_when_left_out(self, vectors: Array, owners: Indices) -> Doubles:
        """Each face's best score as a stranger's, in a gallery of all the other people."""
        step = -(-len(owners) // _MOST_LEFT_OUT)
        people = owners[::step]
        dropped = np.minimum(self._log_distances(self.centres[people]), self._neighbours[:, -1])
        logs = self._log_distances(vectors[::step])
        logs -= (self._neighbours.sum(axis=1) - dropped) / _COHORT / 2
        others = np.arange(len(self.centres)) != people[:, None]
        logs = logs[others].reshape(len(people), -1)
        best = (_cohort(logs) - logs).max(axis=1)
        # One face under two names would otherwise lock everybody out.
        return np.minimum(best, np.median(best) + 1.67 * self.spread)


def _smallest(logs: Doubles, count: int) -> Doubles:
    return np.sort(np.partition(logs, count, axis=1)[:, :count], axis=1)


def _cohort(logs: Doubles) -> Doubles:
    """For each value, the mean of the smallest others in its row."""
    nearest = _smallest(logs, _COHORT + 1)
    return (nearest.sum(axis=1, keepdims=True) - np.minimum(logs, nearest[:, -1:])) / _COHORT
