"""Real heads, and simulated scans of real heads' shapes."""

import numpy as np
import pandas as pd
import pytest

from bench.datasets import DATA, james_nose_tip
from bench.faces import KINECT, thinned
from hybridcc.faces import FaceRecognizer, evaluate, locate, read_points
from support import run_python


def nose_tip(path):
    face = locate(read_points(path))
    return face.to_scan(face.landmarks["nose_tip"])


def test_the_nose_of_a_real_head():
    assert np.linalg.norm(nose_tip(DATA / "heads/james.obj") - james_nose_tip()) < 5


def test_the_nose_of_a_closed_bust_at_an_arbitrary_scale():
    points = read_points(DATA / "heads/lee_perry_smith.ply")
    foremost = points[points[:, 2].argmax()]
    assert np.linalg.norm(nose_tip(DATA / "heads/lee_perry_smith.ply") - foremost) < 0.008


def test_a_bosphorus_scan_agrees_with_its_landmarks():
    path = DATA / "formats/bs000_CAU_A22A25_0.bnt"
    lines = path.with_suffix(".lm3").read_text().splitlines()[3:]
    landmarks = dict(zip(lines[::2], np.loadtxt(lines[1::2]), strict=True))
    points = read_points(path)
    assert max(np.linalg.norm(points - at, axis=1).min() for at in landmarks.values()) < 2
    assert np.linalg.norm(nose_tip(path) - landmarks["Nose tip"]) < 5


def test_an_frgc_scan_has_its_nose_foremost():
    points = read_points(path := DATA / "formats/0002_example.abs")
    assert len(points) == path.read_text().splitlines()[3].split().count("1")
    assert np.linalg.norm(nose_tip(path) - points[points[:, 2].argmax()]) < 5


@pytest.mark.parametrize("pose", ["frontal1", "frontal2", "abajo", "risa"])
def test_a_gavabdb_scan_keeps_its_millimetres(pose):
    points = read_points(path := DATA / f"formats/cara1_{pose}.wrl")
    listed = path.read_text().split("[")[1].split("]")[0].replace(",", " ").split()
    np.testing.assert_array_equal(points.ravel(), np.array(listed, float))
    assert locate(points).mm_per_unit == 1


def test_kinect_depth_images():
    recognizer = FaceRecognizer(intrinsics=KINECT).enroll(DATA / "rap3df/gallery")
    assert evaluate(recognizer, DATA / "rap3df/probes").summary()["rank1"] > 0.55


def test_simulated_scans_whole_and_thinned(tmp_path):
    options = "--people", 30, "--strangers", 15, "--seed", 5
    assert run_python(DATA.parent / "tools/make_scans.py", tmp_path, *options).returncode == 0
    recognizer = FaceRecognizer().enroll(tmp_path / "gallery")
    summary = evaluate(recognizer, tmp_path / "probes", tmp_path / "strangers").summary()
    assert summary["rank1"] > 0.97
    assert summary["named_rightly"] > 0.8
    assert summary["strangers_accepted"] < 0.05
    assert evaluate(recognizer, thinned(tmp_path / "probes")).summary()["rank1"] > 0.93

    truth = pd.read_csv(tmp_path / "truth.csv", index_col="file")[:40].filter(like="nose")
    errors = [np.linalg.norm(nose_tip(tmp_path / file) - row) for file, row in truth.iterrows()]
    assert np.quantile(errors, 0.95) < 5
