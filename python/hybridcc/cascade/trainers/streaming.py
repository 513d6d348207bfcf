"""Stands in for the cache on a table so large that a round hardly sees a row twice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Indices, Values
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.layers import Layer
from hybridcc.cascade.losses import Loss
from hybridcc.cascade.network import Network
from hybridcc.parallel import Workers

_WINDOW_ROWS = 16_000  # For each thread.


class StreamingCache(Cache):
    """Holds only the inputs, and caches a window of rows at a time. The results are the same."""

    def __init__(self, workers: Workers, inputs: Values, loss: Loss, int8: bool) -> None:
        super().__init__(workers, inputs, loss, int8, outputs=False)

    def install(self, network: Network) -> None:
        self.network = network

    def train_on_host(self, engine: _core.Engine, **block: Any) -> int:
        batches: Indices = block.pop("batches")
        steps = max(1, _WINDOW_ROWS * self.workers.threads // batches.shape[1])
        window = self._window(batches[:steps].ravel())

        def refill(step: int) -> None:
            if step:
                fresh = self._window(batches[step : step + steps].ravel())
                for old, new in zip(_arrays(window), _arrays(fresh), strict=True):
                    old[: len(new)] = new

        places = np.arange(batches[:steps].size).reshape(-1, batches.shape[1])
        return window.train_block(
            engine, batches=places, steps=len(batches), refill=refill, **block
        )

    def _own_forward(self, layers: Sequence[Layer], rows: Indices, values: Floats) -> None:
        self._window(rows)._own_forward(layers, np.arange(len(rows)), values)

    def _window(self, rows: Indices) -> Cache:
        targets: Any = self.loss.targets.take(rows, axis=0)
        inputs, loss = self.features[0].take(rows, axis=0), replace(self.loss, targets=targets)
        window = Cache(self.workers.alone(), inputs, loss, self.int8)
        window.install(self.network)
        return window


def _arrays(cache: Cache) -> list[Array]:
    return [*cache.features, cache.outputs, cache.loss.targets]
