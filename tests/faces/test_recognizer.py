import shutil
import stat
import subprocess

import numpy as np
import pytest

from hybridcc import load
from hybridcc.faces import FaceRecognizer, evaluate
from hybridcc.faces.matching.scoring import Scorer
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from support import python_command, refusal, succeeds


def scan(person, seed):
    return synthetic_scan(synthetic_face(person), np.random.default_rng([seed, person]))


def gallery_of(scans, folder, *people):
    for person in people:
        name = f"synthetic-{person:03}"
        shutil.copytree(next(scans.glob(f"[gs]*/{name}")), folder / name)
    return folder


def test_people_are_named_and_strangers_turned_away(scans):
    summary = evaluate(load(scans / "faces.hcc"), scans / "probes", scans / "strangers").summary()
    assert (summary["rank1"], summary["failed"]) == (1, 0)
    assert summary["named_rightly"] >= 0.95
    assert summary["strangers_accepted"] <= 0.05


@pytest.mark.parametrize("people", [1, 2, 5])
def test_a_tiny_gallery_is_safe(people):
    recognizer = FaceRecognizer().enroll({f"p{i}": scan(i, 0) for i in range(people)})
    known = recognizer.identify([scan(i, 1) for i in range(people)])
    assert [match.identity for match in known] == recognizer.people_
    assert sum(map(bool, recognizer.identify([scan(i, 1) for i in range(100, 160)]))) <= 1


@pytest.mark.parametrize("far", [0.01, 0.1])
def test_the_threshold_gives_the_false_accept_rate(far):
    rng = np.random.default_rng(0)
    people, strangers = (rng.normal(size=(n, 30)) / np.arange(1, 31) ** 0.5 for n in (400, 5000))
    scorer = Scorer(people, 2.0, 0.21)
    threshold = scorer.threshold(people, np.arange(400), far)
    scores = scorer.scores(strangers)
    assert far / 4 < (scores.max(axis=1) >= threshold).mean() < 1.5 * far
    inputs = np.column_stack([np.ones(5000), strangers, np.square(strangers).sum(axis=1)])
    assert ((inputs @ scorer.linear_model()).argmax(axis=1) == scores.argmax(axis=1)).mean() > 0.99


def test_a_background_teaches_what_changes_within_a_person():
    def with_headband(person, seed):
        depth, rng = synthetic_face(person), np.random.default_rng([seed, person])
        depth[54:58, 10:-10] += rng.uniform(2, 4)
        return synthetic_scan(depth, rng)

    gallery = {f"p{i}": scan(i, 0) for i in range(4)}
    background = {f"b{i}": [scan(i, 0), with_headband(i, 1)] for i in range(50, 70)}
    probes = [with_headband(i, 2) for i in range(4)]
    margins = []
    for extra in None, background:
        recognizer = FaceRecognizer().enroll(gallery, extra)
        assert recognizer.people_ == list(gallery)
        margins.append(
            np.mean([m.score for m in recognizer.identify(probes)]) - recognizer.threshold_
        )
    assert margins[1] > margins[0] + 0.02
    assert "b50" not in recognizer.forget("b50").background_.people


def test_forgetting_equals_never_having_enrolled(scans, tmp_path):
    three, two = tmp_path / "three.hcc", tmp_path / "two.hcc"
    succeeds("faces", "enroll", gallery_of(scans, tmp_path / "a", 0, 1, 2), "-o", three)
    succeeds("faces", "enroll", gallery_of(scans, tmp_path / "b", 0, 2), "-o", two)
    succeeds("faces", "forget", three, "synthetic-001")
    assert three.read_bytes() == two.read_bytes()
    assert "but 'synthetic-000' is" in refusal("faces", "forget", two, "SYNTHETIC-000")
    assert stat.S_IMODE(three.stat().st_mode) == 0o600

    for person in "synthetic-000", "synthetic-002":
        succeeds("faces", "forget", two, person)
    assert "nobody is enrolled" in refusal("faces", "identify", two, scans / "probes")


def test_two_additions_at_once_lose_nobody(scans, database, tmp_path):
    jobs = []
    for person in 20, 21:
        folder = gallery_of(scans, tmp_path / str(person), person)
        command = python_command(
            "-m", "hybridcc", "faces", "enroll", folder, "-o", database, "--add"
        )
        jobs.append(subprocess.Popen(command))
    assert [job.wait(120) for job in jobs] == [0, 0]
    recognizer = load(database)
    assert len(recognizer.people_) == 22
    assert recognizer.verify("synthetic-021", scan(21, 9))
    assert recognizer.verify("synthetic-003", scan(3, 9))
    assert not list(tmp_path.glob(".*"))


def test_enrolling_over_a_database_loses_nobody_by_accident(scans, database, tmp_path):
    folder = gallery_of(scans, tmp_path / "new", 25)
    assert "20 people, and faces that would be lost" in refusal(
        "faces", "enroll", folder, "-o", database
    )
    succeeds("faces", "enroll", folder, "-o", database, "--replace", "--far", "0.001")
    succeeds("faces", "enroll", folder, "-o", database)
    assert (load(database).people_, load(database).far) == (["synthetic-025"], 0.001)


def test_mixed_up_names_are_questioned(scans, caplog):
    load(scans / "faces.hcc").enroll({"synthetic-000": scan(90, 0), "twin": scan(1, 0).tolist()})
    assert "'synthetic-000' is already enrolled, and a new scan does not match" in caplog.text
    assert "'twin' matches 'synthetic-001'" in caplog.text


def test_a_changed_parameter_cannot_pass_for_trained(scans, tmp_path):
    recognizer = load(scans / "faces.hcc")
    recognizer.far, before = 1e-5, recognizer.threshold_
    with pytest.raises(ValueError, match="retrain"):
        recognizer.save(tmp_path / "f.hcc")
    assert recognizer.retrain().threshold_ > before


def test_a_bad_file_is_named_and_a_person_without_a_scan_is_an_error(scans, tmp_path):
    folder = gallery_of(scans, tmp_path / "g", 0)
    for name in "bad.ply", ".DS_Store", "notes.txt", "._0.ply":
        (folder / "synthetic-000" / name).write_text("junk")
    notes = succeeds("faces", "enroll", folder, "-o", tmp_path / "a.hcc").stderr
    assert "bad.ply: it is damaged" in notes
    assert "1 of 2 scans failed" in notes
    (folder / "synthetic-000/0.ply").unlink()
    message = refusal("faces", "enroll", folder, "-o", tmp_path / "b.hcc")
    assert "no usable file of synthetic-000" in message
    assert not (tmp_path / "b.hcc").exists()
