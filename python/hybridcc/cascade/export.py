"""A cascade as an ONNX graph."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.cascade.forest import Forest
from hybridcc.cascade.layers import DenseLayer, Layer
from hybridcc.cascade.model import CascadeModel
from hybridcc.encoding.export import add_class_outputs, scaled_inputs, start_graph
from hybridcc.io.onnx_graph import Graph, Tensor, concatenate


def _gelu(z: Any) -> Any:
    u = z.then("Clip", np.float32(-2), np.float32(2))
    return z * (0.5 + u * (0.375 - u * u / 32))


# Those of csrc/simd/layers.hpp, which differ from ONNX's operators of the same names.
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "identity": lambda z: z,
    "gelu": _gelu,
    "relu": lambda z: z.then("Relu"),
    "sigmoid": lambda z: z.then("Sigmoid") - 0.5,
    "gaussian": lambda z: np.exp(-0.5 * z * z),
}


def cascade_graph(model: CascadeModel) -> Graph:
    slots, targets = start_graph("cascade", model.encoder.schema), model.targets
    inputs = scaled_inputs(slots, model.encoder)
    outputs = run_cascade(inputs, model.folded_layers())
    if model.forest:
        outputs = outputs + _run_trees(inputs, model.forest, targets.n_outputs)
    if targets.classes is not None:
        add_class_outputs(outputs * model.inverse_temperature, targets.classes)
    elif targets.n_outputs > 1:
        slots.graph.output("prediction", _numbers(outputs, slots, model), targets.n_outputs)
    else:
        slots.graph.output("prediction", _numbers(outputs, slots, model).reshape(-1))
    if targets.names:
        slots.graph.metadata["targets"] = json.dumps(targets.names)
    return slots.graph


def run_layer(values: Tensor, layer: Layer) -> Tensor:
    assert isinstance(layer, DenseLayer)
    sums = values.then("Gemm", layer.weights[1:], layer.weights[0])
    return _ACTIVATIONS[layer.activation](sums) * layer.gain + layer.offset


def run_cascade(values: Tensor, layers: Sequence[Layer]) -> Tensor:
    for layer in layers[:-1]:
        values = concatenate([values, run_layer(values, layer)])
    return run_layer(values, layers[-1])


def _run_trees(inputs: Tensor, forest: Forest, outputs: int) -> Tensor:
    """Each oblivious tree is written out in full. Node n has the children 2n + 1 and 2n + 2."""
    trees = forest.trees.times(forest.weight)
    leaves, depth = 1 << trees.depth, trees.depth
    nodes, branches = np.arange(2 * leaves - 1), np.arange(leaves - 1)
    splits = trees.splits.reshape(len(trees), depth, 2)[:, np.log2(branches + 1).astype(int)]
    columns, bins = splits.transpose(2, 0, 1)
    cuts = np.pad(forest.bins.cuts, [(0, 0), (0, 1)], constant_values=np.inf)

    def of_branches(values: Array) -> list[Any]:
        values = np.broadcast_to(values, columns.shape)
        return np.pad(values, [(0, 0), (0, leaves)]).ravel().tolist()

    own = trees.leaves.shape[1] >> depth
    tree, output, leaf = np.indices((len(trees), own, leaves)).reshape(3, -1)
    return inputs.then(
        "TreeEnsembleRegressor",
        n_targets=outputs,
        nodes_treeids=np.arange(len(trees)).repeat(len(nodes)).tolist(),
        nodes_nodeids=nodes.tolist() * len(trees),
        nodes_modes=([b"BRANCH_LEQ"] * len(branches) + [b"LEAF"] * leaves) * len(trees),
        nodes_featureids=of_branches(forest.bins.inputs[columns]),
        nodes_values=of_branches(cuts[columns, bins]),
        nodes_truenodeids=of_branches(2 * branches + 1),
        nodes_falsenodeids=of_branches(2 * branches + 2),
        target_treeids=tree.tolist(),
        target_nodeids=(leaf + len(branches)).tolist(),
        target_ids=(output + outputs - own).tolist(),
        target_weights=trees.leaves.ravel().tolist(),
    )


def _numbers(outputs: Any, slots: Tensor, model: CascadeModel) -> Tensor:
    """As `CascadeModel.numbers`."""
    scaler, trends, logarithmic = model.targets.scaler, model.trends, model.targets.logarithmic
    assert scaler is not None
    if logarithmic:
        outputs = np.exp(np.minimum(outputs, 80))
    values = (outputs.astype(np.float64) * scaler.scale + scaler.centre).clip(
        scaler.low, scaler.high
    )
    if not len(trends.slots):
        return values
    own: Any = slots.columns(trends.slots)
    excess = (own - own.clip(*trends.ends)).clip(-trends.reach, trends.reach)
    more = excess.unless((abs(own) < np.inf).then("Not"), 0) @ trends.slopes
    if logarithmic:
        return values * np.exp(more)
    return (values + more).clip(*model.targets.sides_of_zero())
