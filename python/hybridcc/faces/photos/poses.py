"""Where a face lies in a picture, and the views of it that are cut out.

A point is x + iy, in pixels from the top left corner. A pose is two of them: the place midway
between the eyes, and the span from the left eye to the right one, as it would be if the face
looked at the camera. Poses are the rows of an array.
"""

from typing import NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats

Poses = Array


class Window(NamedTuple):
    """A grid of pixels that moves with a face."""

    shape: tuple[int, int]
    span: float  # Pixels between the eyes.
    eyes: complex  # Where the place between them is.

    def corner_and_step(self, poses: Poses) -> tuple[Array, Array]:
        """Its top left corner in the picture, and the way from one of its pixels to the next."""
        steps = poses[..., 1] / self.span
        return poses[..., 0] - self.eyes * steps, steps

    def cut(self, picture: _core.Picture, poses: Poses) -> Floats:
        """One for each pose. Pixels beyond the picture are those of its edge, negated."""
        corners, steps = self.corner_and_step(poses)
        firsts = corners + (0.5 + 0.5j) * steps
        return picture.sample(firsts.astype(np.complex64), steps.astype(np.complex64), *self.shape)


def moved(poses: Poses, motions: Array) -> Poses:
    """A motion is a shift across and down in spans, the logarithm of a growth, and a turn."""
    shifts, turns = (motions[:, 0::2] + 1j * motions[:, 1::2]).T
    return np.column_stack([poses[:, 0] + poses[:, 1] * shifts, poses[:, 1] * np.exp(turns)])


def motions_between(poses: Poses, targets: Poses) -> Array:
    shifts, turns = (targets[:, 0] - poses[:, 0]) / poses[:, 1], np.log(targets[:, 1] / poses[:, 1])
    return np.column_stack([shifts.real, shifts.imag, turns.real, turns.imag])
