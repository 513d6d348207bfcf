import csv
import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image

from hybridcc.faces import Evaluation, Match, read_points
from support import hybridcc, refusal, succeeds

HOSTILE = '=HYPERLINK("x")<script>é'


def test_identify_prints_a_row_for_every_scan(scans, tmp_path):
    shutil.copy(scans / "probes/synthetic-004/1.ply", tmp_path / "a.ply")
    shutil.copy(scans / "strangers/synthetic-024/1.ply", tmp_path / "b.PLY")
    trimesh.creation.icosphere(4, 90).export(tmp_path / "c.stl")
    Image.new("RGB", (4, 4)).save(tmp_path / "texture.png")
    result = succeeds("faces", "identify", scans / "faces.hcc", tmp_path)
    assert result.stdout.startswith("file,identity,best_match,score,status\n")
    known, stranger, ball = csv.DictReader(result.stdout.splitlines())
    assert (known["identity"], known["status"]) == ("synthetic-004", "match")
    assert (stranger["identity"], stranger["status"]) == ("", "unknown")
    assert stranger["best_match"] and float(stranger["score"]) < float(known["score"])
    assert list(ball.values())[1:] == ["", "", "", "failed"]
    assert "c.stl: no face was found" in result.stderr


def test_verify_answers_with_its_exit_status(scans):
    def status(person, file="probes/synthetic-004/1.ply"):
        return hybridcc("faces", "verify", scans / "faces.hcc", person, scans / file).exit_code

    assert [status("synthetic-004"), status("synthetic-005"), status("nobody")] == [0, 1, 2]
    assert status("synthetic-004", "missing.ply") == 2


def test_inspect_answers_in_the_files_coordinates(scans, tmp_path):
    points = read_points(scans / "gallery/synthetic-000/0.ply") / 1000
    np.savetxt(tmp_path / "s.xyz", points)
    outputs = "--plot", tmp_path / "p.png", "--mesh", tmp_path / "m.ply"
    found = json.loads(succeeds("faces", "inspect", tmp_path / "s.xyz", "--json", *outputs).stdout)
    assert np.linalg.norm(points - found["nose_tip"], axis=1).min() < 0.002
    assert found["nose_tip"][2] > np.quantile(points[:, 2], 0.99)
    assert found["symmetry_normal"][0] > 0.99
    assert 2000 < len(trimesh.load(tmp_path / "m.ply").faces) < 5000
    assert len(Image.open(tmp_path / "p.png").getcolors(1 << 22)) > 1000


def test_evaluate_counts_failures_and_keeps_names_as_text(scans, tmp_path):
    for part in "gallery", "probes":
        shutil.copytree(scans / part / "synthetic-000", tmp_path / part / HOSTILE)
        shutil.copytree(scans / part / "synthetic-001", tmp_path / part / "007")
    (tmp_path / "probes" / HOSTILE / "bad.ply").write_text("junk")
    shutil.copy(tmp_path / "probes" / HOSTILE / "1.ply", tmp_path / "probes/007/mislabelled.ply")
    succeeds("faces", "enroll", tmp_path / "gallery", "-o", tmp_path / "f.hcc")
    outputs = "--json", "--report", tmp_path / "r.html", "--scores", tmp_path / "s.csv"
    result = succeeds("faces", "evaluate", tmp_path / "f.hcc", tmp_path / "probes", *outputs)
    summary = json.loads(result.stdout)
    assert (summary["failed"], summary["cmc"]) == (1, [4 / 6, 5 / 6])

    page = (tmp_path / "r.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;é" in page
    assert page.count('src="') == page.count('src="data:') == 4
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert {row["bio_ref_subject_id"] for row in rows} == {"007", "'" + HOSTILE}
    assert (len(rows), sum(row["score"] == "nan" for row in rows)) == (12, 2)


def test_skip_unusable_enrols_the_others(scans, tmp_path):
    shutil.copytree(scans / "gallery/synthetic-000", tmp_path / "g/ada")
    (tmp_path / "g/bob").mkdir()
    (tmp_path / "g/bob/1.ply").write_text("junk")
    enroll = "faces", "enroll", tmp_path / "g", "-o", tmp_path / "g/f.hcc"
    assert "--skip-unusable" in refusal(*enroll)
    for _ in range(2):  # A database in the gallery's folder is not one of its inputs.
        result = succeeds(*enroll, "--skip-unusable")
        assert "1 person enrolled" in result.stdout and "left out 'bob'" in result.stderr
    shutil.rmtree(tmp_path / "g/ada")
    assert "no usable file of bob" in refusal(*enroll, "--skip-unusable")


def test_units_may_be_a_number(scans, tmp_path):
    np.save(tmp_path / "s.npy", read_points(scans / "gallery/synthetic-000/0.ply") / 2.5)
    found = succeeds("faces", "inspect", tmp_path / "s.npy", "--units", "2.5", "--json").stdout
    assert json.loads(found)["mm_per_unit"] == 2.5


def test_metrics_on_a_case_worked_by_hand():
    scores = np.array([[0.9, 0.1], [0.6, 0.4], [np.nan] * 2, [0.2, 0.45], [0.3, 0.7], [0.0, 0.2]])
    subjects, truth = list("ababxy"), np.array([0, 1, 0, 1, -1, -1])
    matches = [
        Match("", "failed")
        if np.isnan(row[0])
        else Match("", "unknown", None, "ab"[row.argmax()], row.max())
        for row in scores
    ]
    result = Evaluation(list("ab"), 0.5, subjects, truth, matches, scores, [])
    summary = result.summary()
    assert summary["cmc"] == [0.5, 0.75]
    assert [summary[key] for key in ("named_rightly", "named_wrongly")] == [0.25, 0.25]
    assert summary["strangers_accepted"] == 0.5
    assert summary["eer"] == pytest.approx(2 / 7)
    assert np.array(result.open_set()).T.tolist() == [[0, 0], [0, 0.25], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("enroll probes/synthetic-000 -o x.hcc", "one folder a person"),
        ("enroll gallery -o x.hcc --far 5", "far is a share"),
        ("enroll gallery -o x.hcc --units feet", "units must be"),
        ("enroll gallery -o probes/synthetic-000/1.ply", "not a hybridcc face database"),
        ("identify faces.hcc nowhere", "nowhere: No such file"),
        ("identify faces.hcc probes --intrinsics 1,2", "fx,fy,cx,cy"),
        ("forget faces.hcc nobody", "'nobody' is not enrolled"),
        ("evaluate faces.hcc probes --strangers gallery", "is not a stranger"),
        ("evaluate faces.hcc probes --scores probes/synthetic-000/1.ply", "replace an input"),
        ("verify faces.hcc synthetic-000 faces.hcc", "a scan must be one of"),
        ("inspect faces.hcc", "a scan must be one of"),
    ],
)
def test_mistakes_get_one_message(scans, monkeypatch, arguments, message):
    monkeypatch.chdir(scans)
    assert message in refusal("faces", *arguments.split())
