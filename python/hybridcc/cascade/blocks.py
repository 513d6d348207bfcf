"""Block growth: each round trains many units at once to remove the remaining error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats, Indices
from hybridcc.cascade.cache import Cache
from hybridcc.cascade.config import Config, Preset
from hybridcc.cascade.layers import DenseLayer
from hybridcc.cascade.network import Network
from hybridcc.encoding.rows import Sample
from hybridcc.encoding.scaling import mean_and_deviation
from hybridcc.parallel import Communicator


class Trained(NamedTuple):
    network: Network
    steps: int = 0
    solved: bool = False  # It gets every training row right, so classic growth has nothing to add.
    given: bool = False  # The caller supplied it.


class Lesson(NamedTuple):
    """One round of one fold: add `units` to the cached network, from the `train` rows."""

    config: Config
    cache: Cache
    train: Sample
    units: int
    preset: Preset
    rng: np.random.Generator

    def batches(
        self, rng: np.random.Generator, wanted: slice = slice(None), shards: int = 1
    ) -> tuple[Indices, int]:
        """The rows of the `wanted` micro-batches of one of the `shards`, and how many those are."""
        config, engine = self.config, self.cache.workers.local_engine
        steps = config.steps_for(self.cache.network.width, self.preset)
        parts = math.ceil(config.micro_batches / shards)
        rows = math.ceil(config.batch / shards / parts)
        return self.train.draw(engine, rng, steps, rows, parts, wanted), len(range(parts)[wanted])

    def settings(self, unit_rate: float, output_rate: float, steps: int) -> _core.BlockSettings:
        descent = _core.Descent(
            decay=self.preset.decay,
            ridge=self.preset.ridge,
            beta1=0.85,
            beta2=0.99,
            epsilon=1e-8,
            warmup=1 + steps // 10,
        )
        scale = self.config.learning_rate_scale
        return _core.BlockSettings(scale * unit_rate, scale * output_rate, descent)

    def share(self) -> float:
        """This shard's, of the training rows' weight. A collective call."""
        mass = self.train.weights.sum()
        return float(mass / self.cache.workers.shards.allreduce(mass))


@dataclass(frozen=True)
class Block:
    """``outputs = shrinkage * frozen outputs + bias + gelu(features @ incoming.T) @ outgoing``."""

    incoming: Floats  # One row for each unit, so that a rank's share is contiguous.
    outgoing: Floats
    bias: Floats
    shrinkage: float
    steps: int

    @classmethod
    def mean(cls, members: Sequence["Block"]) -> "Block":
        """One block of all their units, whose outputs are the mean of theirs, weighted by size."""
        sizes = np.array([len(member.incoming) for member in members], np.float32)
        pairs = list(zip(sizes / sizes.sum(), members, strict=True))
        return cls(
            np.vstack([member.incoming for member in members]),
            np.vstack([share * member.outgoing for share, member in pairs]),
            np.sum([share * member.bias for share, member in pairs], axis=0),
            members[0].shrinkage,
            members[0].steps,
        )

    def after(self, network: Network) -> Network:
        output = np.vstack([self.shrinkage * network.output.weights, self.outgoing])
        output[0] += self.bias
        return network.with_layer(DenseLayer.plain(self.incoming.T.copy(), "gelu"), output)


def train(
    lesson: Lesson, engine: _core.Engine, batches: Indices, sharers: Communicator, **sharing: Any
) -> Block:
    """A block from random weights. The `sharers` each train some of its units."""
    config, cache, _, units, _, rng = lesson
    width, outputs = cache.network.output.weights.shape
    start, (unit_rate, output_rate) = config.start, config.rates
    if config.gentle_start:  # Units with many inputs do best from smaller weights and steps.
        start = min(max(math.sqrt(200 / width), 0.5), 1)
        narrowness = min(max((250 / width) ** 0.4, 0.6), 1.5)
        unit_rate, output_rate = unit_rate * min(narrowness, 1), output_rate * narrowness
    incoming = rng.standard_normal((units, width), np.float32) * (start / math.sqrt(width))
    incoming[:, 0] = 0.5 * rng.standard_normal(units)
    outgoing = np.zeros((units, outputs), np.float32)
    # Shrinking the frozen logits leaves a new block something to learn on rows that are already
    # right. The bias puts back what that takes from the classes' base rates.
    bias = (1 - config.logit_shrinkage) * cache.base_outputs
    parts = sharers.split(units, _core.PANEL)
    mine = np.ascontiguousarray(incoming[parts[sharers.rank]].T)
    steps = cache.train_block(
        engine,
        loss=cache.loss.native,
        smoothing=config.label_smoothing,
        batches=batches,
        settings=lesson.settings(
            config.rate_scale * unit_rate / math.sqrt(width),
            config.rate_scale * output_rate,
            len(batches),
        ),
        units=mine,
        output=outgoing[parts[sharers.rank]],
        bias=bias,
        shrinkage=config.logit_shrinkage,
        **sharing,
    )
    incoming[parts[sharers.rank]] = mine.T
    sharers.share_rows(incoming, parts)
    sharers.share_rows(outgoing, parts)
    return Block(incoming, outgoing, bias, config.logit_shrinkage, steps)


def frozen(block: Block, lesson: Lesson) -> Trained:
    """The block added with its units standardised, since later blocks then learn much faster.

    The output weights make up for the scaling. A collective call.
    """
    cache, shards = lesson.cache, lesson.cache.workers.shards
    layer = DenseLayer.plain(block.incoming.T.copy(), "gelu")
    values = cache.values_of(layer, lesson.train.first(512, shards).rows)
    mean, deviation = np.array(mean_and_deviation(shards, values), np.float32)
    deviation = np.maximum(deviation, deviation.mean() / 4 + 1e-3)
    output = block.after(cache.network).output.weights
    output[0] += (block.outgoing * mean[:, None]).sum(axis=0)
    output[-layer.units :] *= deviation[:, None]
    scaled = DenseLayer(layer.weights, "gelu", 1 / deviation, -mean / deviation)
    return Trained(cache.network.with_layer(scaled, output), block.steps)
