"""A network as the named arrays of a model file."""

from collections.abc import Mapping, Sequence

import numpy as np

from hybridcc.arrays import Array
from hybridcc.io.archive import checked
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer


def network_arrays(network: Network) -> dict[str, Array]:
    arrays = {"output/weights": network.output.weights}
    for number, layer in enumerate(network.hidden):
        for field in ("weights", "gain", "offset"):
            arrays[f"hidden/{number}/{field}"] = getattr(layer, field)
    return arrays


def read_network(arrays: Mapping[str, Array], activations: Sequence[str], inputs: int) -> Network:
    hidden, width = [], 1 + inputs
    for number, activation in enumerate(activations):
        weights = checked(arrays, f"hidden/{number}/weights", np.float32, width, None)
        gain, offset = (
            checked(arrays, f"hidden/{number}/{field}", np.float32, weights.shape[1])
            for field in ("gain", "offset")
        )
        hidden.append(Layer(weights, activation, gain, offset))
        width += weights.shape[1]
    output = checked(arrays, "output/weights", np.float32, width, None)
    return Network(tuple(hidden), Layer.plain(output))
