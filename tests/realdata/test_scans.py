"""Real heads, and simulated scans of real heads' shapes."""

import numpy as np
import pandas as pd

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
