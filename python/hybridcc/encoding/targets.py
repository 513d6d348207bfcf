"""Class labels as codes and quantities as scaled numbers, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridcc.arrays import Array
from hybridcc.encoding.scaling import Scaler
from hybridcc.io.archive import Contents
from hybridcc.parallel import Communicator

MOST_CLASSES = 20_000


@dataclass(frozen=True, eq=False)
class Targets:
    """What a model predicts: one of the `classes`, or numbers that `scaler` has scaled."""

    names: tuple[str, ...] = ()  # Of the table's columns, if it came from a file.
    classes: Array | None = None
    scaler: Scaler | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.scaler.gain if self.scaler else np.asarray(self.classes))

    def to_contents(self) -> Contents:
        metadata: dict[str, Any] = {"target_names": self.names}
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
            return cls(names, scaler=Scaler.read(arrays, "targets", len(arrays["targets/gain"])))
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
