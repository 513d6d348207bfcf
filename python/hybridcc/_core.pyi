"""The native engine. Arrays must be C-contiguous and of the stated type; none is copied.

"Features" are arrays that lie side by side, after a column of ones that is implied. An array of
bytes holds quantised rows, each of which ends in an exponent.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Doubles, Floats, Indices, Values
from hybridcc.parallel import Communicator

PANEL: int
MOST_CUTS: int
CELLS: tuple[int, int, int]
INT8_STEP: float
SLOPE_OFFSET: float

def simd_levels() -> list[str]: ...
def shared_sum_bytes(ranks: int, words: int) -> int: ...
def has_fast_int8(simd: str) -> bool: ...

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

class Forest:
    def __init__(
        self,
        inputs: Indices,
        cuts: Floats,
        splits: NDArray[np.int32],
        leaves: Floats,
        n_inputs: int,
    ) -> None: ...

class Scaler:
    def __init__(
        self,
        centre: Doubles,
        gain: Doubles,
        low: Floats,
        high: Floats,
        columns: int,
        features: tuple[Indices, Doubles, Doubles] | None = None,
    ) -> None: ...

class Predictor:
    def __init__(
        self, scaler: Scaler, layers: tuple[Layer, ...], forest: Forest | None = None
    ) -> None: ...
    def run(self, engine: Engine, table: Floats | Doubles) -> Floats: ...
    def estimate(self, engine: Engine, table: Floats | Doubles, steps: Floats) -> Floats: ...
    def attribute(self, engine: Engine, scaled: Floats) -> Floats: ...

class Loss:
    def __init__(self, name: str = "squared_error", level: float = 0.5) -> None: ...

class Boosting:
    def __init__(
        self,
        *,
        rate: float,
        ridge: float,
        smoothing: float,
        row_share: float,
        columns: int,
        coarseness: int,
        jitter: float,
        magnitude: float,
        spread: float,
    ) -> None: ...

class Picture:
    def __init__(self, pixels: Floats, /) -> None: ...
    def sample(
        self,
        firsts: NDArray[np.complex64],
        steps: NDArray[np.complex64],
        rows: int,
        columns: int,
        /,
    ) -> Floats: ...

class Stump:
    def __init__(
        self, block: Sequence[int], patterns: Sequence[int], values: Sequence[float], /
    ) -> None: ...

class Stage:
    def __init__(self, stumps: Sequence[Stump], threshold: float, /) -> None: ...

class LbpCascade:
    def __init__(self, window: int, stages: Sequence[Stage], /) -> None: ...
    def scan(self, pixels: Floats, stride: int, out: NDArray[np.uint8], /) -> None: ...

class Descent:
    def __init__(
        self,
        *,
        decay: float,
        ridge: float,
        beta1: float,
        beta2: float,
        epsilon: float,
        warmup: int,
        adam: bool = True,
    ) -> None: ...

class BlockSettings:
    def __init__(self, unit_rate: float, output_rate: float, descent: Descent) -> None: ...

class BackpropSettings:
    epochs: int
    def __init__(
        self,
        *,
        descent: Descent,
        rate: float,
        smoothing: float,
        batch: int,
        epochs: int,
        error_goal: float,
        shift: int,
        mirror: bool,
        seed: int,
    ) -> None: ...

class BackpropJob:
    def __init__(
        self,
        inputs: Values,
        rows: Indices,
        labels: NDArray[np.int32],
        weights: Floats,
        layers: Sequence[Floats],
        activation: str,
        settings: BackpropSettings,
        image: Sequence[int] = ...,
        side: int = 1,
        filters: Sequence[Floats] = ...,
    ) -> None: ...

class Gaussians:
    def __init__(self, centres: Floats, width: float) -> None: ...
    def respond(self, engine: Engine, inputs: Floats, out: Floats) -> None: ...

class Hopfield:
    def __init__(self, patterns: NDArray[np.uint64], neurons: int) -> None: ...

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

def choose_cuts(ascending: Floats, coarseness: int, out: Floats) -> None: ...
def bin_rows(
    engine: Engine, inputs: Indices, cuts: Floats, rows: Floats, out: NDArray[np.uint8]
) -> None: ...
def add_trees(
    engine: Engine,
    splits: NDArray[np.int32],
    leaves: Floats,
    bins: NDArray[np.uint8],
    rows: Indices,
    out: Floats,
) -> None: ...
def boost(
    engine: Engine,
    bins: NDArray[np.uint8],
    tops: NDArray[np.uint8],
    targets: NDArray[np.int32] | Floats,
    loss: Loss,
    settings: Boosting,
    folds: Sequence[object],
) -> list[int]:
    """Each of the `folds` has the attributes of a Fold in csrc/trees/boost.hpp."""

def local_forward(
    engine: Engine,
    tiling: Sequence[int],
    weights: Floats,
    activation: str,
    inputs: Floats,
    values: Floats,
    slopes: Floats,
    /,
) -> None: ...
def local_backward(
    engine: Engine,
    tiling: Sequence[int],
    weights: Floats,
    inputs: Floats,
    deltas: Floats,
    slopes: Floats,
    gradient: NDArray[np.int32],
    input_deltas: Floats,
    /,
) -> None:
    """The gradient is in units of 2⁻²⁶. `input_deltas` may have no rows."""

def descend(
    engine: Engine,
    descent: Descent,
    step: int,
    steps: int,
    rate: float,
    gradient: NDArray[np.int32],
    weights: Floats,
    mean: Floats,
    square: Floats,
    /,
) -> None: ...
def render(vertices: Floats, triangles: NDArray[np.int32], depth: Floats, /) -> None: ...
def thin(points: Floats, cube: float, /) -> Floats: ...
def occupancy(points: Floats, poses: Floats, /) -> Floats: ...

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
    def candidates(self, scan: Floats, noses: int, most: int) -> list[Floats]:
        """Poses, best first. Each is three axes and then the origin."""

    def refine(self, scan: Floats, pose: Floats) -> Floats: ...
    def resample(
        self, scan: Floats, pose: Floats, stiffness: float
    ) -> tuple[Floats, Floats, Floats]:
        """The pose on the plane of symmetry, the depth map and its support."""

def draw(
    engine: Engine,
    rows: Indices,
    weights: Doubles,
    seed: int,
    parts: int,
    first: int,
    last: int,
    out: Indices,
) -> None: ...
def sort_hashes(engine: Engine, hashes: NDArray[np.uint64], out: Indices) -> None: ...
def hash_rows(engine: Engine, table: Floats | Doubles, out: NDArray[np.uint64]) -> None: ...
def add_moments(
    engine: Engine, table: Floats | Doubles, weights: Doubles, origin: Doubles, moments: Doubles
) -> None: ...
def expand(
    engine: Engine,
    table: Floats | Doubles,
    wiring: Indices,
    constants: Doubles,
    values: Doubles,
    folds: NDArray[np.uint8],
    out: Doubles,
) -> None: ...
def standardise(
    engine: Engine,
    table: Floats | Doubles,
    scaler: Scaler,
    folds: NDArray[np.uint8],
    axes: Floats,
    correction: Floats,
    out: Values,
) -> None: ...
def forward(
    engine: Engine,
    features: Sequence[Values],
    rows: Indices,
    layers: Sequence[Layer],
    out: Floats,
) -> None: ...
def freeze(
    engine: Engine, features: Sequence[Values], first: int, layer: Layer, out: Values
) -> None: ...
def train_block(
    engine: Engine,
    features: Sequence[Values],
    *,
    targets: NDArray[np.int32] | Floats,
    smoothing: float,
    batches: Indices,
    settings: BlockSettings,
    units: Floats,
    output: Floats,
    bias: Floats,
    frozen_outputs: Floats,
    shrinkage: float,
    frozen_layer: Layer | None = None,
    micro_batches: int = 1,
    share: float = 1,
    period: int = 0,
    shared_buffer: NDArray[np.uint8] | None = None,
    steps: int = 0,
    refill: Callable[[int], None] | None = None,
    loss: Loss = ...,
) -> int: ...
def train_outputs(
    engine: Engine,
    features: Sequence[Values],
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
    features: Sequence[Values],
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
def backpropagate(
    engine: Engine, job: BackpropJob, report: Callable[[int, float], None] | None = None
) -> list[float]: ...
def backpropagate_each(
    engine: Engine, jobs: Sequence[BackpropJob], report: Callable[[int, float], None] | None = None
) -> list[list[float]]: ...
def convolve(
    engine: Engine,
    images: Floats,
    image: Sequence[int],
    side: int,
    filters: Sequence[Floats],
    out: Floats,
) -> None: ...
def find_centres(
    engine: Engine, groups: Sequence[Floats], symmetry: bool, centres: Sequence[Floats]
) -> None: ...
def add_gram(engine: Engine, values: Floats, sums: Doubles) -> None: ...
def binarise(
    engine: Engine, images: Floats, width: int, clip: float, out: NDArray[np.uint64]
) -> None: ...
def recall(
    engine: Engine,
    networks: Sequence[Hopfield],
    probes: NDArray[np.uint64],
    most_updates: int,
    overlaps: NDArray[np.int32],
    updates: NDArray[np.int32],
) -> None: ...
