"""Trained layers, and a plain stack of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Indices, spans
from hybridcc.io.archive import Contents, checked


class Packed:
    """Has a cached property `native`, its copy for the kernels, which a pickle leaves out."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"}


class Layer(Protocol):
    """A frozen hidden layer. It reads a constant, the inputs and the layers before it."""

    @property
    def activation(self) -> str:
        """Names its kind in a model file."""

    @property
    def units(self) -> int: ...
    @property
    def n_weights(self) -> int: ...
    @property
    def native(self) -> _core.Layer: ...
    def arrays(self) -> dict[str, Array]: ...
    def reads(self) -> Array:
        """For each value before it, whether it depends on that."""

    def behind(self, axes: Floats, correction: Floats) -> Self:
        """The same function, of inputs that have not yet been whitened."""

    def beside(self, others: Sequence[Self], places: Sequence[Indices], width: int) -> Self:
        """One layer of its units and theirs. Each reads its `places` among `width` values."""


@dataclass(frozen=True, eq=False)
class DenseLayer(Packed):
    """``activation([1, inputs] @ weights) * gain + offset``."""

    weights: Floats
    activation: str
    gain: Floats
    offset: Floats

    def __post_init__(self) -> None:
        if self.activation not in ("identity", "gelu", "relu", "sigmoid", "gaussian"):
            raise ValueError(f"unknown activation {self.activation!r}")

    @classmethod
    def plain(cls, weights: Floats, activation: str = "identity") -> "DenseLayer":
        units = weights.shape[1]
        return cls(weights, activation, np.ones(units, np.float32), np.zeros(units, np.float32))

    @property
    def units(self) -> int:
        return self.weights.shape[1]

    @classmethod
    def read(cls, arrays: Mapping[str, Array], name: str, activation: str, width: int) -> Self:
        weights = checked(arrays, f"{name}/weights", np.float32, width, None)
        gain, offset = (
            checked(arrays, f"{name}/{part}", np.float32, weights.shape[1])
            for part in ("gain", "offset")
        )
        return cls(weights, activation, gain, offset)

    @property
    def n_weights(self) -> int:
        return int(np.count_nonzero(self.weights))

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights, "gain": self.gain, "offset": self.offset}

    def reads(self) -> Array:
        return np.asarray(self.weights.any(axis=1))

    def behind(self, axes: Floats, correction: Floats) -> Self:
        if not axes.size:
            return self
        weights = self.weights.astype(np.float64)
        inputs = weights[1 : 1 + len(axes)]
        # Unlike BLAS, einsum rounds alike on any number of threads.
        inputs += np.einsum("ia,au->iu", axes, np.einsum("ai,iu->au", correction, inputs))
        return replace(self, weights=weights.astype(np.float32))

    def beside(self, others: Sequence[Self], places: Sequence[Indices], width: int) -> Self:
        layers = [self, *others]
        parts = [np.zeros((width, layer.units), np.float32) for layer in layers]
        for part, layer, own in zip(parts, layers, places, strict=True):
            part[own] = layer.weights
        gain, offset = np.hstack([[layer.gain, layer.offset] for layer in layers])
        return replace(self, weights=np.hstack(parts), gain=gain, offset=offset)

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

    layers: tuple[DenseLayer, ...]

    @classmethod
    def of(cls, weights: Sequence[Floats], activation: str) -> "Stack":
        *hidden, output = weights
        return cls(
            (*(DenseLayer.plain(layer, activation) for layer in hidden), DenseLayer.plain(output))
        )

    @classmethod
    def read(
        cls, arrays: Mapping[str, Array], activations: Sequence[str], inputs: int, outputs: int
    ) -> "Stack":
        layers: list[DenseLayer] = []
        for number, activation in enumerate([*activations, "identity"]):
            width = layers[-1].units if layers else inputs
            units = outputs if number == len(activations) else None
            weights = checked(arrays, f"layers/{number}", np.float32, 1 + width, units)
            layers.append(DenseLayer.plain(weights, activation))
        return cls(tuple(layers))

    def to_contents(self) -> Contents:
        arrays = {f"layers/{number}": layer.weights for number, layer in enumerate(self.layers)}
        return Contents({"activations": [layer.activation for layer in self.layers[:-1]]}, arrays)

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
