"""No command's output replaces a file of another kind, a read-only one or an input."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from hybridcc.faces import FaceRecognizer
from support import PLANTS, refusal, succeeds

TRAIN = "train t.csv --target height --set max_units=0"
WRITERS = {
    "model.hcc": f"{TRAIN} -o",
    "job.ckpt": f"{TRAIN} -o other.hcc --checkpoint",
    "new.hcc": "faces enroll g --model nearest -o",
    "report.html": "faces evaluate f.hcc g --report",
    "scores.csv": "faces evaluate f.hcc g --scores",
    **{f"mesh.{kind}": "faces inspect g/a/0.ply --mesh" for kind in ("ply", "obj", "stl", "glb")},
    **{f"plot.{kind}": "info m.hcc --plot" for kind in ("png", "jpg", "svg", "pdf")},
}


@pytest.fixture(autouse=True)
def folder(scans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PLANTS, "t.csv")
    shutil.copy(PLANTS.with_name("v1_classifier.hcc"), "m.hcc")
    shutil.copy(scans / "faces.hcc", "f.hcc")
    shutil.copytree(scans / "gallery/synthetic-000", "g/synthetic-000")
    shutil.copytree(scans / "gallery/synthetic-001", "g/a")


def kept(command, path):
    before = Path(path).read_bytes()
    message = refusal(*command.split(), path)
    assert Path(path).read_bytes() == before
    return message


@pytest.mark.parametrize(("name", "command"), WRITERS.items())
def test_an_output_replaces_only_its_own_kind(name, command):
    for other in "t.csv", "g/a/0.ply", "m.hcc" if name == "new.hcc" else "f.hcc":
        shutil.copy(other, name)
        assert "--force" in kept(command, name)
    succeeds(*command.split(), name, "--force")
    succeeds(*command.split(), name)
    Path(name).chmod(0o444)
    assert "read-only" in kept(command, name)


def test_a_photo_is_not_taken_for_a_plot():
    Image.new("RGB", (9, 9)).save("p.png")
    for command in "faces inspect g/a/0.ply", "scaling t.csv --target height --ranks 1":
        assert "not a hybridcc plot" in kept(f"{command} --plot", "p.png")


def test_force_spares_inputs_under_any_name():
    shutil.move("g/a/0.ply", "linked.ply")
    Path("g/a/0.ply").symlink_to("../../linked.ply")
    Path("g/a/notes.txt").write_text("Ada")
    for path in "g/synthetic-000/0.ply", "linked.ply", "g/a/notes.txt":
        assert "an input" in kept("faces enroll g --replace --force -o", path)
        assert "an input" in kept("faces evaluate f.hcc g --force --scores", path)
    assert "an input" in kept("faces evaluate f.hcc g --force --report", "f.hcc")
    assert "an input" in kept(f"{TRAIN} --force -o", "t.csv")


def test_the_demo_keeps_people_who_were_added_to_its_database():
    Path("d").mkdir()
    Path("d/.hybridcc-demo").touch()
    FaceRecognizer().enroll({"ada": "g/a"}).save("d/faces.hcc")
    assert "'ada' is enrolled in it" in refusal("demo", "-o", "d")
