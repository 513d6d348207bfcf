"""Range cameras: laser, structured light and time of flight."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from hybridcc import _core
from hybridcc.arrays import Array, Floats
from hybridcc.faces.simulation.shapes import Mesh

_FIELD_MM = 290


class Sensor(NamedTuple):
    distance_mm: float
    spacing_mm: float  # Between pixels, at that distance.
    blur: float  # In pixels.
    noise_mm: float
    grain: float  # The pixels over which noise is alike.
    warp_mm: float  # A slow error of calibration.
    step_mm: float  # Of the quantisation.
    holes: float
    # The rest are for time of flight, where light that has bounced mixes with the direct light.
    detour_mm: float = 0
    stray_light: float = 0  # Against that from a surface that faces the sensor.
    lamp_offset: float = 0  # The tangent of the angle between the lamp and the lens.
    backdrop_light: float = 0  # It blurs into a silhouette's pixels, which then fly behind it.
    depth_gain: float = 1

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sensor":
        low, high = list(KINDS.values())[rng.choice(len(KINDS), p=[0.2, 0.3, 0.5])]
        sensor = cls(*rng.uniform(low, high).tolist())
        return sensor._replace(step_mm=sensor.step_mm * (rng.random() < 0.8))

    def scan(self, scene: Mesh, rng: np.random.Generator) -> Floats:
        """The points that it sees from along z, when it looks at the scene's origin."""
        side = int(_FIELD_MM / self.spacing_mm)
        focal, centre = self.distance_mm / self.spacing_mm, (side / 2 + rng.random(2)).astype("f4")
        away = np.maximum(self.distance_mm - scene.vertices[:, 2:], 100)
        pixels = np.hstack([focal / away * scene.vertices[:, :2] + centre, away], dtype=np.float32)
        depth = np.full((side, side), np.inf, np.float32)
        _core.render(pixels, scene.triangles, depth)
        lost = pixels[rng.random(len(pixels)) < self.holes * scene.hairy, 1::-1]
        depth[tuple(lost.round().astype(int).clip(0, side - 1).T)] = np.inf

        depth, seen = self._measured(depth - self.distance_mm, rng)
        rows, columns = np.nonzero(seen)
        spread = (depth[seen] + self.distance_mm) / focal
        points = [(columns - centre[0]) * spread, (rows - centre[1]) * spread, -depth[seen]]
        return (np.transpose(points) * rng.normal(1, 0.003, 3)).astype(np.float32, order="C")

    def _measured(self, depth: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        seen = np.isfinite(depth)
        depth = np.where(seen, depth, np.float32(150))
        places = np.arange(len(depth), dtype=np.float32) * self.spacing_mm

        def field(mm: float) -> Array:
            offsets = (places[:, None] - np.arange(-mm, _FIELD_MM + mm, mm, dtype=np.float32)) / mm
            basis = np.exp(-0.5 * np.square(offsets).clip(0, 50))
            return basis @ rng.normal(0, 0.56, (basis.shape[1],) * 2).astype("f4") @ basis.T

        up, across = np.gradient(depth, self.spacing_mm)
        stretch = np.sqrt(1 + up * up + across * across)
        light = seen * ((1 + self.lamp_offset * across) / stretch).clip(0.01) + np.float32(1e-4)
        if stray := self.stray_light:  # Calibration takes out the error of a facing surface.
            depth = depth + self.detour_mm * (stray / (stray + light) - stray / (stray + 1))
        weights = np.where(seen, light, np.float32(self.backdrop_light + 1e-4))
        total, weight, lit = ndimage.gaussian_filter(
            [weights * depth, weights, light], (0, self.blur, self.blur), truncate=3
        )
        noise = ndimage.gaussian_filter(rng.standard_normal(depth.shape, np.float32), self.grain)
        depth = self.depth_gain * total / weight + self.warp_mm * (field(45) + 0.3 * field(12))
        depth += noise * (self.noise_mm / noise.std()) * (0.6 + 0.4 * stretch.clip(0, 5))
        seen = lit > 0.004 if self.detour_mm else seen & (stretch < rng.uniform(3, 9))
        spikes = tuple(rng.integers(len(depth), size=(2, rng.poisson(25))))
        depth[spikes] += rng.uniform(-70, 70, len(spikes[0]))
        if self.step_mm:
            offset = rng.random()
            depth = (np.round(depth / self.step_mm + offset) - offset) * self.step_mm
        # Dark brows and wet eyes return no light.
        for _ in range(rng.poisson(10 * self.holes)):
            up, across = (
                np.square((places - rng.normal(_FIELD_MM / 2 + shift, 35)) / rng.uniform(3, 15))
                for shift in (25, 0)
            )
            seen &= up[:, None] + across > 1
        return depth, seen


# The least and the greatest of each field.
KINDS = {
    "laser": (
        Sensor(700, 1.8, 0.1, 0.05, 0.1, 0, 0, 0),
        Sensor(3000, 2.6, 0.4, 0.7, 0.6, 0.25, 0, 1),
    ),
    "structured light": (
        Sensor(600, 2.4, 0.1, 0.1, 0.2, 0, 0, 0),
        Sensor(1500, 4.8, 0.7, 0.7, 1.2, 0.6, 1.5, 1),
    ),
    "time of flight": (
        Sensor(600, 2.0, 0.6, 0.6, 0.3, 0.2, 3, 0, 25, 0.12, -0.3, 0, 0.99),
        Sensor(1400, 3.8, 1.4, 1.7, 1.0, 0.9, 9, 0.1, 75, 0.35, 0.3, 0.2, 1.14),
    ),
}

IDEAL = Sensor(3000, 3, 0.1, 0, 0.1, 0, 0, 0)
