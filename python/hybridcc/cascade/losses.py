"""What a network should output, and how well it does on validation rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.encoding.rows import Sample
from hybridcc.parallel import Communicator


@dataclass(frozen=True)
class Score:
    losses: Doubles  # Each row's Brier score, or scaled squared error.
    weights: Doubles
    quality: float  # Accuracy or R².
    # Calibrated logits are inverse_temperature × (outputs + shift × the base outputs).
    inverse_temperature: float = 1.0
    shift: float = 0.0
    rows: tuple[Array, Array] | None = None  # The outputs and targets that were scored.

    @property
    def loss(self) -> float:
        return float(np.average(self.losses, weights=self.weights))

    def lead_over(self, other: "Score") -> float:
        """How much lower the loss is on the same rows, where 1 is the least gain that counts.

        That is one standard error, or a gain too small to matter if that is larger.
        """
        gain = other.loss - self.loss
        spread = self.weights * (other.losses - self.losses - gain)
        chance = np.sqrt(np.square(spread).sum()) / self.weights.sum()
        return float(gain / max(chance, 0.005 * other.loss, min(1e-4, 0.02 * other.loss), 1e-6))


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

    def best_constant(self, shards: Communicator, sample: Sample) -> Floats:
        """The logits of the classes' shares. A collective call."""
        masses = np.bincount(self.targets[sample.rows], sample.weights, self.n_outputs)
        masses = shards.allreduce(masses.astype(np.float64))
        logits = np.log(masses.clip(0.1 * masses[masses > 0].min()))
        return shards.broadcast((logits - logits.mean()).astype(np.float32))

    @staticmethod
    def score(outputs: Floats, labels: Array, weights: Doubles, base: Floats) -> Score:
        factor, shift = calibrate(outputs, labels, weights, base)
        misses = softmax(outputs := outputs + np.float32(shift) * base, factor)
        misses[np.arange(len(labels)), labels] -= 1
        accuracy = np.average(outputs.argmax(axis=1) == labels, weights=weights)
        return Score(np.square(misses).sum(axis=1), weights, float(accuracy), factor, shift)


@dataclass(frozen=True)
class Regression:
    targets: Floats  # Scaled, with one column for each output.

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    def best_constant(self, shards: Communicator, sample: Sample) -> Floats:
        """The targets' mean. A collective call."""
        sums = (self.targets[sample.rows] * sample.weights[:, None]).sum(axis=0)
        return (shards.allreduce(sums) / shards.allreduce(sample.weights.sum())).astype(np.float32)

    @staticmethod
    def score(outputs: Floats, targets: Array, weights: Doubles, base: Floats) -> Score:
        targets = targets.astype(np.float64)
        mean = np.average(targets, axis=0, weights=weights)
        losses = np.square(outputs - targets).mean(axis=1)
        spread = (np.square(targets - mean).mean(axis=1) * weights).sum()
        explained = 1 - (losses * weights).sum() / spread if spread > 0 else 0.0
        return Score(losses, weights, float(explained))


Loss = Classification | Regression


def loss_for(answers: Array, n_classes: int) -> Loss:
    return Classification(answers, n_classes) if n_classes else Regression(answers)
