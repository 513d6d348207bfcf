"""Float64 NumPy forms of what the CPU and GPU kernels both do."""

import numpy as np
from scipy.special import softmax

from hybridcc import _core

SETTINGS = _core.BlockSettings(
    0.02, 0.03, _core.Descent(decay=0.1, ridge=0.02, beta1=0.8, beta2=0.9, epsilon=1e-2, warmup=2)
)


def gelu(z):
    u = np.clip(z / 2, -1, 1)
    gate = 0.5 + 0.75 * u - 0.25 * u**3
    return z * gate, gate + 0.75 * u * (1 - u**2)


ACTIVATIONS = {
    "gelu": lambda z: gelu(z)[0],
    "sigmoid": lambda z: np.tanh(z / 2) / 2,
    "gaussian": lambda z: np.exp(-(z**2) / 2),
}


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


# Each regression loss, and its derivative by the output.
LOSSES = {
    "squared_error": (_core.Loss(), lambda z, y: z - y),
    "poisson": (_core.Loss("poisson"), lambda z, y: np.exp(z) - y),
    "quantile": (_core.Loss("quantile", 0.8), lambda z, y: (z > y) - 0.8),
}


def trained_block(start, x, targets, frozen, batches, loss="squared_error"):
    """All three kinds of weights after SETTINGS, with a smoothing of 0.1 and a shrinkage of 0.5."""
    wanted, outputs = [array.astype(float) for array in start], frozen.shape[1]
    means, squares = ([np.zeros_like(array) for array in wanted] for _ in range(2))
    for t, batch in enumerate(batches, 1):
        rows, counts = np.unique(batch, return_counts=True)
        w, v, b = wanted
        hidden, slopes = gelu(with_ones(x[rows]) @ w)
        sums = 0.5 * frozen[rows] + b + hidden @ v
        if targets.ndim == 1:
            errors = softmax(sums, axis=1) - 0.9 * np.eye(outputs)[targets[rows]] - 0.1 / outputs
        else:
            errors = LOSSES[loss][1](sums, targets[rows])
        errors *= counts[:, None] / len(batch)
        gradients = with_ones(x[rows]).T @ (errors @ v.T * slopes), hidden.T @ errors, errors.sum(0)
        for i, (peak, penalised) in enumerate([(0.02, 1), (0.03, 1), (0.03, 0)]):
            rate = peak * min(t / 2, 1 - (t - 1) / len(batches))
            gradient = gradients[i] + 0.02 * penalised * wanted[i]
            means[i] += 0.2 * (gradient - means[i])
            squares[i] += 0.1 * (gradient**2 - squares[i])
            step = means[i] / (1 - 0.8**t) / (np.sqrt(squares[i] / (1 - 0.9**t)) + 1e-2)
            wanted[i] = wanted[i] * (1 - rate * 0.1 * penalised) - rate * step
    return wanted


def block_for_a_loss(loss):
    """Inputs, targets, the arguments of a block after zero outputs, and its trained weights."""
    rng = np.random.default_rng(0)
    x, targets, batches = (
        normal(rng, 60, 5),
        np.abs(normal(rng, 60, 2)),
        rng.integers(60, size=(4, 9)),
    )
    start = [normal(rng, 6, 8) / 4, normal(rng, 8, 2) / 4, normal(rng, 2) / 4]
    wanted = trained_block(start, x, targets, np.zeros((60, 2)), batches, loss)
    block = dict(zip(("units", "output", "bias"), start, strict=True))
    options = dict(
        loss=LOSSES[loss][0], smoothing=0, batches=batches, settings=SETTINGS, shrinkage=0.5
    )
    return x, targets, options | block, dict(zip(block, wanted, strict=True))
