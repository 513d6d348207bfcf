"""What a network should output, and how well it does on validation rows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.cascade.metrics import pinball
from hybridcc.encoding.rows import Sample, gather_weighted, quantiles
from hybridcc.parallel import Communicator


@dataclass(frozen=True)
class Score:
    losses: Doubles  # Each row's Brier score, or its loss on the scaled targets.
    weights: Doubles
    quality: float  # Accuracy, or the share of a constant's loss that is gone, such as R².
    # Calibrated outputs are inverse_temperature × (outputs + bias).
    inverse_temperature: float = 1.0
    bias: Floats | float = 0.0
    ceiling: float = math.inf  # On `size`.
    rows: tuple[Array, Array] | None = None  # The outputs and targets that were scored.

    @cached_property
    def loss(self) -> float:
        return float((self.losses * self.weights).sum() / self.weights.sum())

    @property
    def size(self) -> float:
        """The loss, less what wild targets add to a loss that is meant to ignore them."""
        return min(self.loss, self.ceiling)

    def biased_rows(self) -> tuple[Array, Array]:
        """With the bias added to the outputs."""
        assert self.rows is not None
        return self.rows[0] + self.bias, self.rows[1]

    def gain_over(self, other: "Score") -> float:
        """As a share of the other's loss."""
        return (other.loss - self.loss) / max(other.size, 1e-6)

    def lead_over(self, other: "Score") -> float:
        """How much lower the loss is on the same rows, where 1 is the least gain that counts.

        That is one standard error, or a gain too small to matter if that is larger.
        """
        gain = other.loss - self.loss
        spread = self.weights * (other.losses - self.losses - gain)
        chance = np.sqrt(np.square(spread).sum()) / self.weights.sum()
        return float(gain / max(chance, 0.005 * other.size, min(1e-4, 0.02 * other.size), 1e-6))


def softmax(logits: Array, inverse_temperature: float = 1.0) -> Doubles:
    values = np.subtract(logits, logits.max(axis=1, keepdims=True), dtype=np.float64)
    values *= inverse_temperature
    np.exp(values, out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def calibrate(
    logits: Array, labels: Array, weights: Doubles, base: Floats | None = None
) -> tuple[float, float]:
    """The a and b for which a · (logits + b · base) has the least cross-entropy.

    a is temperature scaling. b keeps a rare class's rate right, whatever a does. As in Platt's
    method, a label counts as slightly less than certain, or a would be infinite when all are right.
    """
    # One row for each class, since NumPy is slow at summing short rows.
    logits = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T, np.float32)
    prior = np.zeros((len(logits), 1), np.float32) if base is None else base[:, None]
    doubt, parts = 0.5 / (len(labels) + 2), weights / weights.sum()
    own = np.array([logits[labels, np.arange(len(labels))], prior[labels, 0]])
    wanted = (((1 - doubt) * own + [[doubt], [0]] * logits.mean(axis=0)) * parts).sum(axis=1)
    ridge = np.array([1e-9, 1 / len(labels)])  # Equal classes leave b open, so it tends to 0.

    def at(point: Doubles) -> tuple[float, Doubles, Doubles]:
        """The loss, with its gradient and Hessian."""
        values = np.float32(point[0]) * logits + np.float32(point[1]) * prior
        shares = np.exp(values - (top := values.max(axis=0)))
        shares /= (total := shares.sum(axis=0))
        a, b = shares * logits, shares * prior
        means = np.array([a.sum(axis=0), b.sum(axis=0)])
        aa, ab, bb = (v.sum(axis=0) for v in (a * logits, a * prior, b * prior))
        curve = ((np.array([[aa, ab], [ab, bb]]) - means * means[:, None]) * parts).sum(axis=2)
        loss = ((top + np.log(total)) * parts).sum() + ((ridge / 2 * point - wanted) * point).sum()
        return loss, (means * parts).sum(axis=1) - wanted + ridge * point, curve + np.diag(ridge)

    point, reach = np.array([1.0, 0.0]), 1.0
    loss, slope, curve = at(point)
    for _ in range(40):
        step = -reach * np.linalg.lstsq(curve, slope)[0]
        step *= min(1, (3 * point[0] if step[0] > 0 else 0.75 * point[0]) / (abs(step[0]) + 1e-30))
        if (np.abs(step) < 0.01 * point[0]).all() or not 1e-3 < point[0] < 1e3:
            break
        if (found := at(point + step))[0] < loss:
            point, reach, (loss, slope, curve) = point + step, 1.0, found
        else:
            reach /= 4
    return float(point[0]), float(point[1] / point[0])


@dataclass(frozen=True)
class Classification:
    targets: NDArray[np.int32]
    n_outputs: int

    @property
    def native(self) -> _core.Loss:
        """The kernels know labels by their type, and ignore this."""
        return _core.Loss()

    def best_constant(self, shards: Communicator, sample: Sample) -> Floats:
        """The logits of the classes' shares. A collective call."""
        masses = np.bincount(self.targets[sample.rows], sample.weights, self.n_outputs)
        masses = shards.allreduce(masses.astype(np.float64))
        logits = np.log(masses.clip(0.1 * masses[masses > 0].min()))
        return shards.broadcast((logits - logits.mean()).astype(np.float32))

    @staticmethod
    def score(outputs: Floats, labels: Array, weights: Doubles, base: Floats) -> Score:
        factor, shift = calibrate(outputs, labels, weights, base)
        bias = np.float32(shift) * base
        misses = softmax(outputs := outputs + bias, factor)
        misses[np.arange(len(labels)), labels] -= 1
        accuracy = np.average(outputs.argmax(axis=1) == labels, weights=weights)
        return Score(np.square(misses).sum(axis=1), weights, float(accuracy), factor, bias)


@dataclass(frozen=True)
class Regression:
    """With "poisson" the outputs are the logarithms of the means."""

    targets: Floats  # Scaled, with one column for each output.
    name: str = "squared_error"  # Or "poisson", or "quantile".
    level: float = 0.5  # Of the quantile.

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    @property
    def native(self) -> _core.Loss:
        return _core.Loss(self.name, self.level)

    def best_constant(self, shards: Communicator, sample: Sample) -> Floats:
        """A collective call."""
        if self.name == "quantile":
            some, weights = gather_weighted(shards, self.targets, sample)
            return quantiles(some, weights, self.level).astype(np.float32)
        sums = (self.targets[sample.rows] * sample.weights[:, None]).sum(axis=0)
        means = shards.allreduce(sums) / shards.allreduce(sample.weights.sum())
        if self.name == "poisson":
            means = shards.broadcast(np.log(means.clip(1e-6)))
        return np.asarray(means, np.float32)

    def score(self, outputs: Floats, targets: Array, weights: Doubles, base: Floats) -> Score:
        targets, bias = targets.astype(np.float64), np.zeros(self.n_outputs, np.float32)
        if self.name == "quantile":
            # As in conformal prediction, the right share of these rows ends up below the outputs.
            bias = quantiles(targets - outputs, weights, self.level).astype(np.float32)
            constant = quantiles(targets, weights, self.level)
        else:
            constant = np.average(targets, axis=0, weights=weights)
        logs = self.name == "poisson"
        losses = self._losses(np.exp(outputs.clip(-40, 40)) if logs else outputs + bias, targets)
        spread = (self._losses(constant, targets) * weights).sum()
        explained = 1 - (losses * weights).sum() / spread if spread > 0 else 0.0
        ceiling = math.inf
        if self.name == "quantile":
            ceiling = float(quantiles(losses, weights, 0.9)) or math.inf
        return Score(losses, weights, float(explained), bias=bias, ceiling=ceiling)

    def _losses(self, predictions: Array, targets: Doubles) -> Doubles:
        misses = targets - predictions
        if self.name == "quantile":
            each = pinball(misses, self.level)
        elif self.name == "poisson":
            ratios = np.where(targets > 0, targets / np.maximum(predictions, 1e-30), 1)
            each = 2 * (targets * np.log(ratios) - misses)
        else:
            each = np.square(misses)
        return np.asarray(each.mean(axis=1))


Loss = Classification | Regression


def loss_for(answers: Array, n_classes: int, name: str, quantile: float) -> Loss:
    """`name` is as in `CascadeRegressor(loss=...)`."""
    if n_classes:
        return Classification(answers, n_classes)
    if name == "absolute_error":
        return Regression(answers, "quantile", 0.5)
    return Regression(answers, name, quantile)
