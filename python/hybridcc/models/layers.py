"""Trained layers, and a plain stack of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats, spans
from hybridcc.io.archive import checked


class Packed:
    """Has a cached property `native`, its copy for the kernels, which a pickle leaves out."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"}


@dataclass(frozen=True, eq=False)
class Layer(Packed):
    """``activation([1, inputs] @ weights) * gain + offset``."""

    weights: Floats
    activation: str
    gain: Floats
    offset: Floats

    def __post_init__(self) -> None:
        if self.activation not in ("identity", "gelu", "relu", "sigmoid", "gaussian"):
            raise ValueError(f"unknown activation {self.activation!r}")

    @classmethod
    def plain(cls, weights: Floats, activation: str = "identity") -> "Layer":
        units = weights.shape[1]
        return cls(weights, activation, np.ones(units, np.float32), np.zeros(units, np.float32))

    @property
    def units(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def native(self) -> _core.Layer:
        weights = np.ascontiguousarray(self.weights)
        return _core.Layer(weights, self.activation, self.gain, self.offset)


def run_layers(engine: _core.Engine, layers: Sequence[Layer], inputs: Floats) -> Floats:
    """The last layer's values, where each reads the inputs and all layers before it."""
    outputs = np.empty((len(inputs), layers[-1].units), np.float32)
    natives = [layer.native for layer in layers]
    _core.forward(engine, [inputs], np.arange(len(inputs)), natives, outputs)
    return outputs


@dataclass(frozen=True, eq=False)
class Stack:
    """Layers that each read only the one before. The last is linear."""

    layers: tuple[Layer, ...]

    @classmethod
    def of(cls, weights: Sequence[Floats], activation: str) -> "Stack":
        *hidden, output = weights
        return cls((*(Layer.plain(layer, activation) for layer in hidden), Layer.plain(output)))

    @classmethod
    def read(
        cls, arrays: Mapping[str, Array], activations: Sequence[str], inputs: int, outputs: int
    ) -> "Stack":
        layers: list[Layer] = []
        for number, activation in enumerate([*activations, "identity"]):
            width = layers[-1].units if layers else inputs
            units = outputs if number == len(activations) else None
            weights = checked(arrays, f"layers/{number}", np.float32, 1 + width, units)
            layers.append(Layer.plain(weights, activation))
        return cls(tuple(layers))

    @property
    def activations(self) -> list[str]:
        return [layer.activation for layer in self.layers[:-1]]

    def arrays(self) -> dict[str, Array]:
        return {f"layers/{number}": layer.weights for number, layer in enumerate(self.layers)}

    @property
    def units(self) -> int:
        return sum(layer.units for layer in self.layers[:-1])

    def run(self, engine: _core.Engine, inputs: Floats, depth: int | None = None) -> Floats:
        """The values of the first `depth` layers' last, by default the outputs."""
        results = []
        for rows in spans(max(1, len(inputs)), max(layer.units for layer in self.layers)):
            values = inputs[rows]
            for layer in self.layers[:depth]:
                values = run_layers(engine, [layer], values)
            results.append(values)
        return np.concatenate(results)
