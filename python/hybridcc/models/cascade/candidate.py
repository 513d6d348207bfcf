"""A trained block of units, before it is frozen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridcc.arrays import Floats
from hybridcc.models.cascade.cache import Cache
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer
from hybridcc.models.preparation.sampling import Sample
from hybridcc.models.preparation.scaling import mean_and_deviation


@dataclass(frozen=True)
class Candidate:
    """``outputs = carry * frozen outputs + bias + gelu(features @ incoming.T) @ outgoing``."""

    incoming: Floats  # One row for each unit, so that a rank's share is contiguous.
    outgoing: Floats
    bias: Floats
    carry: float
    steps: int

    @classmethod
    def mean(cls, members: Sequence["Candidate"]) -> "Candidate":
        """One block of all their units, whose outputs are the mean of theirs, weighted by size."""
        sizes = np.array([len(member.incoming) for member in members], np.float32)
        pairs = list(zip(sizes / sizes.sum(), members, strict=True))
        return cls(
            np.vstack([member.incoming for member in members]),
            np.vstack([share * member.outgoing for share, member in pairs]),
            np.sum([share * member.bias for share, member in pairs], axis=0),
            members[0].carry,
            members[0].steps,
        )

    def after(self, network: Network) -> Network:
        output = np.vstack([self.carry * network.output.weights, self.outgoing])
        output[0] += self.bias
        return network.with_layer(Layer.plain(self.incoming.T.copy(), "gelu"), output)

    def frozen(self, cache: Cache, train: Sample) -> Network:
        """Add it with its units standardised, since later blocks then learn much faster.

        The output weights make up for the scaling. A collective call.
        """
        shards, grown = cache.workers.shards, self.after(cache.network)
        layer, output = grown.hidden[-1], grown.output.weights
        values = cache.values_of(layer, train.first(512, shards).rows)
        mean, deviation = np.array(mean_and_deviation(shards, values), np.float32)
        deviation = np.maximum(deviation, deviation.mean() / 4 + 1e-3)
        output[0] += (self.outgoing * mean[:, None]).sum(axis=0)
        output[-layer.units :] *= deviation[:, None]
        scaled = Layer(layer.weights, "gelu", 1 / deviation, -mean / deviation)
        return cache.network.with_layer(scaled, output)
