"""Scores a model on a table of any size, in bounded memory."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.cascade import metrics
from hybridcc.io.table import TableError
from hybridcc.parallel import Communicator, communicator
from hybridcc.tables.prediction import target_names
from hybridcc.tables.shard import Shard
from hybridcc.tables.streaming import map_pieces
from hybridcc.tables.targets import class_codes, read_numbers
from hybridcc.wording import count

log = logging.getLogger(__name__)

MOST_HELD = 1 << 23  # Probabilities, for the AUC.


def score(
    model: Any, path: str | Path, targets: Sequence[str] = (), comm: Any = None
) -> dict[str, Any]:
    """The metrics of `hybridcc score`, on every rank. Rows with an empty target are left out.

    They are accuracy, auc, log_loss and recall by label, or r2, rmse and mae. One that the rows
    do not define is None.
    """
    ranks, classes = communicator(comm), model.targets_.classes
    names, wanted = list(targets) or target_names(model), len(target_names(model))
    if len(names) != wanted:
        raise ValueError(f"the model predicts {count(wanted, 'target')}, not {len(names)}")
    tally = _Numbers(names) if classes is None else _Classes(model, names[0])

    def work(model: Any, X: Any, piece: Shard) -> Any:
        return len(piece), None if X is None else tally.measure(model, X, piece)

    rows = 0
    for size, found in map_pieces(model, Path(path), names, model.targets_.n_outputs, ranks, work):
        rows += size
        if found is not None:
            tally.add(*found)
    figures = {}
    with ranks.together():
        if ranks.rank == 0:
            if not tally.rows:
                raise TableError(f"{path}: the target is empty in every row")
            if empty := rows - tally.rows:
                log.warning("%s: left out %s whose target is empty", path, count(empty, "row"))
            figures = tally.figures(path)
    return ranks.broadcast(by_label(figures, classes))


def by_label(figures: dict[str, Any], classes: Array | None) -> dict[str, Any]:
    """With the list of recalls as a dict."""
    if classes is None or "recall" not in figures:
        return figures
    labels = classes.astype(str).tolist()
    return figures | {"recall": dict(zip(labels, figures["recall"], strict=True))}


class _Classes:
    """Sums over pieces. The AUC has none, so it takes a bounded random sample of each class."""

    def __init__(self, model: Any, name: str) -> None:
        self.name, self.classes = name, model.targets_.classes
        n = len(self.classes)
        self.graded = hasattr(model, "predict_proba")
        self.rows, self.loss, self.strange = 0, 0.0, list[str]()
        self.counts, self.right = np.zeros((2, n))
        self.quota, self.rng = MOST_HELD // n**2, np.random.default_rng(0)
        self.sample: list[Array] = [np.empty(0), np.empty(0, int), np.empty((0, n))]

    def measure(self, model: Any, X: Any, piece: Shard) -> tuple[Any, ...]:
        codes, strange = class_codes(piece, self.name, self.classes)
        if self.graded:
            shares = model.predict_proba(X)
        else:
            shares = 1.0 * (model.predict(X)[:, None] == self.classes)
        return int(np.sum(codes != -1)), strange[:5], codes[codes >= 0], shares[codes >= 0]

    def add(self, rows: int, strange: list[str], labels: Array, shares: Doubles) -> None:
        self.rows, self.strange = self.rows + rows, sorted({*self.strange, *strange})[:5]
        if not len(labels):
            return
        self.counts += np.bincount(labels, minlength=len(self.counts))
        self.right += np.bincount(labels, shares.argmax(axis=1) == labels, len(self.counts))
        loss = metrics.classification(labels, shares, np.ones(len(labels)))["log_loss"]
        self.loss += len(labels) * loss
        new = self.rng.random(len(labels)), labels, shares
        keys, labels, shares = map(np.concatenate, zip(self.sample, new, strict=True))
        order = np.argsort(labels + keys)
        rank_in_class = np.arange(len(order)) - labels[order].searchsorted(labels[order])
        fits = self.counts.sum() * len(self.counts) <= MOST_HELD
        kept = order if fits else order[rank_in_class < self.quota]
        self.sample = [keys[kept], labels[kept], shares[kept]]

    def figures(self, path: str | Path) -> dict[str, Any]:
        """A label that the model lacks counts as wrong in the accuracy, and not in the others."""
        if self.strange:
            log.warning("%s: the model has no class %s", path, ", ".join(self.strange))
        _, labels, shares = self.sample
        weights = self.counts[labels] / np.bincount(labels)[labels]
        pairs = zip(self.right.tolist(), self.counts.tolist(), strict=True)
        graded = self.graded and len(labels)
        return {
            "accuracy": float(self.right.sum() / self.rows),
            "auc": metrics.classification(labels, shares, weights)["auc"] if graded else None,
            "log_loss": float(self.loss / self.counts.sum()) if graded else None,
            "recall": [right / rows if rows else None for right, rows in pairs],
        }


class _Numbers:
    """Sums over pieces, for each target."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.rows = names, 0
        self.origin, self.sums = np.zeros(len(names)), np.zeros((4, len(names)))

    def measure(self, model: Any, X: Any, piece: Shard) -> tuple[Any, ...]:
        truth = np.column_stack([read_numbers(piece, name, Communicator()) for name in self.names])
        known = ~np.isnan(truth).any(axis=1)
        return truth[known], model.predict(X).reshape(truth.shape)[known]

    def add(self, truth: Doubles, predictions: Doubles) -> None:
        if len(truth) and not self.rows:
            self.origin = truth[0]  # It cancels a large offset.
        offsets, errors = truth - self.origin, truth - predictions
        self.sums += np.sum([offsets, offsets**2, errors**2, np.abs(errors)], axis=1)
        self.rows += len(truth)

    def figures(self, path: str | Path) -> dict[str, Any]:
        """Means over the targets. A constant one has an R² of 1 if it is met exactly, or else 0."""
        if self.rows < 2:
            raise TableError(f"{path}: R² needs at least two rows")
        mean, square, squared_error, error = self.sums / self.rows
        variance = square - mean**2
        left = np.divide(squared_error, variance, out=1.0 * (squared_error > 0), where=variance > 0)
        figures = {"r2": 1 - left, "rmse": np.sqrt(squared_error), "mae": error}
        return {name: float(values.mean()) for name, values in figures.items()}
