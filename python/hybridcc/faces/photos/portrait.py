"""One face from a photo, in the common frame."""

from dataclasses import dataclass

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats
from hybridcc.faces.photos import frame
from hybridcc.faces.photos.poses import Window

FRAME = Window(frame.SHAPE, 28, 32 + 34j)


def framed(picture: _core.Picture, pose: Array) -> Floats:
    """The frame, with a mean magnitude of one and its padding negated."""
    cut = FRAME.cut(picture, pose[None])[0]
    return frame.marked(frame.levelled(cut), frame.real_pixels(cut) > 0)


@dataclass(frozen=True, eq=False)
class Portrait:
    """`box` is the frame's left, top, right and bottom, before it is turned by `roll_deg`."""

    marked: Floats
    box: tuple[int, ...]
    roll_deg: float  # Clockwise.
    crop: bytes | None = None  # See crops.py.

    @classmethod
    def of(
        cls, picture: _core.Picture, pose: Array, scale: float, crop: bytes | None = None
    ) -> "Portrait":
        """`scale` is how many of the file's pixels one of the picture's spans."""
        corner, step = FRAME.corner_and_step(scale * pose)
        half = complex(*frame.SHAPE[::-1]) / 2
        middle, roll_deg = corner + step * half, float(np.degrees(np.angle(step)))
        ends = middle - abs(step) * half, middle + abs(step) * half
        box = tuple(round(float(edge)) for end in ends for edge in (end.real, end.imag))
        return cls(framed(picture, pose), box, roll_deg, crop)

    @property
    def pixels(self) -> Floats:
        return np.abs(self.marked)
