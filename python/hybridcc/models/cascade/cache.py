"""The values of a network's frozen units on every row, so that no round computes them again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Indices, Values, columns_of, empty_values
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer
from hybridcc.models.objectives import Objective, Score
from hybridcc.models.preparation.precision import as_compact
from hybridcc.models.preparation.sampling import Sample
from hybridcc.parallel import Workers

# Narrower arrays of units are joined, since reading a row costs something for each array.
_NARROW = 32


class Cache:
    """Holds `features` and `outputs` for `network`. Its methods are collective calls."""

    def __init__(
        self, workers: Workers, inputs: Values, objective: Objective, compact: bool = False
    ) -> None:
        """`compact` says whether units are kept as bytes."""
        self.compact = compact
        self.workers, self.objective, n_outputs = workers, objective, objective.n_outputs
        self.features = [inputs]
        self.network = Network.blank(columns_of(inputs), n_outputs)
        self.outputs = np.zeros((len(inputs), n_outputs), np.float32)

    def install(self, network: Network) -> None:
        """Move on to a network that has the current one's hidden layers, and perhaps more."""
        if network is self.network:
            return
        layers = self._beyond_cache(network)
        for layer in layers[:-1]:
            values = self._frozen(layer, self.compact)
            if self.compact and self.features[0].dtype != values.dtype:
                self.features = [as_compact(self.workers.engine, self.features[0])]
            last = self.features[-1]
            if (
                not self.compact
                and len(self.features) > 1
                and last.shape[1] + layer.units <= _NARROW
            ):
                values = np.hstack([self.features.pop(), values])
            self.features.append(values)
        self.outputs, self.network = self._frozen(layers[-1], False), network

    def outputs_of(self, network: Network, rows: Indices) -> Floats:
        """What a network that could be installed next would output on these rows."""
        return self._forward(self._beyond_cache(network), rows)

    def values_of(self, layer: Layer, rows: Indices) -> Floats:
        """What a layer that reads the cached features gives on these rows."""
        return self._forward([layer], rows)

    def train_block(self, engine: _core.Engine, **block: Any) -> int:
        """`_core.train_block`, on the cached features and outputs."""
        return _core.train_block(
            engine,
            self.features,
            targets=self.objective.targets,
            frozen_outputs=self.outputs,
            **block,
        )

    def _frozen(self, layer: Layer, compact: bool) -> Values:
        comm, values = self.workers.replicas, empty_values(len(self.outputs), layer.units, compact)
        parts = comm.split(len(values))
        mine = parts[comm.rank]
        _core.freeze(self.workers.engine, self.features, mine.start, layer.native, values[mine])
        comm.share_rows(values, parts)
        return values

    def _beyond_cache(self, network: Network) -> list[Layer]:
        return [*network.hidden[len(self.network.hidden) :], network.output]

    def _forward(self, layers: Sequence[Layer], rows: Indices) -> Floats:
        """The last layer's values."""
        comm, values = self.workers.replicas, np.empty((len(rows), layers[-1].units), np.float32)
        parts = comm.split(len(rows))
        mine, natives = parts[comm.rank], [layer.native for layer in layers]
        _core.forward(self.workers.engine, self.features, rows[mine], natives, values[mine])
        comm.share_rows(values, parts)
        return values


def score(trials: Sequence[tuple[Cache, Network, Sample]], objective: Objective) -> Score:
    """How well each network does on its rows, pooled over all of them and all shards."""
    workers = trials[0][0].workers
    mine = [
        (cache.outputs_of(network, sample.rows), objective.targets[sample.rows], sample.weights)
        for cache, network, sample in trials
    ]
    everyone = [part for parts in workers.shards.allgather(mine) for part in parts]
    pooled = map(np.concatenate, zip(*everyone, strict=True))
    # NumPy may round differently on another processor, and ranks must decide alike.
    return workers.comm.from_first(objective.score(*pooled))
