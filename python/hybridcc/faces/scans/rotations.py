"""Rotation matrices. SciPy's take longer to import than a scan takes to identify."""

import numpy as np
from numpy.typing import ArrayLike

from hybridcc.arrays import Doubles


def from_quaternions(quaternions: ArrayLike) -> Doubles:
    """Each is x, y, z and w, of any length but zero."""
    given = np.asarray(quaternions, np.float64)
    lengths = np.linalg.norm(given, axis=-1, keepdims=True)
    if given.shape[-1] != 4 or not lengths.all():
        raise ValueError("this is not a rotation")
    unit = given / lengths
    cross = np.cross(np.eye(3), unit[..., None, :3])
    return np.eye(3) + 2 * (unit[..., 3:, None] * cross + cross @ cross)


def from_rotation_vectors(vectors: ArrayLike) -> Doubles:
    """Each lies along its axis, and its length is the angle in radians."""
    halves = np.asarray(vectors, np.float64) / 2
    angles = np.linalg.norm(halves, axis=-1, keepdims=True)
    return from_quaternions(np.concatenate([np.sinc(angles / np.pi) * halves, np.cos(angles)], -1))
