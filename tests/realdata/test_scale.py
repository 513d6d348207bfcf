"""Simulated scans of real heads' shapes, at the wrong size."""

from bench.datasets import DATA
from hybridcc.faces import FaceRecognizer, read_points
from support import run_python


def test_a_scan_of_the_wrong_size_is_nobody_else(tmp_path):
    options = "--people", 40, "--strangers", 0, "--probes", 1, "--seed", 11
    assert run_python(DATA.parent / "tools/make_scans.py", tmp_path, *options).returncode == 0
    recognizer = FaceRecognizer().enroll(tmp_path / "gallery")
    for file in sorted(tmp_path.glob("probes/*/*"))[:20]:
        for factor in 0.8, 1.25:
            (match,) = recognizer.identify(read_points(file) * factor)
            assert match.identity in (None, file.parent.name)


def test_two_faces_of_one_wrong_size_are_not_alike(caplog):
    first, *strangers = (read_points(f) for f in sorted(DATA.glob("york/probes/*/*"))[:40:2])
    for factor in 0.8, 1.25:
        recognizer = FaceRecognizer().enroll({"first": first * factor})
        assert sum(map(bool, recognizer.identify([points * factor for points in strangers]))) <= 1
    assert "unusually small" in caplog.text
    assert "unusually large" in caplog.text
