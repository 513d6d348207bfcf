"""The cache on a GPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Indices
from hybridcc.models.cascade.cache import Cache
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer
from hybridcc.models.objectives import Classification, Objective
from hybridcc.parallel import Workers
from hybridcc.parallel.cards import back_end

_checked_cards: set[int] = set()


class CardCache(Cache):
    """Frozen units and outputs stay on the card. The direct round uses the host's inputs."""

    def __init__(self, workers: Workers, inputs: Floats, objective: Objective) -> None:
        super().__init__(workers, inputs, objective)
        self.store = back_end().Store(workers.card, inputs, objective.targets, objective.n_outputs)

    def install(self, network: Network) -> None:
        if network is not self.network:
            self.store.install(_as_arrays(self._beyond_cache(network)))
            self.network = network

    def train_block(self, engine: _core.Engine, **block: Any) -> int:
        return self.store.train_block(engine, **block)

    def _forward(self, layers: Sequence[Layer], rows: Indices) -> Floats:
        values = np.empty((len(rows), layers[-1].units), np.float32)
        self.store.forward(_as_arrays(layers), np.ascontiguousarray(rows), values)
        return values


def _as_arrays(layers: Sequence[Layer]) -> list[tuple[Floats, str, Floats, Floats]]:
    return [(np.ascontiguousarray(x.weights), x.activation, x.gain, x.offset) for x in layers]


def check_card(workers: Workers) -> None:
    """Once in a process: refuse a card on which a small step does not come out as on the CPU."""
    if workers.card.index in _checked_cards:
        return
    wanted = _trial(Cache, workers)
    for side in 64, 128:
        for got, exact in zip(_trial(CardCache, workers, side=side), wanted, strict=True):
            if not np.abs(got - exact).max() <= 0.01 * np.abs(exact).max():
                raise ValueError(
                    f"GPU {workers.card.index} ({workers.card.name}) disagrees with the CPU on a "
                    "test step, so it is not used; train with device='cpu'"
                )
    _checked_cards.add(workers.card.index)


def _trial(kind: type[Cache], workers: Workers, **options: Any) -> list[Floats]:
    """Outputs of a small network, and the gradients of a block after it."""
    rng, rows = np.random.default_rng(0), np.arange(270)

    def normal(*shape: int) -> Floats:
        return rng.standard_normal(shape, np.float32) * np.float32(0.25)

    cache = kind(workers, 4 * normal(270, 70), Classification((rows % 3).astype("i4"), 3))
    network = cache.network.with_layer(Layer.plain(normal(71, 9), "gelu"), normal(80, 3))
    outputs = cache.outputs_of(network, rows)
    cache.install(network)
    start = {"units": normal(80, 21), "output": normal(21, 3), "bias": normal(3)}
    block = {name: weights.copy() for name, weights in start.items()}
    # With an epsilon that dwarfs the gradient, Adam's first step is plain descent.
    descent = _core.Descent(decay=0, ridge=0, beta1=0.9, beta2=0.99, epsilon=1e7, warmup=1)
    settings = _core.BlockSettings(1e7, 1e7, descent)
    cache.train_block(
        workers.local_engine,
        smoothing=0.1,
        batches=rows[None, ::-1].copy(),
        settings=settings,
        carry=0.7,
        **block,
        **options,
    )
    return [outputs, *(start[name] - block[name] for name in start)]
