"""Class labels as codes and quantities as scaled numbers, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.encoding.rows import Sample, gather_weighted, quantiles
from hybridcc.encoding.scaling import Moments, Scaler
from hybridcc.io.archive import Contents
from hybridcc.parallel import Communicator, Workers

MOST_CLASSES = 20_000


@dataclass(frozen=True, eq=False)
class Targets:
    """What a model predicts: one of the `classes`, or numbers that `scaler` has scaled."""

    names: tuple[str, ...] = ()  # Of the table's columns, if it came from a file.
    classes: Array | None = None
    scaler: Scaler | None = None
    logarithmic: bool = False  # Whether outputs are the logarithms of the scaled numbers.

    @property
    def n_outputs(self) -> int:
        return len(self.scaler.gain if self.scaler else np.asarray(self.classes))

    def numbers(self, outputs: Floats) -> Doubles:
        assert self.scaler is not None
        return self.scaler.undo(np.exp(outputs.clip(None, 80)) if self.logarithmic else outputs)

    def sides_of_zero(self) -> tuple[Doubles, Doubles]:
        """Bounds that keep a target from crossing zero, if it never did in training."""
        assert self.scaler is not None
        low, high = self.scaler.low, self.scaler.high
        return np.where(low >= 0, 0, -np.inf), np.where(high <= 0, 0, np.inf)

    def scaled_for(self, workers: Workers, loss: str, values: Array, sample: Sample) -> "Targets":
        """With a scaler that suits this loss, or with its own widened. A collective call."""
        moments, old, logs = Moments.of(workers, values, sample), self.scaler, loss == "poisson"
        if logs and (moments.low < 0).any():
            raise ValueError(
                f"loss='poisson' needs y that is not negative, and y has {moments.low.min():g}"
            )
        if old is not None:
            if logs != self.logarithmic:
                raise ValueError("warm_start cannot change the loss to or from 'poisson'")
            if (
                (old.gain == 0) & ((moments.low != old.centre) | (moments.high != old.centre))
            ).any():
                raise ValueError(
                    "warm_start cannot learn a target that was constant in the first fit"
                )
            return replace(self, scaler=old.covering(moments.low, moments.high))
        scaler = Scaler.of(moments)
        centre, scale = scaler.centre, scaler.scale
        if logs:
            centre, scale = 0 * centre, np.hypot(moments.mean, moments.deviation)
        elif loss != "squared_error":  # Wild values must not squeeze the others together.
            rows = gather_weighted(workers.shards, values, sample)
            low, centre, high = (quantiles(*rows, level) for level in (0.1, 0.5, 0.9))
            scale = np.where(high > low, (high - low) / 2.56, scale)
            # A power of two and a round centre bring a common value, such as 0 or 5, back exactly.
            scale = np.ldexp(1.0 * (scale > 0), np.frexp(scale * 0.7)[1])
            centre = np.where(
                scale > 0, np.round(centre / np.where(scale > 0, scale, 1)) * scale, centre
            )
        else:
            return replace(self, scaler=scaler)
        scaler = replace(Scaler.plain(centre, scale), low=moments.low, high=moments.high)
        return replace(self, scaler=scaler, logarithmic=logs)

    def to_contents(self) -> Contents:
        metadata: dict[str, Any] = {"target_names": self.names}
        if self.logarithmic:
            metadata["link"] = "log"
        if self.classes is None:
            return Contents(metadata, self.scaler.arrays("targets") if self.scaler else {})
        boxed = self.classes.dtype == object  # Only a pickle could store such an array.
        classes = np.array(self.classes.tolist()) if boxed else self.classes
        if classes.dtype == object:
            raise ValueError(f"labels such as {classes[0]!r} cannot be saved; make them text")
        return Contents(metadata | {"boxed_classes": boxed}, {"classes": classes})

    @classmethod
    def from_contents(cls, contents: Contents) -> "Targets":
        metadata, arrays = contents
        names = tuple(map(str, metadata["target_names"]))
        if "classes" not in arrays:
            scaler = Scaler.read(arrays, "targets", len(arrays["targets/gain"]))
            return cls(names, scaler=scaler, logarithmic=metadata.get("link") == "log")
        classes = arrays["classes"]
        if classes.ndim != 1 or len(classes) < 2:
            raise ValueError("there must be two or more classes")
        return cls(names, classes.astype(object) if metadata["boxed_classes"] else classes)


def find_classes(shards: Communicator, labels: Array) -> Array:
    """Those of all shards, sorted. A collective call."""
    found = [some for some in shards.allgather(_distinct(labels)) if len(some)]
    if len({isinstance(some[0], str) for some in found}) > 1:
        raise ValueError("some ranks were given labels as text, and others as numbers")
    classes = np.unique(np.concatenate(found))
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
    return classes


def label_codes(classes: Array, labels: Array) -> Array:
    """Each label's place among the classes, or −1."""
    if labels.dtype == object or classes.dtype.kind != labels.dtype.kind:
        places = {label: place for place, label in enumerate(classes.tolist())}
        return np.array([places.get(label, -1) for label in labels.tolist()], np.int32)
    codes = np.searchsorted(classes, labels).clip(0, len(classes) - 1)
    return np.where(classes[codes] == labels, codes, -1).astype(np.int32)


def _distinct(labels: Array) -> Array:
    # Sorting objects is slow, so copies go first.
    return np.array([*{*labels}], object) if labels.dtype == object else np.unique(labels)
