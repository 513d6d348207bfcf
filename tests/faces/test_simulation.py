"""Heads, sensors and poses, and how well `locate` finds the true pose."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hybridcc import _core
from hybridcc.faces import NoFaceError, locate
from hybridcc.faces.scans import poses
from hybridcc.faces.simulation import aligning, heads
from hybridcc.faces.simulation.population import Population, true_pose
from hybridcc.faces.simulation.scenes import scan_person, scan_things
from hybridcc.faces.simulation.sensors import IDEAL, KINDS, Sensor
from hybridcc.faces.simulation.shapes import Mesh
from hybridcc.parallel import Workers


def test_the_nearest_triangle_is_rendered():
    vertices = np.array(
        [[-1, -1, 5], [20, -1, 26], [-1, 20, 5], [0, 0, 1], [3, 0, 1], [0, 3, 1]], "f4"
    )
    depth = np.full((6, 8), np.inf, "f4")
    _core.render(vertices, np.arange(6, dtype="i4").reshape(2, 3), depth)
    rows, columns = np.indices(depth.shape)
    np.testing.assert_allclose(depth, np.where(rows + columns <= 3, 1, 6 + columns), atol=1e-5)
    with pytest.raises(ValueError, match="names no vertex"):
        _core.render(vertices, np.array([[0, 1, 6]], "i4"), depth)


def test_occupancy_follows_the_points_into_the_poses_frame():
    turn = Rotation.random(random_state=0).as_matrix()
    pose = np.array([*turn, [40, -7, 90]], "f4")
    own = np.random.default_rng(0).uniform([5, -60, -60], [60, 60, 0], (500, 3)).astype("f4")
    plain = _core.occupancy(own, np.eye(4, 3, dtype="f4")).reshape(_core.CELLS)
    np.testing.assert_allclose(
        _core.occupancy(own @ pose[:3] + pose[3], pose)[0], plain.ravel(), atol=1e-3
    )
    assert plain[:, :7].max() == 0 < plain[:, 8:].max() < 1


def test_a_motion_is_found_again():
    rng = np.random.default_rng(0)
    start = poses.moved(np.eye(4, 3, dtype="f4")[None], rng.normal(0, 40, (9, 6)))
    motions = rng.normal(0, 20, (9, 6))
    found = poses.motions_between(start, poses.moved(start, motions))
    np.testing.assert_allclose(found, motions, atol=1e-3)


def test_a_sensor_has_the_spacing_noise_and_steps_that_it_states():
    x, y = np.meshgrid([-300.0, 300], [-300.0, 300])
    wall = Mesh.joined([Mesh.sheet(np.dstack([x, y, 0 * x]))])
    rng = np.random.default_rng(0)
    noisy = IDEAL._replace(spacing_mm=2, noise_mm=1.5).scan(wall, rng)
    assert len(noisy) == pytest.approx((290 / 2) ** 2, rel=0.02)
    assert np.median(np.abs(noisy[:, 2])) == pytest.approx(0.674 * 1.5, rel=0.05)
    levels = np.unique(IDEAL._replace(noise_mm=5, step_mm=8).scan(wall, rng)[:, 2])
    assert np.diff(levels).min() == pytest.approx(8, rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_a_face_is_located_rightly_or_not_at_all(kind):
    def miss(person, rng):
        points, head = scan_person(person, Sensor(*rng.uniform(*KINDS[kind]).tolist()), rng)
        try:
            face = locate(points, "mm")
        except NoFaceError:
            return np.nan
        truth = poses.nested(true_pose(person, rng), head)
        found = np.array([*face.axes, face.origin])
        return np.linalg.norm(poses.motions_between(found[None], truth[None]))

    misses = np.array(Population(None, 99).each(Workers(n_threads=1), range(40), miss))
    assert np.isnan(misses).mean() < 0.25
    assert np.nanmedian(misses) < 6
    assert np.nanmax(misses) < 25


def test_things_are_not_faces():
    rng = np.random.default_rng(99)
    for _ in range(12):
        with pytest.raises(NoFaceError):
            locate(scan_things(Sensor.random(rng), rng), "mm")


def test_training_teaches_an_aligner_to_move_towards_the_true_pose():
    workers = Workers(n_threads=1)
    found = Population(None, 0).each(workers, range(25), aligning.examples_of)
    tower = aligning.train(workers, [example for own in found for example in own], 60, 0)
    motions, slopes = np.random.default_rng(0).normal(0, 5, (30, 6)), []
    for first, *_ in found[:8]:
        start = poses.moved(first.truth[None], motions)
        outputs = tower.run(workers.local_engine, _core.occupancy(first.cloud, start))
        slopes.append(np.corrcoef(outputs[:, :6].ravel(), -motions.ravel())[0, 1])
    assert np.mean(slopes) > 0.4


def test_a_folder_of_meshes_and_an_npz_file_give_one_model(tmp_path, monkeypatch):
    monkeypatch.setattr(heads, "_SKIN_AND_EYES", np.array([0, 1, 2, 4]))
    monkeypatch.setattr(heads, "_NOSE_TIP", 1)
    meshes = np.random.default_rng(0).integers(-9, 9, (3, 5, 3))
    meshes[0, :2] = [-9, 0, 0], [9, 0, 9]
    (folder := tmp_path / "FaceXModel").mkdir()
    for name, mesh in zip(["generic_neutral_mesh", "identity000", "jawOpen"], meshes, strict=True):
        lines = [f"v {x} {y} {z}" for x, y, z in mesh] + ["vt 0 0", "f 1/1 2/1 3/1 5/1", "f 1 2 4"]
        (folder / f"{name}.obj").write_text("\r\n".join(lines))
    neutral, identity, expression = 10 * meshes[:, [0, 1, 2, 4]]
    np.savez(
        tmp_path / "heads.npz",
        neutral_mm=neutral,
        triangles=[[0, 1, 2], [0, 2, 3]],
        identity=2 * (identity - neutral)[None],
        expression=2 * (expression - neutral)[None],
        expression_names=["jawOpen"],
        step_mm=0.5,
        nose_tip=1,
    )
    first, second = (heads.read_heads(path) for path in (tmp_path, tmp_path / "heads.npz"))
    np.testing.assert_equal(vars(first), vars(second))
    np.testing.assert_equal(first.mean, neutral - neutral[1])
    good = dict(np.load(tmp_path / "heads.npz"))
    for change in {"neutral_mm": neutral / 10}, {"step_mm": "one"}, {"triangles": [0, 1, 2]}:
        np.savez(tmp_path / "bad.npz", **good | change)
        with pytest.raises(ValueError, match=r"bad\.npz: this is not a head model"):
            heads.read_heads(tmp_path / "bad.npz")
