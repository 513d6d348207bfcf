"""Shrinks the directions in which scaled rows vary most. No information is lost."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from hybridcc.arrays import Array, Floats
from hybridcc.models.preparation.sampling import SMALL_TABLE, Sample
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Workers, one_blas_thread

_MAIN_AXES, _AXES_WITHIN = 16, 64


def damp_main_axes(workers: Workers, scaler: Scaler, table: Array, sample: Sample) -> Scaler:
    """Shrink the strongest principal axes of a large, wide table to the strength of the next.

    Where columns move together, as pixels do, those axes limit the step size for all others.
    A collective call.
    """
    n_columns = table.shape[1]
    if n_columns < 4 * _MAIN_AXES or (n_rows := workers.shards.total(len(sample))) <= SMALL_TABLE:
        return scaler
    mine = -(-_affordable(n_columns) * len(sample) // n_rows)
    z = workers.shards.concatenate(scaler.apply(workers.engine, table[sample.rows[:mine]]))
    with one_blas_thread():
        strengths, axes = _principal_axes(z, _MAIN_AXES)
        # The floor protects a table that has fewer real axes than are damped.
        damped = _shrunk(scaler, z, axes, np.maximum(strengths[-1] / strengths, 0.1))
    return workers.comm.from_first(damped)  # BLAS may round differently on another node.


def damp_within_classes(
    workers: Workers, scaler: Scaler, table: Array, sample: Sample, labels: Array
) -> Scaler:
    """Shrink the directions in which the rows of one class differ. A collective call.

    A class with few rows thereby learns from all the others what does not matter.
    """
    rows = sample.rows[: _affordable(table.shape[1])]
    z = scaler.apply(workers.engine, table[rows])
    _, owners, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    sums = np.add.reduceat(z[owners.argsort(kind="stable")], sizes.cumsum() - sizes)
    within = z - (sums / sizes[:, None].astype(np.float32))[owners]
    usual = np.square(within).sum(dtype=np.float64) / min(within.shape) + 1e-6
    with one_blas_thread():
        strengths, axes = _principal_axes(within, _AXES_WITHIN)
        damped = _shrunk(scaler, z, axes, np.sqrt(usual / (usual + np.square(strengths))))
    return workers.comm.from_first(damped)


def _affordable(n_columns: int) -> int:
    """A number of rows."""
    return min(1024, 2**23 // n_columns + 32)


def _principal_axes(z: Array, count: int) -> tuple[Floats, Floats]:
    """By subspace iteration, from a fixed start."""
    basis = z[: 2 * count].T
    for _ in range(2):
        basis = linalg.qr(z.T @ (z @ basis), mode="economic")[0]
    _, strengths, turn = linalg.svd(z @ basis, full_matrices=False)
    return strengths[:count] + 1e-6, basis @ turn[:count].T


def _shrunk(scaler: Scaler, z: Floats, axes: Floats, shrink: Array) -> Scaler:
    """All else grows, so that the rows keep their energy."""
    energy = np.square(z).sum(dtype=np.float64) + 1e-6
    removed = (np.square(z @ axes).sum(axis=0) * (1 - np.square(shrink))).sum()
    boost = float(np.sqrt(energy / (energy - removed)))
    return replace(
        scaler,
        gain=scaler.gain * boost,
        limit=scaler.limit * boost,
        axes=np.ascontiguousarray(axes),
        correction=np.ascontiguousarray((axes * (shrink - 1)).T, np.float32),
    )
