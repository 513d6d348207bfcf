"""Generated inputs, on which no default was tuned."""

import numpy as np
import pandas as pd
from scipy import ndimage

from hybridcc.arrays import Array


def customers(rows: int) -> tuple[pd.DataFrame, Array]:
    """20 numbers with gaps, 4 columns of 5 to 500 categories, and a noisy quantity."""
    rng = np.random.default_rng(7)
    numbers = rng.normal(size=(rows, 20))
    amount = np.tanh(numbers[:, :6] @ rng.normal(size=(6, 4))).sum(axis=1) + (numbers[:, 6] > 1)
    numbers[:, 10:] = np.exp(numbers[:, 10:])
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    X = pd.DataFrame(numbers.round(4), columns=[f"n{place}" for place in range(20)])
    for count in 5, 12, 50, 500:
        codes = rng.integers(count, size=rows)
        X[f"c{count}"] = np.array([f"kind {code}" for code in range(count)])[codes]
        amount += 0.5 * rng.normal(size=count)[codes]
    return X, amount + 0.5 * rng.normal(size=rows)


def in_thirds(amount: Array) -> Array:
    return np.digitize(amount, np.quantile(amount, [1 / 3, 2 / 3]))


def blobs(rows: int) -> tuple[Array, Array]:
    """Ten smooth patterns of 28 × 28 pixels under noise, as rows."""
    rng = np.random.default_rng(7)
    patterns = 8 * ndimage.gaussian_filter(rng.normal(size=(10, 28, 28)), (0, 2, 2))
    labels = np.arange(rows) % 10
    return (patterns[labels].reshape(rows, -1) + rng.normal(size=(rows, 784))).astype("f4"), labels
