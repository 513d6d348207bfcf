"""Recognising people in photos, alone and beside scans."""

import csv
import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench.photos import fusion_summaries
from hybridcc import load
from hybridcc.faces import FaceRecognizer, evaluate
from hybridcc.faces.photos.synthetic import View
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from hybridcc.faces.sources import Source
from hybridcc.io import archive
from support import photo, refusal, succeeds


@pytest.fixture(scope="module")
def old_database():
    """Opens a file of fixtures/ once, since that learns its photos anew. Do not change it."""
    return cache(lambda name: load(Path(__file__).with_name("fixtures") / name))


def identified(*arguments):
    rows = csv.DictReader(succeeds("faces", "identify", *arguments).stdout.splitlines())
    return [(Path(row["file"]).name, row["identity"], row["status"]) for row in rows]


def group(*people):
    wide = View(300, shape=(200, 160))
    return Image.fromarray(np.hstack([photo(person, 5, 0, wide) for person in people]))


def test_people_are_named_and_strangers_are_not(album, tmp_path):
    options = "--strangers", album / "strangers", "--json", "--report", tmp_path / "r.html"
    result = succeeds("faces", "evaluate", album / "faces.hcc", album / "probes", *options)
    summary = json.loads(result.stdout)
    assert (summary["rank1"], summary["failed"], summary["strangers"]) == (1, 0, 18)
    assert summary["named_rightly"] > 0.9
    assert summary["strangers_accepted"] < 0.1
    assert "rank-1" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("side_deg", [-70, 70])
def test_light_from_the_side_does_not_change_the_answer(album, side_deg):
    matches = load(album / "faces.hcc").identify(photo(p, 3, side_deg) for p in range(18))
    assert sum(match.best_match == f"Zoë {p}" for p, match in enumerate(matches)) >= 17


@pytest.mark.parametrize("width_mm", [190, 220])
def test_a_probe_may_be_framed_wider_than_the_gallery(album, width_mm):
    probes = (photo(person, 3, 0, View(width_mm, shape=(150, 120))) for person in range(12, 24))
    names = [match.identity for match in load(album / "faces.hcc").identify(probes)]
    assert names == [f"Zoë {person}" for person in range(12, 18)] + [None] * 6


def test_one_face_under_two_names_is_questioned(caplog):
    FaceRecognizer().enroll({"a": photo(0, 0), "b": photo(0, 0), "c": photo(1, 0)})
    assert "looks more like" in caplog.text


def test_each_face_of_a_group_gets_a_row_but_none_is_enrolled(album, tmp_path):
    (tmp_path / "g/pair").mkdir(parents=True)
    group(7, 2).save(tmp_path / "g/pair/two.jpg", quality=95)
    matches = load(album / "faces.hcc").identify(tmp_path / "g")
    assert [match.best_match for match in matches] == ["Zoë 7", "Zoë 2"]
    assert matches[0].box[2] < 160 < matches[1].box[0]
    table = succeeds("faces", "identify", album / "faces.hcc", tmp_path / "g", "--boxes").stdout
    assert [int(row["left"]) > 160 for row in csv.DictReader(table.splitlines())] == [False, True]
    assert "shows 2 faces" in refusal("faces", "enroll", tmp_path / "g", "-o", tmp_path / "f.hcc")
    verify = "faces", "verify", album / "faces.hcc", "Zoë 7"
    assert "shows 2 faces" in refusal(*verify, tmp_path / "g/pair/two.jpg")
    assert "accepted" in succeeds(*verify, album / "probes/Zoë 7/2.png").stdout


def test_a_small_bystander_is_left_out_with_a_warning(album, caplog):
    scene = Image.new("L", (300, 200), 90)
    scene.paste(group(3).resize((80, 100)), (10, 20))
    scene.paste(group(7), (120, 0))
    assert [match.best_match for match in load(album / "faces.hcc").identify(scene)] == [
        "Zoë 3",
        "Zoë 7",
    ]
    recognizer = FaceRecognizer().enroll({"seven": scene, "three": photo(3, 0)})
    assert "it shows 2 faces, of which the largest is used" in caplog.text
    assert recognizer.identify(photo(7, 1))[0].identity == "seven"


def test_an_upright_bystander_does_not_hide_a_subject_who_lies_sideways(album):
    scene = Image.new("L", (420, 320), 90)
    scene.paste(group(3).resize((80, 100)), (10, 20))
    scene.paste(group(7).rotate(90, expand=True).resize((300, 240)), (110, 40))
    assert load(album / "faces.hcc").verify("Zoë 7", scene)


def test_only_evaluation_takes_the_middle_one_of_like_faces(album):
    recognizer, three = load(album / "faces.hcc"), group(1, 2, 3)
    assert evaluate(recognizer, {"Zoë 2": [three, group(2, 3)]}).right.tolist() == [True, False]
    assert "shows 3 faces" in recognizer.verify("Zoë 2", three).reason
    with pytest.raises(ValueError, match="shows 3 faces"):
        recognizer.enroll({"new": three})


def test_scans_and_photos_are_never_compared(album, scans, tmp_path):
    scan, picture = scans / "probes/synthetic-001", album / "probes/Zoë 1"
    assert identified(scans / "faces.hcc", picture) == [("2.png", "", "failed")]
    assert {status for *_, status in identified(album / "faces.hcc", scan)} == {"failed"}
    database = shutil.copy(scans / "faces.hcc", tmp_path)
    message = refusal("faces", "enroll", album / "strangers", "-o", database, "--add")
    assert "either scans or photos" in message


def test_adding_and_forgetting_leave_the_file_as_it_was(album, tmp_path):
    database = shutil.copy(album / "faces.hcc", tmp_path / "f.hcc")
    shutil.copytree(album / "strangers/Zoë 20", tmp_path / "new/Zoë 20")
    succeeds("faces", "enroll", tmp_path / "new", "-o", database, "--add")
    assert load(database).verify("Zoë 20", np.asarray(photo(20, 4)))
    succeeds("faces", "forget", database, "Zoë 20")
    assert database.read_bytes() == (album / "faces.hcc").read_bytes()


def test_a_gallery_of_three_turns_strangers_away():
    recognizer = FaceRecognizer().enroll({p: [photo(p, 0), photo(p, 1)] for p in range(3)})
    matches = recognizer.identify(np.array([photo(person, 2) for person in range(12)]))
    assert [bool(match) for match in matches] == [True] * 3 + [False] * 9


def test_a_photo_beside_each_scan_is_fused_with_it(scans, tmp_path):
    for person in range(3):
        own = shutil.copytree(scans / f"gallery/synthetic-00{person}", tmp_path / f"g/{person}")
        photo(person, 0).save(own / "0.JPG")
    succeeds("faces", "enroll", tmp_path / "g", "-o", tmp_path / "f.hcc")
    probe = shutil.copy(scans / "probes/synthetic-001/1.ply", tmp_path / "p.ply")
    recognizer, scores = load(tmp_path / "f.hcc"), []
    (alone,) = recognizer.identify(probe)
    for person in 1, 2:
        photo(person, 1).save(tmp_path / "p.png")
        scores.append(recognizer.verify("1", probe).score)
    assert alone.identity == "1"
    assert scores[0] > max(scores[1], recognizer.threshold_)


def test_fusion_beats_shape_and_texture_alone():
    shares = {name: run["named_rightly"] for name, run in fusion_summaries(40, 3, seed=3).items()}
    assert shares.pop("both") > max(shares.values())


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_databases_of_every_version_still_recognise(old_database, version):
    photos, rng = [photo(person, 1) for person in range(3)], np.random.default_rng(0)
    pairs = [Source(synthetic_scan(synthetic_face(p), rng), photos[p]) for p in range(3)]
    for name, probes in ("photos", photos), ("faces", pairs):
        recognizer = old_database(f"v{version}_{name}.hcc")
        assert [match.identity for match in recognizer.identify(probes)] == ["Zoë", "007", None]


@pytest.mark.parametrize("model", ["mlp", "ocon", "rbf", "hopfield", "cnn"])
def test_every_kind_of_network_can_name_faces(model, tmp_path):
    gallery = {f"p{person}": [photo(person, 0), photo(person, 1)] for person in range(3)}
    FaceRecognizer(model).enroll(gallery).save(tmp_path / "faces.hcc")
    opened = load(tmp_path / "faces.hcc")
    assert type(opened.classifier_).__name__.lower().startswith(model)
    matches = opened.identify([photo(person, 2) for person in range(3)])
    assert [match.best_match for match in matches] == list(gallery)


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_a_database_of_every_version_recognises_scans_alone(old_database, version):
    recognizer = old_database(f"v{version}_faces.hcc")
    probes = [synthetic_scan(synthetic_face(p), np.random.default_rng([1, p])) for p in range(3)]
    matches = recognizer.identify(probes)
    assert [match.identity for match in matches] == ["Zoë", "007", None]
