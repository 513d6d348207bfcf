"""Builds an ONNX graph from NumPy expressions, and writes it."""

import logging
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

from hybridcc.io.archive import archive_kind
from hybridcc.io.atomic import replacing

log = logging.getLogger(__name__)

# The first that have StringSplit, and a LabelEncoder of doubles. ONNX Runtime 1.19 runs them.
_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 4}, 9
_CLASSICAL = {"LabelEncoder", "TreeEnsembleRegressor"}
_ARITHMETIC = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.negative: "Neg",
    np.matmul: "MatMul",
    np.minimum: "Min",
    np.absolute: "Abs",
    np.floor: "Floor",
    np.exp: "Exp",
    np.sin: "Sin",
}
_TESTS = {
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater_equal: "GreaterOrEqual",
    np.isnan: "IsNaN",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
}


@dataclass(frozen=True, eq=False)
class Tensor(NDArrayOperatorsMixin):
    """A value in a graph. Arithmetic adds nodes, and constants take the tensor's type."""

    graph: "Graph"
    name: str
    dtype: Any

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **more: Any) -> Any:
        kind = (_ARITHMETIC | _TESTS).get(function)
        if kind is None or method != "__call__" or more:
            return NotImplemented
        dtype = bool if function in _TESTS else self.dtype
        return self.graph.node(kind, dtype, *map(self._alike, operands))

    def _alike(self, value: Any) -> Any:
        return value if isinstance(value, Tensor) else np.asarray(value, self.dtype)

    def then(self, kind: str, *more: Any, dtype: Any = None, **attributes: Any) -> "Tensor":
        """The result of an operator that takes this tensor first."""
        return self.graph.node(kind, dtype or self.dtype, self, *more, **attributes)

    def astype(self, dtype: Any) -> "Tensor":
        return self.then("Cast", dtype=dtype, to=_element_type(dtype))

    def clip(self, low: Any, high: Any) -> "Tensor":
        return self.then("Min", self._alike(high)).then("Max", self._alike(low))

    def reshape(self, *shape: int) -> "Tensor":
        """A size of 0 stays as it is."""
        return self.then("Reshape", shape)

    def columns(self, places: Any) -> "Tensor":
        return self.then("Gather", places, axis=1)

    def unless(self, condition: "Tensor", other: Any) -> "Tensor":
        """With `other` in its place where the condition holds."""
        return self.graph.node("Where", self.dtype, condition, self._alike(other), self)


def concatenate(parts: list[Any], axis: int = 1) -> Tensor:
    first: Tensor = parts[0]
    return first.then("Concat", *parts[1:], axis=axis) if len(parts) > 1 else first


class Graph:
    """Inputs and outputs have any number of rows. An output yields its name to an input."""

    def __init__(self, name: str, input_names: list[str]) -> None:
        self._graph = onnx.GraphProto(name=name)
        self._taken = set(input_names)
        self.metadata: dict[str, str] = {}

    def input(self, name: str, dtype: Any, *shape: int, note: str = "") -> Tensor:
        if not name:
            raise ValueError("an ONNX input needs a name, and one of the columns has none")
        self._graph.input.append(_described(name, dtype, shape, note))
        return Tensor(self, name, dtype)

    def output(self, name: str, value: Tensor, *shape: int) -> None:
        name = self._unique(name)
        self._graph.node.append(helper.make_node("Identity", [value.name], [name]))
        self._graph.output.append(_described(name, value.dtype, shape, ""))

    def node(
        self, kind: str, dtype: Any, *inputs: Any, outputs: int = 1, **attributes: Any
    ) -> Tensor:
        """The first output of an operator. Inputs that are not tensors become constants."""
        given = [
            value.name if isinstance(value, Tensor) else self._constant(value) for value in inputs
        ]
        names = [self._unique(f"{kind}_{len(self._graph.node)}") for _ in range(outputs)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        domain = "ai.onnx.ml" if kind in _CLASSICAL else ""
        self._graph.node.append(helper.make_node(kind, given, names, domain=domain, **attributes))
        return Tensor(self, names[0], dtype)

    def save(self, path: str | PathLike[str]) -> None:
        if kind := archive_kind(path):
            raise ValueError(f"{path}: this is a hybridcc {kind}, so an export does not replace it")
        opsets = [helper.make_opsetid(*pair) for pair in _OPSETS.items()]
        model = helper.make_model(
            self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="hybridcc"
        )
        helper.set_model_props(model, self.metadata)
        if (
            sum(len(part.raw_data) for part in self._graph.initializer)
            > onnx.checker.MAXIMUM_PROTOBUF
        ):
            raise ValueError(f"{path}: this model is too large for an ONNX file, which holds 2 GB")
        with replacing(path) as stream:
            stream.write(model.SerializeToString())
        for side, values in ("inputs", self._graph.input), ("outputs", self._graph.output):
            log.info("%s: %s", side, ", ".join(map(_signature, values)))

    def _constant(self, value: Any) -> str:
        name = self._unique(f"constant_{len(self._graph.initializer)}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _unique(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _signature(value: onnx.ValueInfoProto) -> str:
    return (
        f"{value.name} ({onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type).lower()})"
    )


def _described(name: str, dtype: Any, shape: tuple[int, ...], note: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape], note)
