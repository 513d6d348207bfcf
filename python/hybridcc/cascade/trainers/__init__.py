"""Where frozen units are cached and blocks are trained: on which device, and among which ranks."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from hybridcc.arrays import Values
from hybridcc.cascade import classic, direct
from hybridcc.cascade.blocks import Block, Lesson, Trained, frozen
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.config import Config
from hybridcc.cascade.losses import Loss
from hybridcc.cascade.trainers import cuda, mixed, sharing
from hybridcc.cascade.trainers.streaming import StreamingCache
from hybridcc.parallel import Workers

_SHARING: dict[str, Callable[[Lesson], Block]] = {
    "none": sharing.train_alone,
    "units": sharing.train_by_units,
    "micro-batches": sharing.train_by_micro_batches,
    "rows": sharing.train_by_rows,
    "pool": sharing.train_pool,
    "speed": mixed.train_by_speed,
}


class Trainer(NamedTuple):
    """All are collective calls."""

    new_cache: Callable[[Values, Loss], Cache]
    train_direct: Callable[[Lesson], Trained]
    train_units: Callable[[Lesson], Trained]


def choose_trainer(config: Config, workers: Workers) -> Trainer:
    new_cache: Callable[..., Cache]
    int8, train_block = config.precision == "int8", _SHARING[config.sharing]
    if config.device != "cpu":
        new_cache = mixed.MixedCache if config.sharing == "speed" else cuda.checked_cache
    elif config.streams:
        new_cache = partial(StreamingCache, int8=int8)
    else:
        new_cache = partial(Cache, int8=int8, outputs=config.cache_outputs)
    new_cache = partial(new_cache, workers)
    if config.growth == "classic":
        return Trainer(new_cache, classic.train, classic.train)
    return Trainer(new_cache, direct.train, lambda lesson: frozen(train_block(lesson), lesson))
