"""The cascade from an aligned face to a vector."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hybridcc import _core
from hybridcc.arrays import Array, Floats
from hybridcc.cascade.local import Tower
from hybridcc.faces.embedding import inputs
from hybridcc.faces.scans import grid
from hybridcc.io.archive import Contents, checked, under, within

GRADES = 33
_GATE = np.float32(0.15)
_EXTRAS_GAIN = np.float32(4)


class Features(NamedTuple):
    """What a new block would read of some faces."""

    images: Floats
    axes: Floats  # The faces' places on the discriminant axes.
    outputs: Floats  # Those of the network so far.

    @property
    def extras(self) -> Floats:
        return _EXTRAS_GAIN * self.outputs

    def after(self, values: Floats) -> "Features":
        """Half of a block's values add to the outputs. The rest say how far to trust each axis."""
        shifts, gates = np.hsplit(values, 2)
        return self._replace(outputs=self.outputs + shifts + _GATE * gates * self.axes)

    def energies(self) -> Floats:
        """A constant, and the strength of each band of axes and outputs."""
        bands = np.hstack([self.axes, self.outputs]).reshape(len(self.axes), GRADES - 1, -1)
        return np.insert(np.log(np.square(bands).mean(axis=2) + np.float32(1e-6)), 0, 1, axis=1)

    def block_deltas(self, output_deltas: Floats) -> Floats:
        """The derivative of `after`."""
        return np.hstack([output_deltas, _GATE * output_deltas * self.axes])


@dataclass(frozen=True, eq=False)
class FaceNetwork:
    """The linear start is ``direct * projection(columns)``. Each block corrects all before it."""

    mean: Floats
    projection: Tower
    direct: Floats
    grading: Floats  # From `Features.energies` to a scan's quality.
    blocks: tuple[Tower, ...] = ()

    @property
    def units(self) -> int:
        return sum(block.units for block in self.blocks)

    def with_blocks(self, *blocks: Tower) -> "FaceNetwork":
        return replace(self, blocks=blocks)

    def features(self, engine: _core.Engine, maps: Array, seen: Array) -> Features:
        images = inputs.images(maps.astype(np.float32, copy=False), seen, self.mean)
        axes = self.projection.run(engine, inputs.columns(images))
        features = Features(images, axes, self.direct * axes)
        for block in self.blocks:
            features = features.after(block.run(engine, images, features.extras))
        return features

    def in_parts(self, engine: _core.Engine, maps: Array, seen: Array) -> Iterator[Features]:
        for start in range(0, len(maps), 128):
            yield self.features(engine, maps[start : start + 128], seen[start : start + 128])

    def run(self, engine: _core.Engine, maps: Array, seen: Array) -> Floats:
        """Vectors in the outputs' directions, whose lengths are the scans' qualities."""
        vectors = [np.empty((0, len(self.direct)), np.float32)]
        for part in self.in_parts(engine, maps, seen):
            qualities = (part.energies() * self.grading).sum(axis=1).clip(0.05, 0.95)
            vectors.append(with_lengths(part.outputs, qualities))
        return np.vstack(vectors)

    def to_contents(self) -> Contents:
        layouts, arrays = [], {"mean": self.mean, "direct": self.direct, "grading": self.grading}
        for number, tower in enumerate([self.projection, *self.blocks]):
            layout, weights = tower.to_contents()
            layouts.append(layout)
            arrays |= under(f"towers/{number}", weights)
        return Contents({"towers": layouts}, arrays)

    @classmethod
    def from_contents(cls, contents: Contents, engine: _core.Engine) -> "FaceNetwork":
        metadata, arrays = contents
        projection, *blocks = (
            Tower.from_contents(layout, within(f"towers/{number}", arrays))
            for number, layout in enumerate(metadata["towers"])
        )
        mean = checked(arrays, "mean", np.float32, *grid.SHAPE)
        direct = checked(arrays, "direct", np.float32, projection.plans[-1].units)
        grading = checked(arrays, "grading", np.float32, GRADES)
        network = cls(mean, projection, direct, grading, tuple(blocks))
        network.run(engine, mean[None], grid.CENTRAL[None])  # It raises unless the parts fit.
        return network


def with_lengths(vectors: Array, lengths: Array | float) -> Array:
    return vectors * (lengths / (np.linalg.norm(vectors, axis=1) + np.float32(1e-12)))[:, None]
