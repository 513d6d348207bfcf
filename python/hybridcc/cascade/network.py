"""A cascade of frozen layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Floats
from hybridcc.cascade.layers import DenseLayer, Layer, run_layers
from hybridcc.io.archive import Contents, checked, under


@dataclass(frozen=True, eq=False)
class Network:
    """Hidden layers, then a linear one for the outputs. Growing one makes a new network."""

    hidden: tuple[Layer, ...]
    output: DenseLayer

    @classmethod
    def blank(cls, n_inputs: int, n_outputs: int) -> "Network":
        return cls((), DenseLayer.plain(np.zeros((1 + n_inputs, n_outputs), np.float32)))

    @classmethod
    def mean(cls, members: Sequence["Network"]) -> "Network":
        """One network whose outputs are the mean of theirs. They must be equally deep."""
        if len(members) == 1:
            return members[0]
        width = members[0].width - members[0].units
        hidden, places = [], [np.arange(width)] * len(members)
        for layers in zip(*(member.hidden for member in members), strict=True):
            hidden.append(layers[0].beside(layers[1:], places, width))
            for member, layer in enumerate(layers):
                places[member] = np.r_[places[member], width : (width := width + layer.units)]
        output = np.zeros((width, members[0].output.units), np.float32)
        for network, own in zip(members, places, strict=True):
            output[own] += network.output.weights / np.float32(len(members))
        return cls(tuple(hidden), DenseLayer.plain(output))

    @classmethod
    def from_contents(cls, contents: Contents, inputs: int, outputs: int) -> "Network":
        hidden, width = [], 1 + inputs
        for number, activation in enumerate(contents.metadata["activations"]):
            hidden.append(DenseLayer.read(contents.arrays, f"hidden/{number}", activation, width))
            width += hidden[-1].units
        output = checked(contents.arrays, "output/weights", np.float32, width, outputs)
        return cls(tuple(hidden), DenseLayer.plain(output))

    def to_contents(self) -> Contents:
        arrays = {"output/weights": self.output.weights}
        for number, layer in enumerate(self.hidden):
            arrays |= under(f"hidden/{number}", layer.arrays())
        return Contents({"activations": [layer.activation for layer in self.hidden]}, arrays)

    @property
    def units(self) -> int:
        return sum(layer.units for layer in self.hidden)

    @property
    def width(self) -> int:
        """How many values a new unit would read, the constant included."""
        return len(self.output.weights)

    def with_output(self, weights: Floats) -> "Network":
        return Network(self.hidden, DenseLayer.plain(weights))

    def with_layer(self, layer: Layer, output_weights: Floats) -> "Network":
        return Network((*self.hidden, layer), DenseLayer.plain(output_weights))

    def depths(self) -> list[int]:
        """For each hidden layer, the longest chain of layers that ends in it."""
        n_inputs = self.width - self.units
        depth_of_source = np.zeros(n_inputs, int)
        depths = []
        for layer in self.hidden:
            depths.append(1 + int(depth_of_source[layer.reads()].max(initial=0)))
            depth_of_source = np.r_[depth_of_source, np.full(layer.units, depths[-1])]
        return depths

    def run(self, engine: _core.Engine, inputs: Floats) -> Floats:
        return run_layers(engine, (*self.hidden, self.output), inputs)
