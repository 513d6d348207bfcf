"""Partial whitening: shrinks the directions in which scaled rows vary most. Nothing is lost."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from hybridcc.arrays import Array, Floats, Rows
from hybridcc.encoding.rows import Sample, gather_first
from hybridcc.encoding.scaling import Scaler
from hybridcc.parallel import Workers, one_blas_thread

_MAIN_AXES, _AXES_WITHIN = 16, 64


def whiten_main_axes(workers: Workers, scaler: Scaler, table: Rows, sample: Sample) -> Scaler:
    """Shrink the strongest principal axes of a wide table to the strength of the next.

    Where columns move together, as pixels do, those axes limit the step size for all others.
    A collective call.
    """
    if table.shape[1] < 4 * _MAIN_AXES:
        return scaler
    rows = gather_first(workers.shards, table, sample, _affordable(table.shape[1]))
    z = scaler.apply(workers.engine, rows)
    with one_blas_thread():
        strengths, axes = _principal_axes(z, _MAIN_AXES)
        # The floor protects a table that has fewer real axes than are whitened.
        whitened = _shrunk(scaler, z, axes, np.maximum(strengths[-1] / strengths, 0.1))
    return workers.comm.broadcast(whitened)  # BLAS may round differently on another node.


def whiten_within_classes(
    workers: Workers, scaler: Scaler, table: Rows, sample: Sample, labels: Array
) -> Scaler:
    """Shrink the directions in which the rows of one class differ. A collective call.

    A class with few rows thereby learns from all the others what does not matter.
    """
    rows = sample.rows[: _affordable(table.shape[1])]
    z = scaler.apply(workers.engine, table[rows])
    _, owners, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    sums = np.add.reduceat(z[owners.argsort(kind="stable")], sizes.cumsum() - sizes)
    within = z - (sums / sizes[:, None].astype(np.float32))[owners]
    typical = np.square(within).sum(dtype=np.float64) / min(within.shape) + 1e-6
    with one_blas_thread():
        strengths, axes = _principal_axes(within, _AXES_WITHIN)
        whitened = _shrunk(scaler, z, axes, np.sqrt(typical / (typical + np.square(strengths))))
    return workers.comm.broadcast(whitened)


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
        axes=np.ascontiguousarray(axes),
        correction=np.ascontiguousarray((axes * (shrink - 1)).T, np.float32),
    )
