"""The measures of a model that `score` and `info` show."""

from typing import Any

import numpy as np

from hybridcc.arrays import Array, Doubles


def classification(labels: Array, probabilities: Doubles, weights: Doubles) -> dict[str, Any]:
    """Accuracy, AUC, log loss and each class's recall. `labels` are columns of `probabilities`.

    AUC is the mean over the classes of each against the rest. What has no rows is None.
    """
    n_classes, right = probabilities.shape[1], probabilities.argmax(axis=1) == labels
    masses, hits = (np.bincount(labels, w, n_classes) for w in (weights, weights * right))
    present = np.flatnonzero((masses > 0) & (masses < masses.sum()))
    areas = [_auc(probabilities[:, label], labels == label, weights) for label in present]
    surprises = -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-15))
    return {
        "accuracy": float(np.average(right, weights=weights)),
        "auc": float(np.mean(areas)) if areas else None,
        "log_loss": float(np.average(surprises, weights=weights)),
        "recall": [
            float(hit / mass) if mass else None for hit, mass in zip(hits, masses, strict=True)
        ],
    }


def regression(targets: Doubles, predictions: Doubles, weights: Doubles) -> dict[str, Any]:
    """R², RMSE and MAE, as means over the targets. A constant one has an R² of 1 or 0."""
    targets = targets.reshape(len(weights), -1)
    misses = predictions.reshape(targets.shape) - targets
    squared = np.average(misses**2, 0, weights)
    spread = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights)
    unexplained = np.divide(squared, spread, out=1.0 * (squared > 0), where=spread > 0)
    return {
        "r2": float(1 - unexplained.mean()),
        "rmse": float(np.sqrt(squared).mean()),
        "mae": float(np.average(np.abs(misses), 0, weights).mean()),
    }


def quantile(
    targets: Doubles, predictions: Doubles, weights: Doubles, level: float
) -> dict[str, Any]:
    """The pinball loss, and the share of the targets that are at most their prediction."""
    misses = targets - predictions
    each = {"pinball_loss": pinball(misses, level), "share_below": 1.0 * (misses <= 0)}
    return {name: float(np.average(values, 0, weights).mean()) for name, values in each.items()}


def pinball(misses: Doubles, level: float) -> Doubles:
    return misses * (level - (misses < 0))


def _auc(scores: Doubles, positive: Array, weights: Doubles) -> float:
    """The chance that a positive row scores above a negative one. A tie counts half."""
    others = scores[~positive]
    order = others.argsort()
    below = np.concatenate([[0], weights[~positive][order].cumsum()])
    beaten = sum(below[others[order].searchsorted(scores[positive], s)] for s in ("left", "right"))
    return float(np.average(beaten, weights=weights[positive]) / 2 / below[-1])
