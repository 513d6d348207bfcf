"""The cache on a GPU."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Indices
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.layers import DenseLayer, Layer
from hybridcc.cascade.losses import Classification, Loss
from hybridcc.cascade.network import Network
from hybridcc.parallel import Workers
from hybridcc.parallel.gpus import back_end

_checked_gpus: set[int] = set()


class CudaCache(Cache):
    """Frozen units and outputs stay on the GPU. The direct round uses the host's inputs."""

    def __init__(self, workers: Workers, inputs: Floats, loss: Loss) -> None:
        super().__init__(workers, inputs, loss)
        self.store = back_end().Store(
            workers.local_engine, workers.gpu, inputs, loss.targets, loss.n_outputs
        )

    def install(self, network: Network) -> None:
        if network is not self.network:
            self.store.install(_as_arrays(self._beyond_cache(network)))
            self.network = network

    def train_block(self, engine: _core.Engine, **block: Any) -> int:
        block.pop("micro_batches", None)  # A GPU takes a batch whole.
        return self.store.train_block(engine, **block)

    def _forward(self, layers: Sequence[Layer], rows: Indices) -> Floats:
        values = np.empty((len(rows), layers[-1].units), np.float32)
        self.store.forward(_as_arrays(layers), np.ascontiguousarray(rows), values)
        return values


def _as_arrays(layers: Sequence[Layer]) -> list[tuple[Floats, str, Floats, Floats]]:
    dense = cast(Sequence[DenseLayer], layers)
    return [(np.ascontiguousarray(x.weights), x.activation, x.gain, x.offset) for x in dense]


def checked_cache(workers: Workers, inputs: Floats, loss: Loss) -> CudaCache:
    """A collective call."""
    with workers.comm.together():
        _check_gpu(workers.alone())
        return CudaCache(workers, inputs, loss)


def _check_gpu(workers: Workers) -> None:
    """Once in a process: refuse a GPU on which a small step does not come out as on the CPU."""
    if workers.gpu.index in _checked_gpus:
        return
    wanted = _trial(Cache, workers)
    for side in 64, 128:
        for got, exact in zip(_trial(CudaCache, workers, side=side), wanted, strict=True):
            if not np.abs(got - exact).max() <= 0.01 * np.abs(exact).max():
                raise ValueError(
                    f"GPU {workers.gpu.index} ({workers.gpu.name}) disagrees with the CPU on a "
                    "test step, so it is not used; train with device='cpu'"
                )
    _checked_gpus.add(workers.gpu.index)


def _trial(kind: type[Cache], workers: Workers, **options: Any) -> list[Floats]:
    """Outputs of a small network, and the gradients of a block after it."""
    rng, rows = np.random.default_rng(0), np.arange(270)

    def normal(*shape: int) -> Floats:
        return rng.standard_normal(shape, np.float32) * np.float32(0.25)

    cache = kind(workers, 4 * normal(270, 70), Classification((rows % 3).astype("i4"), 3))
    network = cache.network.with_layer(DenseLayer.plain(normal(71, 9), "gelu"), normal(80, 3))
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
        shrinkage=0.7,
        **block,
        **options,
    )
    return [outputs, *(start[name] - block[name] for name in start)]
