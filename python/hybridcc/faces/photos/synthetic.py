"""Photos of synthetic people: procedural colouring on a procedural face, under one lamp."""

from dataclasses import dataclass

import numpy as np
import scipy
from PIL import Image

from hybridcc.arrays import Array, Floats
from hybridcc.faces.photos import frame
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.anatomy import bump
from hybridcc.faces.warping import resample

HEAD_MM = 160  # The width that the frame usually shows.
EYES = 32, 35  # Millimetres aside from the nose tip, and above it.


@dataclass(frozen=True)
class View:
    """A frame of `shape` pixels that is `width_mm` wide, centred at (x, y) on the face."""

    width_mm: float = HEAD_MM
    x: float = 0
    y: float = 28
    shape: tuple[int, int] = frame.SHAPE

    @property
    def step_mm(self) -> float:
        return self.width_mm / self.shape[1]

    def places(self) -> tuple[Array, Array]:
        down, across = ((np.arange(n) - (n - 1) / 2) * self.step_mm for n in self.shape)
        x, y = np.meshgrid(self.x + across, self.y - down)
        return x, y

    def sample(self, values: Array) -> Array:
        """Of a map on the scans' grid, which stays level beyond its edge."""
        x, y = self.places()
        nodes = np.array([y - grid.YS[0], x - grid.XS[0]]) / grid.STEP_MM
        return scipy.ndimage.map_coordinates(values, nodes, order=1, mode="nearest")


def shading(depth: Array, step_mm: float, side_deg: float, above_deg: float) -> Array:
    """How much of a distant lamp's light each pixel gets, with the shadows that the nose casts."""
    side, above = np.radians([side_deg, above_deg])
    right, down, out = np.sin(side) * np.cos(above), -np.sin(above), np.cos(side) * np.cos(above)
    slope_down, slope_right = np.gradient(depth, step_mm)
    facing = (out - slope_right * right - slope_down * down) / np.hypot(
        1, np.hypot(slope_down, slope_right)
    )
    # Walk towards the lamp, and see how far the surface rises above the ray.
    reach = np.arange(3, 90, 4)[:, None, None] / (np.hypot(right, down) + 1e-6)
    height, width = depth.shape
    rows = np.arange(height)[:, None] + reach * down / step_mm
    columns = np.arange(width) + reach * right / step_mm
    inside = ((rows >= 0) & (rows <= height - 1)) & ((columns >= 0) & (columns <= width - 1))
    surface = resample(np.broadcast_to(depth.astype("f4"), inside.shape), rows, columns)
    blocked = (np.where(inside, surface, -999) - (reach * out).astype("f4")).max(axis=0)
    return facing.clip(0) / (1 + np.exp((blocked - depth - 1).clip(-20, 20) / 0.7))


def colouring(view: View, rng: np.random.Generator) -> tuple[Array, Array]:
    """One person's reflectance, and where their head and neck are."""
    x, y = view.places()
    side, (eye, brow, slant, lips, hairline, width) = np.abs(x), rng.normal(size=6)
    freckles = (scipy.ndimage.gaussian_filter(rng.normal(size=grid.SHAPE), s) * s for s in (1, 3))
    skin = np.exp(0.22 * view.sample(sum(freckles, np.zeros(grid.SHAPE))))
    for darkness, mark in (
        (0.55, bump(side, y, 32 + eye, 35, 10, 2.8)),
        (0.7, bump(side, y, 32 + eye, 35, 3.5, 3.5)),
        (
            rng.uniform(0.3, 0.7),
            bump(side, y - 0.1 * slant * (side - 32), 32, 51 + 2 * brow, 13, 3),
        ),
        (0.6, bump(side, y, 9, -8, 4, 2.5)),
        (0.3, bump(x, y, 0, -34, 18 + 2 * lips, 6)),
        (0.6, bump(x, y, 0, -34, 17 + 2 * lips, 1.6)),
    ):
        skin = skin * (1 - darkness * mark)
    half = 72 + 3 * width
    bare = np.hypot(x / (half - 4), (y - 10) / (84 + 7 * hairline)) < 1
    head = (np.hypot(x / half, (y - 25) / 112) < 1) | ((side < 52) & (y < 0))
    return np.where(bare | (y < 30), skin, rng.uniform(0.15, 0.5)), head


def snapshot(
    depth: Floats, person: int, rng: np.random.Generator, posed: bool = True
) -> Image.Image:
    """A tight photo. A `posed` one is framed carelessly, and lit from up to 70° aside."""
    width, x, y = rng.normal([HEAD_MM, 0, 28], 4 * posed)
    view = View(width, x, y, (120, 96))
    pixels = synthetic_photo(depth, person, view, *rng.uniform([-70, -10], [70, 30]) * posed)
    return Image.fromarray((pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype("u1"))


def synthetic_photo(
    depth: Floats, person: int, view: View, side_deg: float = 0, above_deg: float = 15
) -> Floats:
    """Grey levels of about 0 to 255. `person` chooses the colouring."""
    reflectance, head = colouring(view, np.random.default_rng([3, person]))
    light = 0.25 + 0.75 * shading(view.sample(depth), view.step_mm, side_deg, above_deg)
    return scipy.ndimage.gaussian_filter(np.where(head, 190 * reflectance * light, 90), 0.6).astype(
        "f4"
    )
