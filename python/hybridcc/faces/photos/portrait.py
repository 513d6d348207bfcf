"""One face from a photo, in the common frame."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image

from hybridcc.arrays import Array, Floats
from hybridcc.faces.photos import frame
from hybridcc.faces.warping import resample

# Frames that somebody else might have cropped: the factor on the width, and pixels down and across.
_OTHER_FRAMINGS = np.array(
    [
        *product((0.62, 0.72, 0.84, 1, 1.18, 1.4), (-6, 0, 6), [0]),
        *product([1], (-2, 0, 2), (-2, 2)),
        *product((0.93, 1.07), (-2, 2), [0]),
    ],
    np.float32,
)


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The picture around a head, at the frame's scale. `centre` is the head's column and row."""

    pixels: Floats
    centre: Array

    @classmethod
    def of(cls, picture: Image.Image, middle: Array, width: float) -> "Surroundings":
        """For a frame of that width. Shrinking first keeps the sampling from aliasing."""
        region = np.clip([middle - width, middle + width], 0, picture.size)
        size = np.maximum(2, np.rint((region[1] - region[0]) * frame.SHAPE[1] / width)).astype(int)
        small = picture.resize(tuple(size), Image.Resampling.BICUBIC, region.ravel().tolist())
        centre = (middle - region[0]) / (region[1] - region[0]) * size - 0.5
        return cls(np.asarray(small).clip(0), centre)

    def frames(self, zooms: Array, downs: Array, rights: Array, rolls: Array) -> Floats:
        """One frame for each setting, with its padding marked."""
        each = np.broadcast_arrays(zooms, downs, rights, rolls)
        zoom, down, right, roll = (np.reshape(values, (-1, 1, 1)) for values in each)
        x, y, cos, sin = zoom * frame.X + right, zoom * frame.Y + down, np.cos(roll), np.sin(roll)
        i, j = self.centre[1] + cos * y + sin * x, self.centre[0] + cos * x - sin * y
        rows, columns = self.pixels.shape
        real = (i > -1) & (i < rows) & (j > -1) & (j < columns)
        photos = frame.levelled(resample(np.tile(self.pixels, (len(zoom), 1, 1)), i, j))
        return frame.marked(photos, real)


@dataclass(frozen=True, eq=False)
class Portrait:
    """`box` is the frame's left, top, right and bottom, in the upright picture."""

    marked: Floats  # The frame, with its padding negated.
    box: tuple[int, ...]
    surroundings: Surroundings
    roll_deg: float = 0.0  # Clockwise.

    @property
    def pixels(self) -> Floats:
        return np.abs(self.marked)

    def reframed(self) -> Floats:
        zooms, downs, rights = _OTHER_FRAMINGS.T
        return self.surroundings.frames(zooms, downs, rights, np.radians([self.roll_deg]))
