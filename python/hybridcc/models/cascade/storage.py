"""A network and its scalers as the named arrays of a model file."""

from collections.abc import Mapping, Sequence

import numpy as np

from hybridcc.arrays import Array
from hybridcc.models.cascade.network import Layer, Network
from hybridcc.models.scaling import Scaler


def scaler_arrays(name: str, scaler: Scaler) -> dict[str, Array]:
    return {f"{name}/{field}": array for field, array in vars(scaler).items()}


def network_arrays(network: Network) -> dict[str, Array]:
    arrays = {"output/weights": network.output.weights}
    for number, layer in enumerate(network.hidden):
        for field in ("weights", "gain", "offset"):
            arrays[f"hidden/{number}/{field}"] = getattr(layer, field)
    return arrays


def read_scaler(arrays: Mapping[str, Array], name: str, columns: int) -> Scaler:
    axes = _checked(arrays, f"{name}/axes", np.float32, columns, None)
    return Scaler(
        _checked(arrays, f"{name}/centre", np.float64, columns),
        _checked(arrays, f"{name}/gain", np.float64, columns),
        _checked(arrays, f"{name}/limit", np.float32, columns),
        axes,
        _checked(arrays, f"{name}/correction", np.float32, axes.shape[1], columns),
    )


def read_network(arrays: Mapping[str, Array], activations: Sequence[str], inputs: int) -> Network:
    hidden, width = [], 1 + inputs
    for number, activation in enumerate(activations):
        if activation not in ("gelu", "sigmoid", "gaussian"):
            raise ValueError(f"unknown activation {activation!r}")
        weights = _checked(arrays, f"hidden/{number}/weights", np.float32, width, None)
        gain, offset = (
            _checked(arrays, f"hidden/{number}/{field}", np.float32, weights.shape[1])
            for field in ("gain", "offset")
        )
        hidden.append(Layer(weights, activation, gain, offset))
        width += weights.shape[1]
    output = _checked(arrays, "output/weights", np.float32, width, None)
    return Network(tuple(hidden), Layer.plain(output))


def _checked(arrays: Mapping[str, Array], name: str, dtype: type, *shape: int | None) -> Array:
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
    )
    if not fits or array.dtype != dtype or not np.isfinite(array).all():
        raise ValueError(f"{name} has the wrong shape or type, or is not finite")
    return np.ascontiguousarray(array)
