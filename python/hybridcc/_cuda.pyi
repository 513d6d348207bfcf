"""The CUDA back end, if it was built. Arrays are as for `_core`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Floats, Indices

Layers = Sequence[tuple[Floats, str, Floats, Floats]]  # Weights, activation, gain and offset.

class CudaError(OSError): ...

class Gpu:
    index: int
    name: str
    uuid: str
    bytes: int

def gpus() -> list[Gpu]: ...

class Store:
    def __init__(
        self,
        engine: _core.Engine,
        gpu: Gpu,
        inputs: Floats,
        targets: NDArray[np.int32] | Floats,
        outputs: int,
    ) -> None: ...
    def install(self, layers: Layers) -> None: ...
    def forward(self, layers: Layers, rows: Indices, out: Floats) -> None: ...
    def train_block(
        self,
        engine: _core.Engine,
        *,
        smoothing: float,
        batches: Indices,
        settings: _core.BlockSettings,
        units: Floats,
        output: Floats,
        bias: Floats,
        shrinkage: float,
        side: int = 0,
        loss: _core.Loss = ...,
    ) -> int: ...
