"""Checks the arguments of `fit`, with the errors that scikit-learn's users know."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding.examples import Labelled
from hybridcc.encoding.frames import as_column, as_frame, is_frame


def checked_table(X: Any, may_be_empty: bool = False) -> Any:
    """A frame as it is, and anything else as an array or a sparse matrix of rows and columns."""
    if is_frame(X) or np.ma.is_masked(X) or (may_be_empty and np.shape(X)[:1] == (0,)):
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # Its numbers stay numbers.
    return check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)


def labelled(
    X: Any, y: Any, sample_weight: Any, groups: Any, classes: bool, sharded: bool
) -> Labelled:
    """Only a shard may have no rows."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    frame = as_frame(checked_table(X, sharded))
    if frame.n_rows and not frame.n_columns:
        raise ValueError("X has no columns")
    names = tuple(y.column_names) if isinstance(y, pa.Table) else ()
    values, answered = _labels(y) if classes else _quantities(y)
    if len(answered) != frame.n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"{[frame.n_rows, len(answered)]}"
        )
    return Labelled(frame, values, answered, _weights(sample_weight, frame.n_rows), groups, names)


def _columns(y: Any) -> list[Any]:
    if is_frame(y):
        frame = as_frame(y)
        return [frame.column(place) for place in range(frame.n_columns)]
    if hasattr(y, "toarray"):
        raise TypeError("a sparse y is not supported; pass y.toarray()")
    if not isinstance(y, np.ndarray) and hasattr(y, "__arrow_c_stream__"):
        return [as_column(y)]
    if isinstance(y, list | tuple) and {str, float} <= set(map(type, y)):
        y = np.array(y, object)  # NaN stays a gap.
    y = np.asarray(y)
    if y.ndim not in (1, 2) or y.dtype.kind == "c":
        raise ValueError(f"y must be a vector or a matrix that is not complex, not {y.shape}")
    return list(y.T) if y.ndim == 2 else [y]


def _labels(y: Any) -> tuple[Array, Array]:
    columns = _columns(y)
    if len(columns) != 1:
        raise ValueError(f"y should be a 1d array, got {len(columns)} columns instead")
    if len(getattr(y, "shape", ())) == 2 and not isinstance(y, pa.Table):
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(message, DataConversionWarning, stacklevel=6)
    (labels,) = columns
    if isinstance(labels, np.ndarray):
        gaps = labels.dtype.kind in "fOM"
        answered = np.asarray(as_column(labels).is_valid()) if gaps else np.ones(len(labels), bool)
        labels = labels[answered]
        if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError("y mixes labels of text with others")
    else:
        if pa.types.is_dictionary(labels.type):
            labels = labels.cast(labels.type.value_type)
        answered = ~np.asarray(pc.is_null(labels, nan_is_null=True))
        labels = labels.filter(answered).to_numpy()
    if labels.dtype.kind == "f" and len(labels) and type_of_target(labels, "y") == "continuous":
        raise ValueError("Unknown label type: continuous. For quantities, use CascadeRegressor")
    return labels, answered


def _quantities(y: Any) -> tuple[Doubles, Array]:
    try:
        columns = [np.asarray(as_column(c).cast(pa.float64(), False)) for c in _columns(y)]
    except pa.ArrowException as error:
        raise ValueError(f"y must hold numbers ({error})") from error
    values = np.column_stack(columns)
    if np.isinf(values).any():
        raise ValueError("Input y contains infinity")
    answered = ~np.isnan(values).any(axis=1)
    return values[answered], np.asarray(answered)


def _weights(sample_weight: Any, n_rows: int) -> Doubles:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite, and must not be negative")
    return np.broadcast_to(weights, n_rows)
