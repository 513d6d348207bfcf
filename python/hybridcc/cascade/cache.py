"""The values of a network's frozen units on every row, so that no round computes them again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats, Indices, Values, columns_of, empty_values
from hybridcc.cascade.int8 import quantise
from hybridcc.cascade.layers import Layer
from hybridcc.cascade.losses import Loss, Score
from hybridcc.cascade.network import Network
from hybridcc.encoding.rows import Sample
from hybridcc.parallel import Workers

# Narrower arrays of units are joined, since reading a row costs something for each array.
_NARROW = 32


class Cache:
    """Holds `features` and `outputs` for `network`. Its methods are collective calls."""

    def __init__(
        self, workers: Workers, inputs: Values, loss: Loss, int8: bool = False, outputs: bool = True
    ) -> None:
        """`int8` says whether units are quantised, and `outputs` whether those are cached too."""
        self.workers, self.loss, self.int8, self._keeps_outputs = workers, loss, int8, outputs
        self.features = [inputs]
        self.network = Network.blank(columns_of(inputs), loss.n_outputs)
        self.outputs = np.zeros((len(inputs) * outputs, loss.n_outputs), np.float32)
        self.base_outputs = np.zeros(loss.n_outputs, np.float32)  # Of the best constant.

    def install(self, network: Network) -> None:
        """Move on to a network that has the current one's hidden layers, and perhaps more."""
        if network is self.network:
            return
        layers = self._beyond_cache(network)
        for layer in layers[:-1]:
            values = self._frozen(layer, self.int8)
            if self.int8 and self.features[0].dtype != values.dtype:
                self.features = [quantise(self.workers.engine, self.features[0])]
            last = self.features[-1]
            if not self.int8 and len(self.features) > 1 and last.shape[1] + layer.units <= _NARROW:
                values = np.hstack([self.features.pop(), values])
            self.features.append(values)
        if self._keeps_outputs:
            self.outputs = self._frozen(layers[-1], False)
        self.network = network

    def outputs_of(self, network: Network, rows: Indices) -> Floats:
        """What a network that could be installed next would output on these rows."""
        return self._forward(self._beyond_cache(network), rows)

    def values_of(self, layer: Layer, rows: Indices) -> Floats:
        """What a layer that reads the cached features gives on these rows."""
        return self._forward([layer], rows)

    def train_block(self, engine: _core.Engine, **block: Any) -> int:
        """`_core.train_block`, on the cached features and outputs, wherever those are."""
        return self.train_on_host(engine, **block)

    def train_on_host(self, engine: _core.Engine, **block: Any) -> int:
        layer = None if self._keeps_outputs else self.network.output.native
        frozen: dict[str, Any] = {"frozen_outputs": self.outputs, "frozen_layer": layer}
        return _core.train_block(engine, self.features, targets=self.loss.targets, **frozen | block)

    def _frozen(self, layer: Layer, int8: bool) -> Values:
        comm, values = self.workers.replicas, empty_values(len(self.features[0]), layer.units, int8)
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
        self._own_forward(layers, rows[parts[comm.rank]], values[parts[comm.rank]])
        comm.share_rows(values, parts)
        return values

    def _own_forward(self, layers: Sequence[Layer], rows: Indices, values: Floats) -> None:
        natives = [layer.native for layer in layers]
        _core.forward(self.workers.engine, self.features, rows, natives, values)


def score(trials: Sequence[tuple[Cache, Network, Sample]]) -> Score:
    """How well each network does on its rows, pooled over all of them and all shards."""
    first = trials[0][0]
    outputs = [cache.outputs_of(network, sample.rows) for cache, network, sample in trials]
    return score_outputs(first, outputs, [sample for *_, sample in trials])


def score_outputs(cache: Cache, outputs: Sequence[Floats], samples: Sequence[Sample]) -> Score:
    """The same, from the outputs on each sample of this cache's table."""
    mine = [
        (own, cache.loss.targets[sample.rows], sample.weights)
        for own, sample in zip(outputs, samples, strict=True)
    ]
    everyone = [part for parts in cache.workers.shards.allgather(mine) for part in parts]
    return score_pooled(cache, *map(np.concatenate, zip(*everyone, strict=True)))


def score_pooled(cache: Cache, outputs: Floats, targets: Array, weights: Doubles) -> Score:
    """The same, where every rank passes all the rows."""
    # NumPy may round differently on another processor, and ranks must decide alike.
    found = cache.loss.score(outputs, targets, weights, cache.base_outputs)
    return replace(cache.workers.comm.broadcast(found), rows=(outputs, targets))
