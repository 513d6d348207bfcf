"""Where frozen units are cached and blocks are trained: on which device, and among which ranks."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hybridcc.arrays import Values
from hybridcc.cascade.blocks import Block, Lesson
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.config import Config
from hybridcc.cascade.losses import Loss
from hybridcc.cascade.trainers import cuda, mixed, sharing
from hybridcc.parallel import Workers

_SHARING: dict[str, Callable[[Lesson], Block]] = {
    "none": sharing.train_alone,
    "units": sharing.train_by_units,
    "rows": sharing.train_by_rows,
    "pool": sharing.train_pool,
    "speed": mixed.train_by_speed,
}


class Trainer(NamedTuple):
    """Both are collective calls."""

    new_cache: Callable[[Values, Loss], Cache]
    train_block: Callable[[Lesson], Block]


def choose_trainer(config: Config, workers: Workers) -> Trainer:
    new_cache: Callable[..., Cache]
    if config.device == "cpu":
        new_cache = partial(Cache, int8=config.precision == "int8", outputs=config.cache_outputs)
    else:
        new_cache = mixed.MixedCache if config.sharing == "speed" else cuda.checked_cache
    return Trainer(partial(new_cache, workers), _SHARING[config.sharing])
