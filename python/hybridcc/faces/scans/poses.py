"""A pose is four rows: the face's axes x, y and z and its origin, in a scan's millimetres."""

import numpy as np
import scipy

from hybridcc.arrays import Array, Floats
from hybridcc.faces.scans.rotations import from_rotation_vectors

# A motion is six numbers in millimetres: a turn about the pivot, times the lever, and a shift.
_PIVOT, _LEVER_MM = np.array([0, 10, -30], np.float32), 50


def _pose(axes: Array, origins: Array) -> Floats:
    return np.ascontiguousarray(np.concatenate([axes, origins], axis=-2), np.float32)


def nested(inner: Array, outer: Array) -> Floats:
    """The poses in the scan that are `inner` in the frames `outer`."""
    turned = inner @ outer[..., :3, :]
    return _pose(turned[..., :3, :], turned[..., 3:, :] + outer[..., 3:, :])


def relative(poses: Array, frames: Array) -> Floats:
    """The inverse of `nested`."""
    back = frames[..., :3, :].mT
    return _pose(poses[..., :3, :] @ back, (poses[..., 3:, :] - frames[..., 3:, :]) @ back)


def moved(poses: Array, motions: Array) -> Floats:
    axes = from_rotation_vectors(motions[:, :3] / _LEVER_MM).mT
    return nested(_pose(axes, (motions[:, 3:6] + _PIVOT - _PIVOT @ axes)[:, None]), poses)


def motions_between(poses: Array, goals: Array) -> Floats:
    """The inverse of `moved`."""
    axes, origins = np.split(relative(goals, poses), [3], axis=1)
    turns = scipy.spatial.transform.Rotation.from_matrix(axes.mT).as_rotvec() * _LEVER_MM
    return np.hstack([turns, origins[:, 0] - _PIVOT + _PIVOT @ axes], dtype=np.float32)
