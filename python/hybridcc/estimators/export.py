"""The networks besides the cascade, as ONNX graphs."""

import math
from typing import Any

import numpy as np

from hybridcc.cascade.export import run_cascade, run_layer
from hybridcc.cascade.layers import Stack
from hybridcc.cascade.network import Network
from hybridcc.encoding.export import add_class_outputs, scaled_inputs, start_graph, whitened
from hybridcc.estimators import CNNClassifier, MLPClassifier, OCONClassifier, RBFClassifier
from hybridcc.estimators.rbf import LEAST_RESPONSE
from hybridcc.io.onnx_graph import Graph, Tensor, concatenate


def network_graph(model: Any) -> Graph:
    kind = next((kind for kind in _WRITERS if isinstance(model, kind)), None)
    if kind is None:
        raise ValueError(f"a {type(model).__name__} cannot be exported to ONNX")
    slots = start_graph(kind.__name__, model.encoder_.schema)
    inputs = whitened(scaled_inputs(slots, model.encoder_), model.scaler_)
    _WRITERS[kind](inputs, model)
    return slots.graph


def _run(values: Tensor, network: Stack | Network) -> Tensor:
    if isinstance(network, Network):
        return run_cascade(values, [*network.hidden, network.output])
    for layer in network.layers:
        values = run_layer(values, layer)
    return values


def _layered(inputs: Tensor, model: Any) -> None:
    add_class_outputs(_run(inputs, model.network_), model.classes_)


def _convolutional(inputs: Tensor, model: Any) -> None:
    """ONNX has the channels first. A pool at an odd edge takes what there is."""
    maps, depth = inputs.reshape(0, *model.image_shape_), model.image_shape_[2]
    maps = maps.then("Transpose", perm=[0, 3, 1, 2])
    for stage in model.filters_:
        side = math.isqrt((len(stage) - 1) // depth)
        filters = stage[1:].reshape(side, side, depth, -1).transpose(3, 2, 0, 1)
        maps, depth = maps.then("Conv", filters, stage[0], pads=[side // 2] * 4), stage.shape[1]
        maps = maps.then("Relu").then("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    _layered(maps.then("Transpose", perm=[0, 2, 3, 1]).then("Flatten"), model)


def _radial(inputs: Tensor, model: Any) -> None:
    """Distances are taken in doubles, since this form of them cancels digits."""
    rows, centres = inputs.astype(np.float64), model.centres_.astype(np.float64)
    squares = (
        rows.then("ReduceSumSquare", [1]) + rows @ (-2 * centres.T) + np.square(centres).sum(1)
    )
    units: Any = np.exp((squares / (-2 * model.gaussians_.width**2)).astype(np.float32))
    outputs = run_layer(units, model.output_)
    add_class_outputs(outputs * model.inverse_temperature_, model.classes_)
    best = outputs.then("TopK", [2], outputs=2)
    far = units.then("ReduceMax", [1], keepdims=0) < LEAST_RESPONSE
    inputs.graph.output("rejected", far | (best.columns(0) - best.columns(1) < model.reject_margin))


def _one_network_a_class(inputs: Tensor, model: Any) -> None:
    """As `OCONClassifier._scores`."""
    answers = [_run(inputs, member.network) @ [[-1], [1]] for member in model.members_]
    logits, generations = concatenate(answers), np.array([m.generation for m in model.members_])
    scores = -(-logits).then("Softplus")
    if len(added := np.flatnonzero(generations)):
        later = generations[added, None] > generations
        scores = scores - logits.columns(added).then("Softplus") @ later
    add_class_outputs(scores, model.classes_)


_WRITERS = {
    MLPClassifier: _layered,
    CNNClassifier: _convolutional,
    RBFClassifier: _radial,
    OCONClassifier: _one_network_a_class,
}
