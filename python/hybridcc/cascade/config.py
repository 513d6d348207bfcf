"""All that a fit does differently for different parameters, tables and machines.

defaults.py decides it, once.
"""

import math
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, NamedTuple

LARGE_TABLE = 8000  # Rows.
LEAST_CANDIDATE = 32  # Units.


@dataclass(eq=False, repr=False)
class Parameters:
    """What a user can set. `CascadeClassifier` describes them."""

    growth: str = "block"
    _: KW_ONLY
    candidates: str = "auto"
    max_units: int = 2048
    max_time: float | None = None
    early_stopping: bool = True
    validation_fraction: float | None = None
    patience: int | None = None
    categorical_features: Any = None
    block_size: int | None = None
    steps: int | None = None
    learning_rate_scale: float = 1.0
    activation: str = "sigmoid"
    pool_size: int | None = None
    siblings: bool = False
    n_threads: int | None = None
    comm: Any = None
    data: str = "replicated"
    exchange: str = "auto"
    device: str = "cpu"
    precision: str = "auto"
    checkpoint: str | PathLike[str] | None = None
    warm_start: bool = False
    verbose: bool = False
    random_state: Any = None


class Sizes(NamedTuple):
    """Of the whole table, over all shards."""

    rows: int
    columns: int
    quantities: int  # Columns that are not categories.
    outputs: int
    rarest_share: float | None = None  # Of the rarest class; None for a regression.
    given_validation: bool = False
    given_start: bool = False
    given_trees: bool = False  # In that start.

    @property
    def classes(self) -> bool:
        return self.rarest_share is not None

    @property
    def balance(self) -> float:
        """1, unless the rarest class has under half of an equal share."""
        return 1 if self.rarest_share is None else min(1, 2 * self.outputs * self.rarest_share)

    @property
    def scarcity(self) -> float:
        """How many times as many rows it takes to meet enough of the rarest class."""
        return max(1, 0.2 / self.balance)


class Machine(NamedTuple):
    ranks: int = 1
    sharded: bool = False
    gpus: bool = False
    fast_int8: bool = False
    with_cores: tuple[int, ...] = (0,)  # The ranks that need not take turns on a core.
    near: tuple[int, ...] = (0,)  # Those of them on rank 0's host.
    hosts: int = 1


class Preset(NamedTuple):
    """One strength of regularisation."""

    length: float  # The share of the usual number of steps.
    ridge: float  # The L2 penalty, against the mean loss of a row.
    decay: float = 0  # AdamW's decoupled weight decay.


class TreeConfig(NamedTuple):
    """See also `Boosting` in csrc/trees/boost.hpp."""

    most: int  # Trees of each fold.
    lag: float  # Trees whose loss is this far above the neurons' must pay the price:
    price: float  # the share of the blend's loss that they gain in a turn.
    head_start: int  # Blocks of trees before the first block of neurons.
    first_rows: int  # That each of those learns from, over all shards.
    rows: int  # The same for each later block.
    share_rows: bool  # Whether ranks share each fold's rows, and not the folds.
    depth: int
    rate: float
    ridge: float  # In rows, as is the smoothing.
    smoothing: float
    row_share: float
    coarseness: int
    jitter: float


@dataclass(frozen=True, kw_only=True)
class Config:
    """docs/algorithm.md explains the values."""

    loss: str  # A regression's.
    quantile: float
    # The kinds of candidate.
    neurons: bool
    trees: TreeConfig | None
    # Encoding.
    bins: int
    most_binned: int  # Quantities. Those that get bins are `binned`, once they have been chosen.
    binned: tuple[int, ...] | None = None
    whiten: bool
    # Validation. Each fold holds out `validation_share` of the rows, and grows a network. Their
    # average is the model, unless `refit` grows one more on all the rows.
    folds: int
    validation_share: float
    refit: bool
    # Stopping.
    max_units: int
    patience: int
    grace: int  # Further rounds that may fail before the first gain.
    extrapolate: bool  # Whether to stop when the shrinking gains predict a failed round.
    # Regularisation, from weak to strong. Without `search`, a round tries only one preset.
    direct_presets: tuple[Preset, ...]
    presets: tuple[Preset, ...]
    search: bool
    solo_length: float = 1  # The factor on a round's steps, once the trees are far behind.
    tie: float  # The standard errors within which the stronger of two presets wins.
    # A round.
    growth: str
    block_size: int
    pool_size: int
    learning_rate_scale: float
    steps: float
    most_steps_by_fan_in: float
    batch: int  # Rows a step, over all ranks.
    micro_batches: int
    start: float  # The length of a new unit's weights.
    rates: tuple[float, float]  # Of a block's units, times √fan-in, and of its outputs.
    rate_scale: float  # For blocks, whose rates follow their batch.
    direct_steps: tuple[int, ...]
    direct_batch: int
    centroids: bool
    label_smoothing: float
    logit_shrinkage: float
    gentle_start: bool
    activation: str
    siblings: bool
    # The trainer.
    device: str
    precision: str
    int8_tolerance: float
    cache_outputs: bool
    streams: bool  # Whether frozen units are worked out for each batch, and not cached.
    sharing: str
    trainers: tuple[int, ...]  # The ranks that train blocks.
    period: int  # Steps at the peak rate between the shards' averages; 0 to add gradients instead.

    def steps_for(self, fan_in: int, preset: Preset) -> int:
        most = max(200, self.most_steps_by_fan_in / fan_in)
        return math.ceil(min(self.steps, most) * preset.length)
