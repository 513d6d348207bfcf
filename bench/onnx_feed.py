"""Runs an exported model as a service would, with ONNX Runtime alone."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from hybridcc.arrays import Array


def feed(session: Any, X: Any) -> dict[str, Array]:
    if not isinstance(X, pd.DataFrame):
        return {"X": np.asarray(X, float).reshape(len(X), -1)}
    values = {}
    for wanted in session.get_inputs():
        cells = X[wanted.name]
        if wanted.type == "tensor(string)":
            values[wanted.name] = cells.astype("string").fillna("").to_numpy(object)
        elif cells.dtype.kind == "M":
            values[wanted.name] = (cells - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            values[wanted.name] = cells.to_numpy(float, na_value=np.nan)
    return values


def run(path: Path, X: Any) -> list[Array]:
    session = onnxruntime.InferenceSession(path)
    return session.run(None, feed(session, X))
