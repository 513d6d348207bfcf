"""The encoder and the targets, as parts of an ONNX graph."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.encoding import calendar
from hybridcc.encoding.columns import Column, Schema, ascii_lower
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.features import INDICATOR, LOOKUP, Features
from hybridcc.encoding.parsing import MISSING
from hybridcc.encoding.scaling import Scaler
from hybridcc.io.onnx_graph import Graph, Tensor, concatenate

_NOTES = {
    "number": "a number, with 30% as 30 and a duration in seconds; NaN for a gap",
    "category": "text; empty for a gap",
    "date": "seconds since 1970, by the wall clock; NaN for a gap",
    "time": "seconds since midnight; NaN for a gap",
}


def start_graph(name: str, schema: Schema) -> Tensor:
    """A new graph's slots. It reads a column an input, or all of an array of numbers from X."""
    codes = [] if schema.named else [_numeric_codes(column) for column in schema.used]
    if not schema.named and None not in codes:
        X = Graph(name, ["X"]).input("X", np.float64, len(schema.columns))
        if schema.is_numeric:
            return X
        cells = (X.columns([place]) for place in schema.columns_of_slots)
        pairs = zip(cells, codes, strict=True)
        return concatenate([_coded(own, known) if known else own for own, known in pairs])
    graph, slots = Graph(name, [column.name for column in schema.used]), []
    for column in schema.used:
        dtype = object if column.kind == "category" else np.float64
        note = _NOTES[column.kind] + f"; in the zone {column.zone}" * bool(column.zone)
        values = graph.input(column.name, dtype, note=note)
        if column.kind == "category":
            values = _codes_of_text(values, column)
        values = values.then("Unsqueeze", [1])
        slots += [calendar.PARTS[part].of(values) for part in column.parts] or [values]
    return concatenate(slots)


def _numeric_codes(column: Column) -> dict[Any, int] | None:
    """None unless numbers can stand for the column's cells. Quantities have no codes."""
    if column.kind != "category":
        return {} if column.kind == "number" else None
    with suppress(ValueError), np.errstate(over="ignore"):
        known = {
            float(word): column.code(word) for word in column.categories if word not in MISSING
        }
        # The text of a float32 is its shortest spelling, which reads as another double.
        singles = {float(np.float32(value)): code for value, code in known.items() if value % 1}
        return singles | known | {np.nan: column.code("")}
    return None


def _spellings(column: Column) -> dict[str, int]:
    """ONNX can only trim spaces and lower ASCII letters, so other spellings are listed."""
    words = {*column.categories, *column.aliases, *MISSING}
    for word in [word for word in words if not word.isascii()]:
        cases = word, word.upper(), word.title(), word.capitalize()
        words |= {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}
    words |= {word + ".0" for word in words if word[-1:].isdecimal()}
    known = {word: column.code(word.strip()) for word in sorted(words)}
    # Python writes small numbers and whole seconds otherwise than Arrow did in training.
    for word, code in list(known.items()):
        if re.fullmatch(r"-?0\.0000\d+|-?\d(\.\d+)?e-\d", word):
            known.setdefault(repr(float(word)), code)
        elif re.fullmatch(r"[-\d :]+:\d\d\.0+", word):
            known.setdefault(word.partition(".")[0], code)
    return known


def _codes_of_text(text: Tensor, column: Column) -> Tensor:
    known = _spellings(column)
    # These operators need a row that is not empty.
    text = concatenate([text, np.array(["x"], object)], axis=0)
    text = text.then("StringSplit", maxsplit=0, outputs=2).reshape(-1)
    lowered = text.then(
        "StringNormalizer", case_change_action="LOWER", is_case_sensitive=1, locale="C"
    )
    codes = _coded(lowered, {ascii_lower(w): code for w, code in known.items() if len(w) != 1})
    letters = {word: code for word, code in known.items() if len(word) == 1}
    return codes.then("Max", _coded(text, letters)).then("Slice", [0], [-1])


def _coded(values: Tensor, codes: dict[Any, int]) -> Tensor:
    return values.then(
        "LabelEncoder",
        dtype=np.int64,
        keys_tensor=np.array(list(codes), values.dtype),
        values_tensor=np.array(list(codes.values()), np.int64),
        default_tensor=np.array([-1], np.int64),
    ).astype(np.float64)


def scaled_inputs(slots: Tensor, encoder: InputEncoder) -> Tensor:
    """Before any whitening."""
    inputs = slots if encoder.features is None else _expanded(slots, encoder.features)
    centre, gain, low, high = encoder.scaler.kernel_arguments
    scaled = ((inputs - centre) * gain).astype(np.float32)
    return scaled.unless(np.isnan(scaled), 0).clip(low, high)


def whitened(scaled: Tensor, scaler: Scaler) -> Tensor:
    return scaled + scaled @ scaler.axes @ scaler.correction if scaler.axes.size else scaled


def _expanded(slots: Tensor, features: Features) -> Tensor:
    """Inputs of one kind are worked out together, and are then put in order."""
    kinds = 2 * features.wiring[:, 0] + (features.constants[:, 0] != 0)
    groups = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    parts = [
        _inputs_of_one_kind(
            slots, features.wiring[own], features.constants[own], features.values[0]
        )
        for own in groups
    ]
    return concatenate(parts).columns(np.concatenate(groups).argsort())


def _inputs_of_one_kind(slots: Tensor, wiring: Array, constants: Doubles, table: Doubles) -> Tensor:
    ((kind, *_), source, partner, start), (slope, low, high, fill) = wiring.T, constants.T
    values: Any = slots.columns(source)
    if slope.any():
        values = values - slots.columns(partner) * slope
    if kind == LOOKUP:
        known = (values >= 0) & (values <= high)
        places = (values + start).unless(known.then("Not"), len(table) + np.arange(len(fill)))
        return slots.graph.node("Gather", np.float64, np.r_[table, fill], places.astype(np.int64))
    if kind == INDICATOR:
        found = ((values >= low) & (values <= high)).astype(np.float64)
    else:
        found = values.clip(low, high)
    return found.unless(np.isnan(values), fill)


def add_class_outputs(logits: Tensor, classes: Array) -> None:
    graph, labels = logits.graph, np.array(classes.tolist())
    if labels.dtype.kind not in "bif":
        labels = classes.astype(str).astype(object)
    best = logits.then("ArgMax", dtype=np.int64, axis=1, keepdims=0)
    graph.output("label", graph.node("Gather", labels.dtype, labels, best))
    graph.output("probabilities", logits.then("Softmax", axis=1), len(classes))
    graph.metadata["classes"] = json.dumps(labels.tolist())
