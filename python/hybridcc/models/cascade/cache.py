"""The values of a network's frozen units on every row, so that no round computes them again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Indices, Values, columns_of, empty_values
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer
from hybridcc.models.objectives import Objective, Score
from hybridcc.models.sampling import Sample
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
        rows = np.arange(len(self.outputs))
        while self.compact and len(layers) > 1:
            self.features.append(self._frozen(layers.pop(0)))
        *new_units, self.outputs = self._forward(layers, rows, len(layers))
        for values in new_units:
            if len(self.features) > 1 and self.features[-1].shape[1] + values.shape[1] <= _NARROW:
                values = np.hstack([self.features.pop(), values])
            self.features.append(values)
        self.network = network

    def outputs_of(self, network: Network, rows: Indices) -> Floats:
        """What a network that could be installed next would output on these rows."""
        return self._forward(self._beyond_cache(network), rows, 1)[0]

    def values_of(self, layer: Layer, rows: Indices) -> Floats:
        """What a layer that reads the cached features gives on these rows."""
        return self._forward([layer], rows, 1)[0]

    def train_block(self, engine: _core.Engine, **block: Any) -> int:
        """`_core.train_block`, on the cached features and outputs."""
        return _core.train_block(
            engine,
            self.features,
            targets=self.objective.targets,
            frozen_outputs=self.outputs,
            **block,
        )

    def _frozen(self, layer: Layer) -> Values:
        comm, values = self.workers.replicas, empty_values(len(self.outputs), layer.units, True)
        parts = comm.split(len(values))
        mine = parts[comm.rank]
        _core.freeze(self.workers.engine, self.features, mine.start, layer.native, values[mine])
        comm.share_rows(values, parts)
        return values

    def _beyond_cache(self, network: Network) -> list[Layer]:
        return [*network.hidden[len(self.network.hidden) :], network.output]

    def _forward(self, layers: Sequence[Layer], rows: Indices, wanted: int) -> list[Floats]:
        comm = self.workers.replicas
        parts = comm.split(len(rows))
        mine = parts[comm.rank]
        results = [np.empty((len(rows), layer.units), np.float32) for layer in layers[-wanted:]]
        _core.forward(
            self.workers.engine,
            self.features,
            rows[mine],
            [layer.native for layer in layers],
            [result[mine] for result in results],
        )
        for result in results:
            comm.share_rows(result, parts)
        return results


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
