"""Photos described by a callable of the user's, or by dlib."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

from bench.datasets import dlib_models
from hybridcc import load
from hybridcc.faces import DlibEmbedder, FaceRecognizer
from hybridcc.faces.photos import finding
from hybridcc.faces.photos.frame import blur
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from hybridcc.faces.sources import Source
from support import photo, refusal, succeeds

GALLERY = {f"p{person}": [photo(person, take, 0) for take in range(2)] for person in range(4)}
PROBES = [photo(person, 2, 0) for person in range(8)]
NAMES = [*GALLERY, *[None] * 4]


def freckles(crops):
    logs = np.log1p(crops[:, 90:125, 65:135, 1].astype("f4"))
    return (blur(logs, 3, 4) - blur(logs, 7, 4)).reshape(len(crops), -1)


def identities(recognizer, probes=PROBES):
    return [match.identity for match in recognizer.identify(probes)]


def test_crops_have_the_eyes_where_the_protocol_says():
    seen = []

    def embed(crops):
        seen.append(crops)
        return freckles(crops)

    FaceRecognizer(embedder=embed).enroll({"a": photo(0, 0).convert("RGB").rotate(20)})
    (crop,) = seen[-1]
    assert (crop.shape, crop.dtype) == ((200, 200, 3), np.uint8)
    for x in 74, 126:
        near = crop[72:89, x - 8 : x + 9, 0]
        assert np.abs(np.subtract(np.unravel_index(near.argmin(), near.shape), 8)).max() <= 3


@pytest.mark.parametrize("model", ["cascade", "mlp", "cnn"])
@pytest.mark.parametrize("scale", [1, 1e4])
def test_any_callable_gets_a_threshold_of_its_own(model, scale):
    recognizer = FaceRecognizer(model, embedder=lambda crops: (scale * freckles(crops)).tolist())
    assert identities(recognizer.enroll(GALLERY)) == NAMES


def test_a_database_asks_for_its_callable_and_knows_another(tmp_path):
    FaceRecognizer(embedder=freckles).enroll(GALLERY).save(path := tmp_path / "f.hcc")
    with pytest.raises(ValueError, match="embedded by a Python function"):
        identities(opened := load(path))
    opened.embedder = lambda crops: freckles(crops)[:, ::-1]
    for change in identities, lambda r: r.enroll({"new": PROBES[5]}), lambda r: r.forget("p1"):
        with pytest.raises(ValueError, match=r"f\.hcc: .*another embedder"):
            change(opened)
    assert identities(opened.retrain()) == NAMES
    (opened := load(path)).embedder = freckles
    assert identities(opened) == NAMES


def test_retraining_notices_new_weights_in_the_same_callable():
    order = [1]
    recognizer = FaceRecognizer(embedder=lambda crops: freckles(crops)[:, :: order[0]]).enroll(
        GALLERY
    )
    order[0] = -1
    assert identities(recognizer.retrain()) == NAMES


def test_adding_and_forgetting_embed_only_what_is_new(tmp_path):
    counts = []
    recognizer = FaceRecognizer(embedder=lambda crops: counts.append(len(crops)) or freckles(crops))
    recognizer.enroll(GALLERY).save(tmp_path / "a")
    counts.clear()
    recognizer.enroll({"new": PROBES[5]}).save(tmp_path / "b")
    assert counts == [1]
    succeeds("faces", "forget", tmp_path / "b", "new")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_database_changes_its_embedder_without_the_photos(tmp_path):
    FaceRecognizer().enroll(GALLERY).save(tmp_path / "f.hcc")
    (opened := load(tmp_path / "f.hcc")).embedder = freckles
    direct = FaceRecognizer(embedder=freckles).enroll(GALLERY)
    assert opened.retrain().identify(PROBES) == direct.identify(PROBES)
    opened.embedder = None
    assert opened.retrain().identify(PROBES) == load(tmp_path / "f.hcc").identify(PROBES)
    (old := load(Path(__file__).with_name("fixtures") / "v1_photos.hcc")).embedder = freckles
    with pytest.raises(ValueError, match="kept too little"):
        old.retrain()


def test_it_is_fused_with_scans(tmp_path):
    rng = np.random.default_rng(0)
    scans = [synthetic_scan(synthetic_face(person), rng, posed=False) for person in range(3)]
    gallery = {f"p{p}": Source(scans[p], photo(p, 0, 0)) for p in range(3)}
    FaceRecognizer("mlp", embedder=freckles).enroll(gallery).save(tmp_path / "f.hcc")
    (opened := load(tmp_path / "f.hcc")).embedder = freckles
    own, other = (opened.verify("p1", Source(scans[1], PROBES[p])).score for p in (1, 2))
    assert own > max(other, opened.threshold_) and identities(opened, scans[2]) == ["p2"]
    with pytest.raises(ValueError, match="only 3D scans"):
        FaceRecognizer(embedder=freckles).enroll({"a": scans[0]})


@pytest.mark.parametrize(
    ("embed", "message"),
    [
        (lambda crops: crops, "a row of 2 to"),
        (lambda crops: freckles(crops)[:1], "a row of 2 to"),
        (lambda crops: freckles(crops) * np.nan, "not finite"),
        (lambda crops: np.ones((len(crops), 5)), "the same vector"),
    ],
)
def test_an_embedder_that_misbehaves_is_refused(embed, message):
    with pytest.raises(ValueError, match=message):
        FaceRecognizer(embedder=embed).enroll(GALLERY)


def test_dlib_from_the_command(tmp_path):
    (models := tmp_path / "models").symlink_to(dlib_models())
    astronaut, database = Image.fromarray(data.astronaut()), tmp_path / "f.hcc"
    for name, picture in ("g/ada/1", astronaut), ("g/bo/1", photo(0, 0)), ("new/cy/1", photo(1, 0)):
        (tmp_path / name).parent.mkdir(parents=True)
        picture.save(tmp_path / f"{name}.jpg")
    astronaut.transpose(Image.Transpose.TRANSPOSE).resize((400, 400)).save(
        probe := tmp_path / "p.heic"
    )

    def named(*options):
        (row,) = csv.DictReader(
            succeeds("faces", "identify", database, probe, *options).stdout.splitlines()
        )
        return row["identity"]

    succeeds("faces", "enroll", tmp_path / "g", "-o", database, "--embedder", models)
    succeeds("faces", "enroll", tmp_path / "new", "-o", database, "--add")
    assert named() == "ada" and "by dlib" in succeeds("info", database).stdout
    models.rename(moved := tmp_path / "moved")
    assert "models: dlib's shape_predictor_5" in refusal("faces", "identify", database, probe)
    assert named("--embedder", moved) == "ada"
    succeeds("faces", "forget", database, "cy")


def test_dlibs_detector_gets_a_turn_where_ours_finds_nothing(monkeypatch):
    embedder = DlibEmbedder(dlib_models())
    (ours,), _ = finding.portraits(data.astronaut(), "all", False, embedder)
    monkeypatch.setattr(finding, "locate", lambda *_: np.empty((0, 2), complex))
    (theirs,), _ = finding.portraits(data.astronaut(), "all", False, embedder)
    np.testing.assert_allclose(theirs.box, ours.box, atol=8)


def test_damaged_model_files_are_named(tmp_path):
    for file in dlib_models().glob("*_[5r]*.dat"):
        shutil.copy(file, tmp_path)
    (network,) = tmp_path.glob("*resnet*")
    network.write_bytes(network.read_bytes()[:5000])
    with pytest.raises(ValueError, match=r"resnet_model_v1\.dat: it is damaged"):
        FaceRecognizer(embedder=tmp_path)
