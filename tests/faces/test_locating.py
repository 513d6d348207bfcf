"""From points to a face, and from a face to features."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.base import clone
from sklearn.pipeline import make_union

from hybridcc import faces
from hybridcc.faces import NoFaceError, locate
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan


def scan(person=0, **options):
    return synthetic_scan(synthetic_face(person), np.random.default_rng(person), **options)


def nose(face):
    return face.to_scan(face.landmarks["nose_tip"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mm_per_unit", [1, 10, 1000])
def test_pose_place_and_unit_do_not_matter(seed, mm_per_unit):
    points, turn = scan(seed), Rotation.random(random_state=seed)
    plain, moved = locate(points), locate((turn.apply(points) + 1500) / mm_per_unit)
    assert moved.mm_per_unit == mm_per_unit
    assert np.linalg.norm(nose(moved) * mm_per_unit - 1500 - turn.apply(nose(plain))) < 1.5
    assert moved.axes[0] @ turn.apply(plain.axes[0]) > np.cos(np.radians(1))
    assert np.median(np.abs(moved.depth - plain.depth)[grid.CENTRAL]) < 0.2


@pytest.mark.parametrize("mm_per_unit", [0.04, 0.5, 400])
def test_an_arbitrary_scale_is_found(mm_per_unit):
    assert locate(scan() / mm_per_unit).mm_per_unit == pytest.approx(mm_per_unit, rel=0.12)


@pytest.mark.parametrize("mm_per_unit", [0.25, 2, np.float32(1.25)])
def test_units_may_be_a_number(mm_per_unit):
    face = locate(scan() / mm_per_unit, mm_per_unit)
    assert face.mm_per_unit == mm_per_unit
    assert np.median(np.abs(face.depth - locate(scan()).depth)[grid.CENTRAL]) < 0.2


@pytest.mark.parametrize("units", [0, -1, np.nan, np.inf, True, "", "furlong", [1]])
def test_other_units_are_refused(units):
    with pytest.raises(ValueError, match="positive number of millimetres"):
        locate(scan(), units)
    with pytest.raises(ValueError, match="positive number of millimetres"):
        faces.FaceRecognizer(units=units)


def test_the_rebuilt_surface_lies_on_the_scan():
    points = scan(posed=False, noise_mm=0, spacing_mm=0.5)
    face = locate(points)
    vertices, triangles = face.mesh()
    upper = vertices[(vertices[:, 1] > 10) & (np.abs(vertices[:, 0]) < 40)][::10]
    gaps = [np.linalg.norm(points - vertex, axis=1).min() for vertex in face.to_scan(upper)]
    assert np.median(gaps) < 0.4
    assert set(triangles.ravel()) <= set(range(len(vertices)))
    assert list(np.argsort([-point[1] for point in face.landmarks.values()])) == [0, 1, 2, 3]


@pytest.mark.parametrize("person", range(4))
def test_sparse_holed_and_cluttered_scans(person):
    rng, clean = np.random.default_rng(person), locate(scan(person))
    points = clean.from_scan(scan(person))
    points = points[np.hypot((np.abs(points[:, 0]) - 32) / 17, (points[:, 1] - 42) / 14) > 1]
    points = rng.choice(points, 1500, replace=False) + rng.normal(0, 0.5, (1500, 3))
    island = np.add(points[np.hypot(points[:, 0] - 20, points[:, 1]) < 25], [0, 0, 45])
    hair = rng.normal([0, 110, -60], [45, 12, 25], (600, 3))
    face = locate(np.vstack([points, island, hair, np.zeros((50, 3)) + 1e30, [[np.nan] * 3]]))
    assert np.linalg.norm(nose(face) - clean.landmarks["nose_tip"]) < 4
    assert face.axes[0, 0] > np.cos(np.radians(3))


@pytest.mark.parametrize(("distance", "noise"), [(1200, 2), (3000, 8), (8000, 20)])
def test_a_rough_wall_behind_the_person(distance, noise):
    rng, points = np.random.default_rng(0), scan()
    wall = np.column_stack([rng.uniform(-0.5, 0.5, (60_000, 2)), -np.ones(60_000)]) * distance
    wall[:, 2] += rng.normal(0, noise, len(wall))
    assert np.linalg.norm(nose(locate(np.vstack([wall, points]))) - nose(locate(points))) < 2


def test_other_things_are_not_faces():
    rng = np.random.default_rng(0)
    ball = Rotation.random(8000, random_state=0).apply([0, 0, 1])
    shoulders = scan(posed=False)[-1500:]
    for points in (
        ball * [75, 105, 90],
        rng.uniform(-90, 90, (6000, 3)),
        rng.uniform(-90, 90, (6000, 3)) * [1, 1, 0],
        np.arange(3000.0).reshape(-1, 3),
        np.ones((1000, 3)),
        shoulders,
        scan()[:100],
    ):
        with pytest.raises(NoFaceError):
            locate(points)


def test_features_measure_what_they_say():
    slope = (0.75 * grid.X + 0 * grid.Y)[None]
    for family in faces.VerticalProfiles, faces.HorizontalProfiles, faces.CircularProfiles:
        wanted = np.vstack(family.curves()) @ [0.75, 2]
        np.testing.assert_allclose(family().fit_transform(slope + 2 * grid.Y)[0], wanted, atol=1e-4)
    across, up = np.hsplit(faces.NormalMap().fit_transform(slope), 2)
    assert (across == pytest.approx(-0.6), up == pytest.approx(0)) == (True, True)


def test_features_are_transformers():
    maps = np.array([synthetic_face(person) for person in range(40)])
    union = clone(make_union(faces.RangeMap("pca", 5), faces.NormalMap("ica", 4)))
    values = union.fit(maps).transform(maps.reshape(40, -1))
    assert values.shape == (40, 9)
    np.testing.assert_allclose(np.corrcoef(values[:, 5:].T), np.eye(4), atol=0.01)
