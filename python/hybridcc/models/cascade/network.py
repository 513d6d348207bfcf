"""A cascade of frozen layers."""

from dataclasses import dataclass

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.models.layers import Layer, run_layers


@dataclass(frozen=True, eq=False)
class Network:
    """Hidden layers, then a linear one for the outputs. Growing one makes a new network."""

    hidden: tuple[Layer, ...]
    output: Layer

    @classmethod
    def blank(cls, n_inputs: int, n_outputs: int) -> "Network":
        return cls((), Layer.plain(np.zeros((1 + n_inputs, n_outputs), np.float32)))

    @property
    def units(self) -> int:
        return sum(layer.units for layer in self.hidden)

    @property
    def activations(self) -> list[str]:
        return [layer.activation for layer in self.hidden]

    @property
    def width(self) -> int:
        """How many values a new unit would read, the constant included."""
        return len(self.output.weights)

    def with_output(self, weights: Floats) -> "Network":
        return Network(self.hidden, Layer.plain(weights))

    def with_layer(self, layer: Layer, output_weights: Floats) -> "Network":
        return Network((*self.hidden, layer), Layer.plain(output_weights))

    def depths(self) -> list[int]:
        """For each hidden layer, the longest chain of layers that ends in it."""
        n_inputs = self.width - self.units
        depth_of_source = np.zeros(n_inputs, int)
        depths = []
        for layer in self.hidden:
            depths.append(1 + int(depth_of_source[layer.weights.any(axis=1)].max(initial=0)))
            depth_of_source = np.r_[depth_of_source, np.full(layer.units, depths[-1])]
        return depths

    def run(self, engine: _core.Engine, inputs: Floats) -> Floats:
        return run_layers(engine, (*self.hidden, self.output), inputs)
