"""Blocks that suit images: towers of convolutional, local and dense layers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats
from hybridcc.io.archive import Contents, checked
from hybridcc.parallel import Workers

Shape = tuple[int, int, int]  # An image's height, width and channels.


class Plan(NamedTuple):
    """One layer. Without a `side` it is dense, and a `shared` one is a convolution."""

    units: int  # For each window, in multiples of 16.
    side: int = 0
    step: int = 1
    shared: bool = False


class Tiling(NamedTuple):
    """An image's shape, and how a layer's windows cover it."""

    height: int
    width: int
    channels: int
    rows: int
    columns: int
    step: int
    margin: int

    @classmethod
    def of(cls, shape: Shape, plan: Plan) -> "Tiling":
        if not plan.side:
            return cls(1, 1, math.prod(shape), 1, 1, 1, 0)
        return cls(*shape, plan.side, plan.side, plan.step, plan.shared * (plan.side - 1) // 2)

    @property
    def windows(self) -> tuple[int, int]:
        down, across = (2 * self.margin + room for room in (self.height, self.width))
        return (down - self.rows) // self.step + 1, (across - self.columns) // self.step + 1

    @property
    def depth(self) -> int:
        return self.rows * self.columns * self.channels


class Pass(NamedTuple):
    """What one layer read and gave."""

    inputs: Floats
    values: Floats
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Tower:
    """Each layer reads the one before, and the first dense one also reads some `extras`.

    The last layer is linear, and the others are GELUs.
    """

    image: Shape
    extras: int
    plans: tuple[Plan, ...]
    weights: tuple[Floats, ...] = ()

    def started(self, rng: np.random.Generator) -> "Tower":
        """With random weights. It outputs zeros until it is trained."""
        weights = []
        for plan, (tiling, rows) in zip(self.plans, self._layout(), strict=True):
            gain = np.float32(math.sqrt(2 / tiling.depth))
            weights.append(gain * rng.standard_normal((rows, plan.units), np.float32))
            weights[-1][:: 1 + tiling.depth] = 0
        weights[-1][:] = 0
        return replace(self, weights=tuple(weights))

    def _layout(self) -> Iterator[tuple[Tiling, int]]:
        """Each layer's tiling, and the rows of its weights."""
        shape, extras = self.image, self.extras
        for plan in self.plans:
            if not plan.side:
                shape, extras = (1, 1, math.prod(shape) + extras), 0
            tiling = Tiling.of(shape, plan)
            yield tiling, (1 + tiling.depth) * (1 if plan.shared else math.prod(tiling.windows))
            shape = (*tiling.windows, plan.units)

    @cached_property
    def tilings(self) -> list[Tiling]:
        return [tiling for tiling, _ in self._layout()]

    @property
    def units(self) -> int:
        """The hidden ones. A convolution has its units once for each window."""
        pairs = zip(self.tilings, self.plans[:-1], strict=False)
        return sum(math.prod(tiling.windows) * plan.units for tiling, plan in pairs)

    def passes(
        self,
        engine: _core.Engine,
        images: Floats,
        extras: Floats | None = None,
        dropout: Callable[[tuple[int, int]], Floats] | None = None,
    ) -> list[Pass]:
        """`dropout` gives factors for the values that the first dense layer reads."""
        passes, values = list[Pass](), images.reshape(len(images), -1)
        for tiling, plan, weights in zip(self.tilings, self.plans, self.weights, strict=True):
            if not plan.side and dropout and passes:
                factors, dropout = dropout((len(values), values.shape[1])), None
                for array in values, passes[-1].slopes:
                    array *= factors
            inputs = values
            if not plan.side and extras is not None:
                inputs, extras = np.hstack([values, extras]), None
            shape = len(inputs), math.prod(tiling.windows) * plan.units
            values, slopes = np.empty(shape, np.float32), np.empty(shape, np.float32)
            activation = "identity" if weights is self.weights[-1] else "gelu"
            _core.local_forward(engine, tiling, weights, activation, inputs, values, slopes)
            passes.append(Pass(inputs, values, slopes))
        return passes

    def run(self, engine: _core.Engine, images: Floats, extras: Floats | None = None) -> Floats:
        return self.passes(engine, images, extras)[-1].values

    def rounded(self) -> "Tower":
        """As a file holds it, in half precision."""
        halves = (weights.astype(np.float16).astype(np.float32) for weights in self.weights)
        return replace(self, weights=tuple(halves))

    def to_contents(self) -> Contents:
        arrays = {str(i): weights.astype(np.float16) for i, weights in enumerate(self.weights)}
        layers = [plan._asdict() for plan in self.plans]
        return Contents({"image": self.image, "extras": self.extras, "layers": layers}, arrays)

    @classmethod
    def from_contents(cls, metadata: dict[str, Any], arrays: dict[str, Array]) -> "Tower":
        plans = tuple(Plan(**layer) for layer in metadata["layers"])
        blank = cls(tuple(metadata["image"]), metadata["extras"], plans)
        weights = (
            checked(arrays, str(i), np.float16, rows, plan.units).astype(np.float32)
            for i, (plan, (_, rows)) in enumerate(zip(plans, blank._layout(), strict=True))
        )
        return replace(blank, weights=tuple(weights))


class Descent:
    """Trains a tower in place by AdamW. Each rank has its own rows of every batch.

    Ranks add their gradients as integers, so all keep the same weights.
    """

    def __init__(
        self, workers: Workers, tower: Tower, steps: int, rate: float, decay: float
    ) -> None:
        self.workers, self.tower, self.steps, self.rate, self.taken = workers, tower, steps, rate, 0
        self._settings = _core.Descent(
            decay=decay, ridge=0, beta1=0.9, beta2=0.99, epsilon=1e-7, warmup=1 + steps // 20
        )
        ends = np.cumsum([weights.size for weights in tower.weights])
        self._sums = np.zeros(ends[-1], np.int32)
        self._gradients = np.split(self._sums, ends[:-1])
        self._moments = [np.zeros((2, *weights.shape), np.float32) for weights in tower.weights]

    def step(self, passes: Sequence[Pass], deltas: Floats) -> None:
        """`deltas` are the loss's derivatives by this rank's outputs. A collective call."""
        engine, tower = self.workers.local_engine, self.tower
        layers = list(zip(tower.tilings, tower.weights, self._gradients, passes, strict=True))
        for tiling, weights, gradient, (inputs, values, slopes) in reversed(layers):
            own = np.ascontiguousarray(deltas[:, : values.shape[1]], np.float32)
            deltas = np.empty_like(inputs[:0] if weights is tower.weights[0] else inputs)
            sums = gradient.reshape(weights.shape)
            _core.local_backward(engine, tiling, weights, inputs, own, slopes, sums, deltas)
        self.workers.comm.add_in_place(self._sums)
        for (tiling, weights, gradient, _), moments in zip(layers, self._moments, strict=True):
            rate = self.rate / math.sqrt(tiling.depth)
            _core.descend(
                engine, self._settings, self.taken, self.steps, rate, gradient, weights, *moments
            )
        self.taken += 1
