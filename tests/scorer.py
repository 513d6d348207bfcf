"""Scores a cascade's file by docs/file-format.md alone, without hybridcc."""

import json
import math
import re
import unicodedata
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

GAPS = [
    *["", "?", "na", "n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n", "#n/a"],
    *["#n/a n/a", "#na", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"],
]
EPOCH = datetime(1970, 1, 1)


def _place(column, cell):
    word, known = "" if pd.isna(cell) else cell.strip(), column["categories"]
    if len(word) > 1:
        word = unicodedata.normalize("NFKC", word)
        word = re.sub(r"(?<=\d)(\.0|[ T]00:00:00(\.0+)?)$", "", word).casefold()
    same = [word] if word in known or word not in GAPS or column.get("literal") else GAPS
    return next((place for place, category in enumerate(known) if category in same), -1)


def _slots(column, cell):
    if column["kind"] == "category":
        return [_place(column, cell)]
    if column["kind"] != "date":
        return [cell] * (column["kind"] == "number")
    if pd.isna(cell):
        return [math.nan] * len(column["parts"])
    seconds = (cell.to_pydatetime() - EPOCH).total_seconds()
    date = EPOCH + timedelta(seconds=seconds)
    parts = {"trend": seconds, "hour": date.hour, "weekday": date.weekday()}
    parts |= {"day": date.day - 1, "month": date.month - 1}
    for name, period in ("day", 86_400), ("year", 31_556_952):
        angle = seconds % period * (2 * math.pi / period)
        for part, value in ("sine", math.sin(angle)), ("cosine", math.cos(angle)):
            parts[f"{name}_{part}"] = round(value * 2**20) / 2**20
    return [parts[name] for name in column["parts"]]


def _input(slots, wiring, constants, values):
    (kind, source, partner, start), (slope, low, high, fill) = wiring, constants
    v = slots[source] - (slope * slots[partner] if slope else 0)
    if math.isnan(v) or (kind == 2 and not 0 <= v <= high):
        return fill
    return (
        values[0, start + int(v)]
        if kind == 2
        else low <= v <= high
        if kind
        else min(max(v, low), high)
    )


def _gelu(z):
    u = np.clip(z / 2, -1, 1)
    return z * (0.5 + 0.75 * u - 0.25 * u**3)


def score_file(path, rows):
    file = dict(np.load(path))
    manifest = json.loads(file["manifest.json"])

    def group(folder, names):
        return [file[f"{folder}/{name}"] for name in names.split()]

    x = slots = np.array(
        [[v for c in manifest["columns"] for v in _slots(c, row[c["name"]])] for row in rows]
    )
    if "features/wiring" in file:
        wiring, constants, values = group("features", "wiring constants values")
        pairs = list(zip(wiring, constants, strict=True))
        x = np.array([[_input(row, *pair, values) for pair in pairs] for row in slots])
    centre, gain, low, high, axes, correction = group(
        "inputs", "centre gain low high axes correction"
    )
    z = np.nan_to_num((x.clip(low, high) - centre) * gain).astype(np.float32)
    v = np.c_[np.ones(len(z)), z + z @ axes @ correction]
    functions = {
        "gelu": _gelu,
        "sigmoid": lambda z: np.tanh(z / 2) / 2,
        "gaussian": lambda z: np.exp(-z * z / 2),
    }
    for number, name in enumerate(manifest["activations"]):
        weights, gain, offset = group(f"hidden/{number}", "weights gain offset")
        v = np.c_[v, functions[name](v @ weights) * gain + offset]
    outputs = v @ file["output/weights"]

    if blend := manifest.get("blend"):
        inputs, cuts, splits, leaves, bias = group("trees", "inputs cuts splits leaves bias")
        bins, outputs = (cuts < z[:, inputs, None]).sum(axis=2), blend["network"] * outputs + bias
        for split, values in zip(splits, leaves, strict=True):
            digits = bins[:, split[::2]] > split[1::2]
            reached = values.reshape(-1, 2 ** digits.shape[1])[
                :, digits @ 2 ** np.arange(digits.shape[1])[::-1]
            ]
            outputs[:, -len(reached) :] += blend["trees"] * reached.T
    if "classes" in file:
        odds = np.exp(manifest["inverse_temperature"] * outputs)
        return odds / odds.sum(axis=1, keepdims=True)

    centre, gain, low, high = group("targets", "centre gain low high")
    logs = "link" in manifest
    answers = ((np.exp(outputs) if logs else outputs) / gain + centre).clip(low, high)
    if "trends/slots" not in file:
        return answers
    own, (least, most), slopes = group("trends", "slots ends slopes")
    excess = np.nan_to_num(slots[:, own] - slots[:, own].clip(least, most), posinf=0, neginf=0)
    more = excess.clip((least - most) / 3, (most - least) / 3) @ slopes
    if logs:
        return answers * np.exp(more)
    return (answers + more).clip(np.where(low >= 0, 0, -np.inf), np.where(high <= 0, 0, np.inf))
