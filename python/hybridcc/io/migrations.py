"""Brings the contents of an earlier format version up to date. See docs/file-format.md."""

from typing import Any

import numpy as np

from hybridcc.arrays import UNBOUNDED, Array

Metadata = dict[str, Any]
Arrays = dict[str, Array]


def upgrade(version: int, metadata: Metadata, arrays: Arrays) -> None:
    """In place."""
    if version > 1:
        return
    if metadata["kind"] == "FaceRecognizer":
        for name, matcher in metadata["judges"].items():
            if "classifier" in matcher:
                _model_from_1(matcher["classifier"], arrays, f"{name}/classifier/")
    elif metadata["kind"] == "OCONIndex":
        _model_from_1(metadata["model"], arrays, "")
    elif "n_features" in metadata:
        _model_from_1(metadata, arrays, "")


def _model_from_1(metadata: Metadata, arrays: Arrays, folder: str) -> None:
    n_inputs, table = metadata.pop("n_features"), metadata.pop("table_schema", None)
    if not 0 < n_inputs <= 1 << 22:
        raise ValueError("the number of inputs is out of range")
    names = metadata.pop("feature_names", None)
    metadata["inverse_temperature"] = metadata.pop("sharpness", 1.0)
    metadata["target_names"] = table["targets"] if table else []
    metadata["metrics"], metadata["named"] = {}, bool(table or names)
    if table:
        metadata["columns"], features = _features_from_1(table["features"])
        arrays |= {f"{folder}features/{name}": array for name, array in features.items()}
    else:
        names = names or [f"x{place}" for place in range(n_inputs)]
        metadata["columns"] = [{"name": name, "kind": "number"} for name in names]

    if metadata["kind"] == "HopfieldClassifier":  # It had no scaling.
        none = np.zeros((n_inputs, 0), np.float32)
        zeros, ones = np.zeros(n_inputs), np.ones(n_inputs)
        parts: Arrays = {
            "centre": zeros,
            "gain": ones,
            "limit": ones,
            "axes": none,
            "correction": none.T,
        }
        arrays |= {f"{folder}inputs/{name}": array for name, array in parts.items()}
    for scaler in f"{folder}inputs", f"{folder}targets":
        if (limit := arrays.pop(f"{scaler}/limit", None)) is not None:
            centre, gain = arrays[f"{scaler}/centre"], arrays[f"{scaler}/gain"]
            reach = np.divide(limit, gain, np.full(len(gain), UNBOUNDED), where=gain > 0)
            arrays[f"{scaler}/low"], arrays[f"{scaler}/high"] = centre - reach, centre + reach


def _features_from_1(saved: list[Metadata]) -> tuple[list[Metadata], Arrays]:
    """A number's gaps got its median, and each category had an indicator."""
    columns, wiring, constants = [], [], []
    for slot, column in enumerate(saved):
        categories = column["categories"]
        kind = (
            {"kind": "category", "categories": categories, "literal": True}
            if categories
            else {"kind": "number"}
        )
        columns.append({"name": column["name"], **kind})
        rows: list[list[float]] = [[0, code, code, 0] for code in range(len(categories or ()))]
        constants += rows or [[0, -UNBOUNDED, UNBOUNDED, column["median"]]]
        wiring += [[int(bool(rows)), slot, 0, 0]] * max(1, len(rows))
    return columns, {
        "wiring": np.array(wiring, np.int64),
        "constants": np.array(constants, np.float64),
        "values": np.zeros((1, 0)),
    }
