"""A person before a sensor: their pose, their body, the things around them, and the cropping."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hybridcc.arrays import Floats
from hybridcc.faces.simulation.people import Person
from hybridcc.faces.simulation.sensors import Sensor
from hybridcc.faces.simulation.shapes import Mesh, lump

_AIM = np.array([0, -5, -50], np.float32)  # The place in the head that a sensor looks at.


class Scan(NamedTuple):
    points: Floats
    head: Floats  # The head model's axes and origin among those points, as four rows.


def random_turn(rng: np.random.Generator) -> Rotation:
    """Mostly towards the sensor, and sometimes as far as a profile."""
    yaw, pitch = rng.normal(0, 9, 2)
    kind = rng.choice(4, p=[0.4, 0.25, 0.17, 0.18])
    if kind == 1:
        yaw, pitch = rng.uniform(-45, 45), rng.normal(0, 13)
    elif kind == 2:
        yaw = rng.choice([-1, 1]) * rng.uniform(45, 92)
    elif kind == 3:
        pitch = rng.choice([-1, 1]) * rng.uniform(15, 50)
    return Rotation.from_euler("xyz", [pitch, yaw, rng.normal(0, 8)], degrees=True)


def scan_head(head: Mesh, sensor: Sensor, turn: Rotation, rng: np.random.Generator) -> Scan:
    matrix = turn.as_matrix().astype(np.float32)
    scene = head._replace(vertices=(head.vertices - _AIM) @ matrix.T)
    return Scan(sensor.scan(scene, rng), np.array([*matrix.T, -matrix @ _AIM]))


def scan_person(person: Person, sensor: Sensor, rng: np.random.Generator) -> Scan:
    turn, parts = random_turn(rng), [person.today(rng)]
    if rng.random() < 0.7:  # The body turns less than the head does.
        body = lump([0, -rng.uniform(250, 300), -115], [210, 150, 105], 0.04, rng)
        twist = Rotation.from_rotvec(-rng.random() * turn.as_rotvec())
        parts.append(body._replace(vertices=twist.apply(body.vertices - _AIM) + _AIM))
    if rng.random() < 0.2:  # A wall or a headrest.
        behind = lump([0, 0, -rng.uniform(170, 330)], [*rng.uniform(100, 500, 2), 20], 0.02, rng)
        parts.append(behind._replace(vertices=turn.inv().apply(behind.vertices)))
    mesh = Mesh.joined(parts)
    points, head = scan_head(mesh, sensor, turn, rng)
    placed = (points - head[3]) @ head[:3].T

    if not sensor.detour_mm and rng.random() < 0.08:  # Several views, merged into one model.
        for yaw in rng.choice([-70, 70, 180], rng.integers(1, 4), replace=False):
            more, frame = scan_head(mesh, sensor, Rotation.from_euler("y", yaw, True), rng)
            placed = np.vstack([placed, (more - frame[3]) @ frame[:3].T])
    if rng.random() < 0.3:
        radii = rng.uniform([60, 75, 70], [100, 130, 150])
        placed = placed[np.square((placed - rng.normal([0, 10, -20], 7)) / radii).sum(axis=1) < 1]
    if rng.random() < 0.07:  # The face is partly outside the picture, or hidden.
        way = rng.uniform(0, 2 * np.pi)
        placed = placed[
            (placed[:, :2] - [0, 15]) @ [np.cos(way), np.sin(way)] < rng.uniform(12, 50)
        ]
    if rng.random() < 0.12:  # Stereo matching has put a patch at the wrong depth.
        near = np.linalg.norm(placed[:, :2] - rng.normal(0, 45, 2), axis=1) < rng.uniform(8, 30)
        placed[near] += head[:3, 2] * rng.uniform(-70, 70)
    if rng.random() < 0.08:  # Points at random, not on a lattice.
        near = np.count_nonzero(np.square(placed).sum(axis=1) < 100**2)
        placed = placed[rng.random(len(placed)) * near < rng.uniform(900, 2500)]
        placed += rng.normal(0, 0.6 * rng.random(), placed.shape)
    return Scan(np.ascontiguousarray(placed @ head[:3] + head[3], np.float32), head)


def scan_things(sensor: Sensor, rng: np.random.Generator) -> Floats:
    """Points with no face among them."""
    if rng.random() < 0.1:
        dust = rng.uniform(-1, 1, (rng.integers(1000, 9000), 3)) * rng.uniform(5, 120, 3)
        return dust.astype(np.float32)
    sizes = [rng.uniform(55, 120, 3), *(rng.uniform(6, 50, (rng.integers(6), 3)))]
    centres = [np.zeros(3), *rng.normal([0, 0, 0.8 * sizes[0][2]], [35, 35, 8], (5, 3))]
    parts = [
        lump(c, s, 0.15 * rng.random() ** 2, rng) for c, s in zip(centres, sizes, strict=False)
    ]
    return sensor.scan(Mesh.joined(parts), rng)
