"""The native engine. Arrays must be C-contiguous and of the stated type; none is copied.

"Features" are arrays that lie side by side, after a column of ones that is implied.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Doubles, Floats, Indices
from hybridcc.parallel import Communicator

PANEL: int
SLOPE_OFFSET: float

def simd_levels() -> list[str]: ...

class Engine:
    def __init__(
        self,
        simd: str,
        threads: int,
        comm: Communicator | None = None,
        should_stop: Callable[[], bool] | None = None,
        sharded: bool = False,
    ) -> None: ...

class Layer:
    def __init__(self, weights: Floats, activation: str, gain: Floats, offset: Floats) -> None: ...

class Adam:
    def __init__(
        self,
        *,
        unit_rate: float,
        output_rate: float,
        decay: float,
        ridge: float,
        beta1: float,
        beta2: float,
        epsilon: float,
        warmup: int,
    ) -> None: ...

class Quickprop:
    def __init__(
        self,
        *,
        rate: float,
        growth: float,
        decay: float,
        patience: int,
        max_epochs: int,
        least_change: float,
    ) -> None: ...

class FaceFinder:
    def __init__(
        self,
        *,
        points: Floats,
        normals: Floats,
        telling: Floats,
        rigid: Floats,
        nearest: NDArray[np.int16],
        shape: Sequence[int],
        corner: Sequence[float],
        voxel: float,
        depth: Floats,
        trust: Floats,
        bottom: float,
        step: float,
    ) -> None: ...
    def find(self, scan: Floats, noses: int, stiffness: float) -> tuple[Floats, Floats, Floats]:
        """The pose (three axes, then the origin), the depth map and its support."""

def hash_rows(engine: Engine, table: Floats | Doubles, out: NDArray[np.uint64]) -> None: ...
def add_moments(
    engine: Engine, table: Floats | Doubles, weights: Doubles, origin: Doubles, moments: Doubles
) -> None: ...
def standardise(
    engine: Engine,
    table: Floats | Doubles,
    centre: Doubles,
    gain: Doubles,
    limit: Floats,
    axes: Floats,
    correction: Floats,
    out: Floats,
) -> None: ...
def forward(
    engine: Engine,
    features: Sequence[Floats],
    rows: Indices,
    layers: Sequence[Layer],
    outs: Sequence[Floats],
) -> None: ...
def train_block(
    engine: Engine,
    features: Sequence[Floats],
    *,
    targets: NDArray[np.int32] | Floats,
    smoothing: float,
    batches: Indices,
    adam: Adam,
    units: Floats,
    output: Floats,
    bias: Floats,
    frozen_outputs: Floats,
    carry: float,
    period: int = 0,
    share: float = 1,
) -> int: ...
def train_outputs(
    engine: Engine,
    features: Sequence[Floats],
    *,
    rows: Indices,
    weights: Floats,
    targets: Floats,
    activation: str,
    quickprop: Quickprop,
    output: Floats,
) -> tuple[int, bool]: ...
def train_pool(
    engine: Engine,
    features: Sequence[Floats],
    *,
    rows: Indices,
    weights: Floats,
    residuals: Floats,
    activation: str,
    quickprop: Quickprop,
    connected: Floats,
    pool: Floats,
    covariances: Floats,
) -> int: ...
