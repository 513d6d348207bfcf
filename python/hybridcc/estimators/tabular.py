"""Joins estimators to table files."""

from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from hybridcc.arrays import Array
from hybridcc.io.schema import Feature, Schema


def schema_of(model: Any) -> Schema:
    """A model's own schema. One that was fitted in Python reads plain numbers, and target y."""
    if hasattr(model, "table_schema_"):
        return model.table_schema_
    names = getattr(model, "feature_names_in_", [f"x{i}" for i in range(model.n_features_in_)])
    outputs = 1 if is_classifier(model) else model.network_.output.units
    targets = ["y"] if outputs == 1 else [f"y{i}" for i in range(outputs)]
    return Schema([Feature(name) for name in names], targets, is_classifier(model))


def model_input(model: Any, inputs: Array) -> Any:
    """The inputs with the column names that the model was fitted with, if it had any."""
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(inputs, columns=model.feature_names_in_, copy=False)
    return inputs
