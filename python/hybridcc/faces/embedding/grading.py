"""Learns to tell a scan's quality: how well it will agree with other scans of its person."""

from dataclasses import replace

import numpy as np

from hybridcc.faces.embedding.dataset import TAKES, Takes
from hybridcc.faces.embedding.network import FaceNetwork, with_lengths
from hybridcc.parallel import Workers

_MOST_PEOPLE = 1500


def graded(workers: Workers, network: FaceNetwork, takes: Takes) -> FaceNetwork:
    """Two scans of one person then have a cosine of about the product of their qualities.

    A collective call. Each rank has people of its own.
    """
    comm, some = workers.comm, takes[: -(-_MOST_PEOPLE // workers.comm.size)]
    parts = network.in_parts(workers.local_engine, *some.scans())
    rows = zip(*((part.energies(), with_lengths(part.outputs, 1)) for part in parts), strict=True)
    energies, directions = (comm.concatenate(np.vstack(own)).astype(np.float64) for own in rows)
    each = directions.reshape(len(directions) // TAKES, TAKES, -1)
    cosines = (each * (each.sum(axis=1, keepdims=True) - each)).sum(axis=2).ravel() / (TAKES - 1)
    ridge = energies.T @ energies + np.eye(energies.shape[1])
    weights = np.linalg.solve(ridge, energies.T @ cosines / np.sqrt(max(cosines.mean(), 0.01)))
    return replace(network, grading=comm.broadcast(weights.astype(np.float32)))
