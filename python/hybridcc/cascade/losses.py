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
    inverse_temperature: float = 1.0  # What to multiply the outputs by before a softmax.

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


def calibrate(logits: Array, labels: Array, weights: Doubles) -> float:
    """The factor on the logits that minimises cross-entropy (temperature scaling).

    As in Platt's method, a label counts as slightly less than certain. The factor would otherwise
    be infinite when every row is right.
    """
    # One row for each class, since NumPy is slow at summing short rows.
    logits = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T, np.float32)
    doubt = 0.5 / (len(labels) + 2)
    wanted = (1 - doubt) * logits[labels, np.arange(len(labels))] + doubt * logits.mean(axis=0)
    low, high, factor, parts = 1e-3, 1e3, 1.0, weights / weights.sum()
    for _ in range(30):
        shares = np.exp(factor * logits)
        weighted = shares * logits / shares.sum(axis=0)
        expected = weighted.sum(axis=0)
        slope = float(((expected - wanted) * parts).sum())
        curve = float((((weighted * logits).sum(axis=0) - expected**2) * parts).sum())
        if slope == 0:
            break
        low, high = (low, factor) if slope > 0 else (factor, high)
        newton = factor - slope / max(curve, 1e-30)
        previous, factor = factor, newton if low < newton < high else (low * high) ** 0.5
        if abs(factor - previous) < 0.01 * factor:
            break
    return float(factor)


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
    def score(outputs: Floats, labels: Array, weights: Doubles) -> Score:
        inverse_temperature = calibrate(outputs, labels, weights)
        misses = softmax(outputs, inverse_temperature)
        misses[np.arange(len(labels)), labels] -= 1
        accuracy = np.average(outputs.argmax(axis=1) == labels, weights=weights)
        return Score(np.square(misses).sum(axis=1), weights, float(accuracy), inverse_temperature)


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
    def score(outputs: Floats, targets: Array, weights: Doubles) -> Score:
        targets = targets.astype(np.float64)
        mean = np.average(targets, axis=0, weights=weights)
        losses = np.square(outputs - targets).mean(axis=1)
        spread = (np.square(targets - mean).mean(axis=1) * weights).sum()
        explained = 1 - (losses * weights).sum() / spread if spread > 0 else 0.0
        return Score(losses, weights, float(explained))


Loss = Classification | Regression


def loss_for(answers: Array, n_classes: int) -> Loss:
    return Classification(answers, n_classes) if n_classes else Regression(answers)
