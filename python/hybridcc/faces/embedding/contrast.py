"""The metric loss: two scans of one person should be more alike than either is to anybody else."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hybridcc.arrays import Array, Floats

SCALE = 28  # The inverse temperature.
# A batch has too few look-alikes to test two fine scans, so they must win by this much.
FINE_MARGIN = 0.2
# On the mean squared likeness of strangers. It spreads people over all axes, for large galleries.
SPREADING = 60


class Contrast(NamedTuple):
    losses: Floats  # For each scan.
    right: Array  # For each scan, the share of its person's others that beat all strangers.
    deltas: Floats  # The derivatives of the mean loss by the outputs.


def contrast(outputs: Floats, owners: Array, fine: Array) -> Contrast:
    """Each row is a scan of the person `owners`, who has others too."""
    # A vector may stay shorter than 1, so that a hopeless scan need not resemble anybody.
    lengths = np.sqrt(1 + np.square(outputs).sum(axis=1, keepdims=True))
    vectors = outputs / lengths
    alike, strangers = vectors @ vectors.T, owners[:, None] != owners
    pairs = ~strangers & ~np.eye(len(owners), dtype=bool)
    rows, columns = np.nonzero(pairs)
    shares = (1 / pairs.sum(axis=1)[rows]).astype(np.float32)

    rivals = np.exp(SCALE * alike) * strangers
    totals = rivals.sum(axis=1) + np.float32(1e-12)
    own = alike[rows, columns]
    behind = np.log(totals[rows]) - SCALE * (
        own - np.float32(FINE_MARGIN) * (fine[rows] & fine[columns])
    )
    pulls = SCALE * shares * expit(behind)
    crowding = alike * strangers

    def each(values: Array) -> Floats:
        return np.bincount(rows, values, len(owners)).astype(np.float32)

    slopes = rivals * (each(pulls) / totals)[:, None] + 2 * SPREADING / len(owners) * crowding
    slopes[rows, columns] = -pulls
    deltas = (slopes + slopes.T) @ vectors / len(owners)
    deltas -= vectors * (vectors * deltas).sum(axis=1, keepdims=True)
    return Contrast(
        each(shares * np.logaddexp(0, behind)) + SPREADING * np.square(crowding).mean(axis=1),
        each(shares * (np.exp(SCALE * own) > rivals.max(axis=1)[rows])),
        deltas / lengths,
    )
