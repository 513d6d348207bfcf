"""Grey photos of simulated heads, whose poses are known.

They are no likenesses. Hair, marks, light and clutter vary more than in life, so that a network
trained on them relies on nothing that real faces lack.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial.transform import Rotation
from scipy.special import expit

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Indices
from hybridcc.faces.photos import frame
from hybridcc.faces.scans.anatomy import bump
from hybridcc.faces.simulation.heads import HeadModel

SIDE, _STEP_MM = 144, 2.0
_EYES_MM = 63  # Between them.
_FAR = np.float32(400)
_EYE_VERTICES = 3140  # They come last in ICT-FaceKit's meshes.
_GRID = np.arange(SIDE, dtype="f4") + 1j * np.arange(SIDE, dtype="f4")[:, None]


@dataclass(frozen=True, eq=False)
class Photographer:
    """A head model, and its vertices at each eye and at the mouth."""

    heads: HeadModel
    landmarks: Indices

    @classmethod
    def of(cls, heads: HeadModel) -> "Photographer":
        vertices = heads.mean
        if len(vertices) < 3 * _EYE_VERTICES:
            raise ValueError("the head model must have ICT-FaceKit's eyes")
        first, eyes = len(vertices) - _EYE_VERTICES, np.split(vertices[-_EYE_VERTICES:], 2)
        fronts = [first + i * len(eye) + eye[:, 2].argmax() for i, eye in enumerate(eyes)]
        mouth = np.linalg.norm(vertices - [0, -32, -12], axis=1).argmin()
        return cls(heads, np.array([*sorted(fronts, key=lambda i: vertices[i, 0]), mouth]))

    def photograph(
        self, person: Floats, rng: np.random.Generator, faceless: bool = False
    ) -> tuple[Array, Array]:
        """Bytes, and the face's pose in them."""
        person = person * np.exp(rng.normal(0, [0.045, 0.045, 0.08])).astype("f4")
        marks = person[self.landmarks]
        middle = marks[:2].mean(axis=0)
        usual = self.heads.mean[self.landmarks]
        size = np.sqrt(np.prod(np.ptp(marks, axis=0)[:2] / np.ptp(usual, axis=0)[:2]))
        angles = rng.normal(0, [23, 11], 2).clip([-65, -30], [65, 30])
        turn = Rotation.from_euler("yx", angles, degrees=True).as_matrix().astype("f4")

        def seen(points: Array) -> Floats:
            """Columns, rows and distances, in pixels."""
            turned = (points - middle + [0, 12, 50]) @ turn.T * [1, -1, -1] / _STEP_MM
            return np.ascontiguousarray(turned + np.array([SIDE / 2, SIDE / 2, 100]), "f4")

        hair = np.exp(rng.normal(-0.9, 0.8)).clip(0.05, 1.6)
        vertices = seen(person + self.heads.grimace(rng) * rng.uniform(0.7, 1.3))
        albedos = np.ones(len(vertices), "f4") if faceless else self._albedos(hair, rng)
        depth, albedo = self._render(vertices, albedos)
        if faceless:
            depth = np.where(depth < _FAR, ndimage.grey_opening(depth, 15), depth)
        head = depth < _FAR
        pixels = albedo * _light(depth, rng) * _texture(rng, rng.uniform(0, 0.12))
        mouth = vertices[self.landmarks[2]]
        gape = (
            (np.abs(_GRID - mouth[0] - 1j * (mouth[1] + 2)) < 15)
            & (depth > mouth[2] + 9)
            & (_GRID.imag < mouth[1] + rng.uniform(1, 8))
        )
        if not faceless:
            pixels[gape & (np.abs(_GRID.real - mouth[0]) < 10)] = rng.choice(
                [0.15, 0.8, 1.2]
            ) * np.median(pixels[head])
        level = np.median(pixels[head])
        pixels = _dressed(
            pixels / level,
            head,
            depth,
            seen(middle + np.array([[0, 15, -85], [0, -190, -90]])),
            hair,
            rng,
        )
        if rng.random() < 0.25 and not faceless:
            _add_glasses(pixels, seen, marks, rng)
        if rng.random() < 0.2:  # A hand, a microphone or a poster's edge.
            centre = SIDE * (rng.uniform(0.1, 0.9) + 1j * rng.uniform(0.62, 1))
            near = np.abs(_GRID - centre) * _texture(rng, 0.2) < rng.uniform(8, 24)
            pixels[near] = clutter(rng)[near]
        left, right = seen(marks[:2])[:, :2] @ [1, 1j] + (0.5 + 0.5j)
        span = (right - left) / abs(right - left) * size * _EYES_MM / _STEP_MM
        return developed(pixels, rng), np.array([(left + right) / 2, span])

    def _albedos(self, hair: float, rng: np.random.Generator) -> Floats:
        """Of each vertex, where skin has 1."""
        (x, y, z), (eye, _, mouth) = self.heads.mean.T, np.abs(self.heads.mean[self.landmarks])
        side, u, lips = np.abs(x), rng.uniform, -mouth[1]
        brow = eye[1] + u(13, 22) - u(0, 0.016) * (side - eye[0] - u(0, 9)) ** 2
        albedos = np.ones(len(x), "f4")
        for darkness, mark in (
            (
                u(0.05, 0.85),
                (1.5 * bump(side, y - brow, eye[0], 0, u(10, 15), u(1.5, 4))).clip(0, 1),
            ),
            (u(0, 0.7), bump(side, y, eye[0], eye[1] + 3, 10, u(2, 5))),
            (u(0, 0.3), bump(side, y, eye[0], eye[1] - u(5, 14), 12, 5)),
            (u(0, 0.75), (1.5 * bump(x, y, 0, lips, 17, u(4, 7))).clip(0, 1)),
            (u(0.2, 0.8), bump(x, y, 0, lips, 20, 1.5)),
            (u(0.2, 0.8), bump(side, y, 9, -8, 4, 2.5)),
            ((1 - hair) * (rng.random() < 0.2), (2 * bump(x, y, 0, lips + 12, 18, 4)).clip(0, 1)),
            (
                (1 - hair) * u(0.2, 1) * (rng.random() < 0.2),
                expit((lips - 10 + u(0, 0.012) * x * x - y) / 3) * (side < u(25, 110)),
            ),
        ):
            albedos *= 1 - darkness * mark
        hairline = (
            u(64, 130)
            - u(0.003, 0.016) * (x - rng.normal(0, 12)) ** 2
            + u(0, 5) * np.sin(x / u(2, 9))
        )
        scalp = expit((y - hairline.clip(u(-60, 45))) / 2) * (rng.random() < 0.9)
        albedos += scalp * (hair - albedos)
        albedos[y < u(-150, -100) + u(0, 0.008) * x * x] = np.exp(rng.normal(-0.4, 0.9))
        gaze = rng.normal(0, [2.2, 0.8])
        from_pupil = np.hypot(side - eye[0] - np.sign(x) * gaze[0], y - eye[1] - gaze[1])
        albedos[-_EYE_VERTICES:] = np.where(
            from_pupil < u(5.5, 7), u(0.05, 0.45), np.exp(rng.normal(-0.2, 0.45))
        )[-_EYE_VERTICES:]
        return np.where(z < -150, hair, albedos).astype("f4")

    def _render(self, vertices: Floats, albedos: Floats) -> tuple[Floats, Floats]:
        """Distances are interpolated, so a little albedo added to them is interpolated too."""
        plain, raised = np.full((2, SIDE, SIDE), _FAR)
        _core.render(vertices, self.heads.triangles, plain)
        _core.render(
            vertices + np.outer(albedos, [0, 0, 0.01]).astype("f4"), self.heads.triangles, raised
        )
        return plain, (100 * (raised - plain)).clip(0, 3)


def _light(depth: Floats, rng: np.random.Generator) -> Floats:
    depth = np.minimum(depth, 130)
    down, across = np.gradient(frame.blur(depth, 0.6))
    normals = (
        np.dstack([across, down, np.ones_like(depth)]) / np.sqrt(1 + down**2 + across**2)[..., None]
    )
    hollows = np.exp(
        -(rng.uniform(0, 0.5) ** 2) * (depth - frame.blur(depth, rng.choice([3, 6]))).clip(0, 8)
    )
    light = np.exp(rng.normal(-0.8, 1.1)) * hollows
    for strength in 1, rng.uniform(-0.6, 0.7):
        side, above = np.radians(rng.normal([0, 20], [40, 25]))
        facing = (normals @ np.array([np.sin(side), -np.sin(above), np.cos(side)], "f4")).clip(0)
        light += max(strength, 0) * (
            facing * np.sqrt(hollows) + rng.uniform(0, 0.4) * (facing / 1.1) ** 16
        )
    return np.asarray(light, "f4")


def _texture(rng: np.random.Generator, strength: float) -> Floats:
    """Smooth random factors about 1, which may be streaks."""
    down, across = (frame.smoother(SIDE, 0.6 * n, n) for n in rng.choice([2, 4, 8, 16], 2).tolist())
    noise = down.T @ rng.standard_normal((len(down), len(across)), "f4") @ across
    return np.asarray(np.exp(strength / noise.std() * noise))


def _dressed(
    pixels: Floats,
    head: Array,
    depth: Floats,
    places: Floats,
    hair: float,
    rng: np.random.Generator,
) -> Floats:
    """With hair and shoulders, before a background. `places` are the crown's and the chest's."""
    scene = (
        clutter(rng) if rng.random() < 0.75 else np.exp(rng.normal(0, 0.9)) * _texture(rng, 0.03)
    )
    crown, chest = (_GRID - place[0] - 1j * place[1] for place in places)
    body = np.hypot(chest.real / 100, chest.imag / rng.uniform(30, 55)) < 1
    scene = np.where(body, clutter(rng) ** rng.uniform(0, 1) * np.exp(rng.normal(-0.5, 0.7)), scene)
    length = np.where(crown.imag > 0, rng.choice([20, 35, 60, 100]), rng.uniform(45, 62))
    mane = np.hypot(crown.real / rng.uniform(34, 58), crown.imag / length) * _texture(rng, 0.05) < 1
    behind = ~head | (depth > places[0, 2] - rng.uniform(-10, 14))
    return np.where(
        mane & behind, hair * _texture(rng, rng.uniform(0.1, 0.5)), np.where(head, pixels, scene)
    ).astype("f4")


def _add_glasses(
    pixels: Floats, seen: Callable[[Array], Floats], marks: Floats, rng: np.random.Generator
) -> None:
    width, height, squareness = rng.uniform([23, 12, 2], [30, 23, 4])
    rim, tint = rng.choice([0.1, 0.3, 0.6, 1.6]), rng.choice([0.15, 0.7, 1, 1, 1, 1])
    for eye in marks[:2]:
        centre, across, down = seen(
            eye + np.array([[0, -2, 14], [width, -2, 14], [0, -2 - height, 14]])
        )[:, :2]
        offsets = (
            np.abs(_GRID.real - centre[0]) / (across - centre)[0],
            np.abs(_GRID.imag - centre[1]) / (down - centre)[1],
        )
        reach = (offsets[0] ** squareness + offsets[1] ** squareness) ** (1 / squareness)
        pixels[reach < 1] *= tint
        pixels += np.exp(-np.square((reach - 1) / rng.uniform(0.04, 0.16)).clip(0, 30)) * (
            rim - pixels
        )
        glint = centre @ [1, 1j] + rng.normal(0, 4, 2) @ [1, 1j]
        pixels += (rng.random() < 0.25) * 2 * (np.abs(_GRID - glint) < rng.uniform(1, 4))


@cache
def _collage(seed: int) -> Floats:
    """The dead-leaves model: shapes of all sizes that cover each other, as in natural pictures."""
    rng, side = np.random.default_rng(seed), 4 * SIDE
    pen = ImageDraw.Draw(image := Image.new("L", (side, side), 100))
    for radius in rng.choice([2, 4, 7, 12]) / np.sqrt(rng.uniform(0.003, 1, 4000)):
        (x, y), shape, grey = rng.uniform(0, side, 2), rng.integers(4), int(rng.integers(4, 256))
        width, height = radius * np.exp(rng.normal(0, 0.5, 2))
        if shape < 2:
            (pen.ellipse, pen.rectangle)[shape](
                [x - width, y - height, x + width, y + height], grey
            )
        elif shape == 2:
            pen.polygon(rng.normal([x, y], radius, (3, 2)).ravel().tolist(), grey)
        else:
            pen.line(
                rng.normal([x, y], 2 * radius, (2, 2)).ravel().tolist(), grey, 1 + int(radius / 5)
            )
    return ndimage.gaussian_filter(np.asarray(image, "f4") / 128, rng.choice([0.5, 1, 2, 4]))


def clutter(rng: np.random.Generator) -> Floats:
    top, left = rng.integers(3 * SIDE, size=2)
    part = np.rot90(_collage(int(rng.integers(60))), int(rng.integers(4)))[
        top : top + SIDE, left : left + SIDE
    ]
    return np.asarray(
        part ** rng.uniform(0.4, 1.6)
        * _texture(rng, rng.uniform(0, 0.3))
        * np.exp(rng.normal(0, 0.5)),
        "f4",
    )


def developed(pixels: Array, rng: np.random.Generator) -> Array:
    """As a camera records them: blurred, over- or underexposed, and noisy."""
    blurred = frame.blur(pixels.clip(0).astype("f4"), rng.choice([0.4, 0.6, 0.9, 1.3]))
    levels = np.exp(rng.normal(4.55, 0.4)) * blurred ** rng.uniform(0.5, 1.25)
    return (
        (levels + rng.uniform(0, 5) * rng.standard_normal(levels.shape, "f4"))
        .clip(0, 255)
        .astype("u1")
    )
