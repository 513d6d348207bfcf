"""The linear start: the axes along which people differ most, against how one person's scans do."""

import numpy as np
from scipy import linalg

from hybridcc.arrays import Array, Doubles, Floats
from hybridcc.cascade.local import Plan, Tower
from hybridcc.faces.embedding import inputs
from hybridcc.faces.embedding.dataset import Takes
from hybridcc.faces.embedding.network import GRADES, FaceNetwork
from hybridcc.parallel import Communicator, one_blas_thread

_AXES = 128
OUTPUTS = 2 * _AXES
MOST_PEOPLE = 8000
_LENGTH = 2  # Of a typical output.
# A variance that is added within a person: for all scans, and for fine ones.
_FLOORS = 0.5, 0.1


def linear_start(comm: Communicator, simulated: Takes, real: Takes) -> FaceNetwork:
    """The first axes suit all scans. The rest suit only fine ones, and are left for blocks to use.

    A collective call. Each rank has people of its own.
    """
    takes = simulated[: MOST_PEOPLE // comm.size] + real[: MOST_PEOPLE // comm.size]
    mean = comm.allreduce(takes.maps.sum(axis=(0, 1), dtype=np.float64)) / comm.allreduce(
        takes.fine.size
    )
    mean = ((mean + mean[:, ::-1]) / 2).astype(np.float32)
    parts = [
        inputs.columns(inputs.images(maps[..., ::way].astype("f4"), seen[..., ::way], mean))
        for way in (1, -1)  # In a mirror, each person is another.
        for maps, seen in zip(takes.maps, takes.seen, strict=True)
    ]
    columns, fine = np.array(parts), np.vstack([takes.fine] * 2)
    moments = [_moments(comm, columns, chosen) for chosen in (np.ones_like(fine), fine)]
    solved = comm.collect({i: _axes(*moments[i], _FLOORS[i]) for i in comm.deal([1, 1])})
    weights = np.hstack([own for own, _ in solved]).astype(np.float32, order="C")
    projection = Tower((1, 1, len(weights) - 1), 0, (Plan(OUTPUTS),), (weights,))
    gains = np.r_[_LENGTH * solved[0][1] / np.linalg.norm(solved[0][1]), np.zeros(_AXES)]
    return FaceNetwork(
        mean, projection.rounded(), gains.astype(np.float32), np.zeros(GRADES, np.float32)
    )


def _moments(comm: Communicator, columns: Floats, chosen: Array) -> tuple[Floats, Doubles, Doubles]:
    """The chosen scans' centre, their covariance, and that between two scans of one person."""
    people = chosen.sum(axis=1) > 1
    chosen, counts = chosen[people], chosen[people].sum(axis=1)
    rows = columns[people][chosen]
    scans = max(1, comm.allreduce(len(rows)))
    rows -= (centre := comm.allreduce(rows.sum(axis=0, dtype=np.float64)) / scans)
    sums = (
        np.add.reduceat(rows, np.cumsum(counts) - counts) / np.sqrt(counts - 1, dtype="f4")[:, None]
    )
    own = rows / np.sqrt(np.repeat(counts - 1, counts), dtype="f4")[:, None]
    total, between = rows.T @ rows, sums.T @ sums - own.T @ own
    return centre, _summed(comm, total / scans), _summed(comm, between / scans)


def _summed(comm: Communicator, matrix: Floats) -> Doubles:
    """Over the ranks, as integers, so that no rank holds more than one copy."""
    unit = comm.allreduce(float(np.abs(matrix).max(initial=1e-9))) / 2**30
    words = np.rint(matrix / unit).astype(np.int32)
    comm.add_in_place(words.reshape(-1))
    return words * unit


@one_blas_thread()
def _axes(
    centre: Floats, total: Doubles, between: Doubles, floor: float
) -> tuple[Doubles, Doubles]:
    """Weights, bias first, that give unit variances; and the share of each that is the person's."""
    size = len(total)
    best = [size - _AXES, size - 1]
    shares, axes = linalg.eigh(between, total + floor * np.eye(size), subset_by_index=best)
    return np.vstack([-centre @ axes, axes])[:, ::-1], shares[::-1].clip(1e-3, 1)
