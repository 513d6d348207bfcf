"""Growing an embedder, and databases that use one."""

import shutil
import stat

import numpy as np
import pytest
from PIL import Image

from hybridcc import load
from hybridcc.faces import Embedder, FaceRecognizer, evaluate, locate, train_embedder
from hybridcc.faces.embedding import blocks, embedder, growth
from hybridcc.faces.embedding.contrast import contrast
from hybridcc.faces.embedding.network import FaceNetwork
from hybridcc.faces.scans import grid
from hybridcc.faces.scans.synthetic import synthetic_face, synthetic_scan
from support import photo, refusal, succeeds


def scan(person, seed, **options):
    return synthetic_scan(synthetic_face(person), np.random.default_rng([seed, person]), **options)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A linear start, and beside it the checkpoint of its job."""
    path = tmp_path_factory.mktemp("embedder") / "small.hcc"
    options = "--people", 60, "--blocks", 0, "--checkpoint", path.with_name("checkpoint.hcc")
    assert "round 0" in succeeds("faces", "train", "-o", path, *options).stderr
    return path


def test_the_contrastive_losss_derivatives():
    outputs, way = np.random.default_rng(0).normal(0, 0.4, (2, 12, 7))
    owners, fine = np.arange(12) // 3, np.arange(12) % 2 == 0
    up, down = (
        contrast(outputs + step * way, owners, fine).losses.mean() for step in (1e-3, -1e-3)
    )
    slope = (contrast(outputs, owners, fine).deltas * way).sum()
    assert slope == pytest.approx((up - down) / 2e-3, rel=5e-3)


def test_the_built_in_embedder_is_small_and_has_seen_no_real_person():
    built_in = Embedder.built_in()
    assert sum(file.stat().st_size for file in embedder.FILE.parent.iterdir()) < 8e6
    assert (built_in.real_people, len(built_in.network.blocks) > 0) == (0, True)


def test_a_vector_does_not_depend_on_its_batch():
    maps = np.array([synthetic_face(person) for person in range(140)])
    vectors = Embedder.built_in().embed(maps)
    assert all((Embedder.built_in().embed(maps[i : i + 1]) == vectors[i]).all() for i in (0, 139))


def test_a_poor_scan_has_a_low_quality(scans):
    whole = scan(3, 7, posed=False)
    x = locate(whole).from_scan(whole)[:, 0]
    probes = [whole, whole[x > -12], scan(3, 7, posed=False, spacing_mm=4.5, noise_mm=2.5)]
    best, *others = load(scans / "faces.hcc").identify(probes)
    assert all(0 < other.quality < best.quality < 1 for other in others)
    assert all(other.score < best.score for other in others)


def test_several_frames_beat_one():
    def frames(person, *seeds):
        return [scan(person, seed, spacing_mm=4, noise_mm=2.5) for seed in seeds]

    def own_score(enrolled, probed):
        recognizer = FaceRecognizer().enroll({p: frames(p, *enrolled) for p in range(6)})
        matches = [recognizer.identify(frames(p, *probed), together=True) for p in range(6)]
        return np.mean([match.score for (match,) in matches]) - recognizer.threshold_

    assert min(own_score([0, 1, 2], [5]), own_score([0], [5, 6, 7])) > own_score([0], [5]) + 0.02


def test_frames_of_two_people_are_not_one(scans):
    recognizer = load(scans / "faces.hcc")
    frames = [scans / f"gallery/synthetic-00{person}/0.ply" for person in (1, 1, 2)]
    (mixed,) = recognizer.identify(frames, together=True)
    assert (mixed.status, mixed.identity) == ("failed", None)
    (known,) = recognizer.identify(
        [scans / "strangers/synthetic-021/0.ply", *frames[:2]], together=True
    )
    assert (known.best_match, known.file) == ("synthetic-001", str(frames[0]))


def test_adding_a_person_embeds_nobody_else(database, monkeypatch):
    recognizer, run, rows = load(database), FaceNetwork.run, []
    monkeypatch.setattr(FaceNetwork, "run", lambda *a: rows.append(len(a[2])) or run(*a))
    recognizer.enroll({"new": scan(50, 0)}).forget("synthetic-000")
    assert 0 < sum(rows) < 8


def test_a_database_keeps_its_embedder_and_refuses_another(scans, small, database, tmp_path):
    own = shutil.copy(small, tmp_path / "own.hcc")
    enroll = "faces", "enroll", scans / "gallery", "-o"
    assert "another embedder" in refusal(*enroll, database, "--add", "--embedder", own)
    succeeds(*enroll, database, "--embedder", own)
    own.unlink()
    succeeds(*enroll, database)
    recognizer = load(database)
    assert recognizer.embedder_.digest == load(small).digest != Embedder.built_in().digest
    assert evaluate(recognizer, scans / "probes").summary()["rank1"] > 0.8
    recognizer.embedder = None
    with pytest.raises(ValueError, match="retrain"):
        recognizer.identify(scan(0, 0))
    recognizer.retrain().save(database)
    assert database.read_bytes() == (scans / "faces.hcc").read_bytes()


def test_a_database_follows_a_new_built_in_embedder(scans, small, monkeypatch):
    monkeypatch.setattr(Embedder, "built_in", staticmethod(lambda: Embedder.load(small)))
    recognizer = load(scans / "faces.hcc")
    assert recognizer.embedder_.digest == load(small).digest
    assert recognizer.identify(scan(4, 8))[0].best_match == "synthetic-004"


def test_features_take_the_embedders_place(scans, small, tmp_path):
    FaceRecognizer(features=["vertical", "range"]).enroll(scans / "gallery").save(tmp_path / "f")
    assert load(tmp_path / "f").embedder_ is None
    assert evaluate(load(tmp_path / "f"), scans / "probes").summary()["rank1"] > 0.9
    with pytest.raises(ValueError, match="only one"):
        FaceRecognizer(features=["range"], embedder=small)
    with pytest.raises(ValueError, match="gallery is of photos"):
        FaceRecognizer(embedder=small).enroll({"a": photo(0, 0)})


@pytest.mark.parametrize("model", ["mlp", "rbf"])
def test_another_network_names_embedded_faces(model):
    recognizer = FaceRecognizer(model).enroll({f"p{p}": scan(p, 0) for p in range(3)})
    assert type(recognizer.classifier_).__name__.lower().startswith(model)
    assert [m.identity for m in recognizer.identify([scan(p, 1) for p in range(3)])] == [
        "p0",
        "p1",
        "p2",
    ]


def test_a_job_resumes_and_its_block_learns(small, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BATCH_PEOPLE", 16)
    monkeypatch.setattr(growth, "EPOCHS", 20)
    monkeypatch.setattr(growth, "linear_start", None)
    checkpoint = shutil.copy(small.with_name("checkpoint.hcc"), tmp_path / "c.hcc")
    grown = train_embedder(people=60, blocks=1, checkpoint=checkpoint)
    start, block = grown.history
    assert start == load(small).history[0]
    assert block["loss"] < start["loss"]
    monkeypatch.setattr(growth, "Takes", None)
    assert train_embedder(people=60, blocks=1, checkpoint=checkpoint).digest == grown.digest
    with pytest.raises(ValueError, match="different people"):
        train_embedder(people=61, checkpoint=checkpoint)


def test_a_labs_scans_adapt_the_built_in_embedder(scans, tmp_path):
    options = "--people", 50, "--blocks", 1, "--scans", scans / "probes"
    assert "20 real ones" in succeeds("faces", "train", "-o", tmp_path / "e.hcc", *options).stdout
    assert stat.S_IMODE((tmp_path / "e.hcc").stat().st_mode) == 0o600
    history = load(tmp_path / "e.hcc").history
    assert history[1]["units"] > history[0]["units"] == Embedder.built_in().network.units


def test_info_describes_and_draws_an_embedder(small, scans, tmp_path):
    assert "from 60 simulated people" in succeeds("info", small).stdout
    succeeds("info", scans / "faces.hcc", "--plot", tmp_path / "p.png")
    assert len(Image.open(tmp_path / "p.png").getcolors(1 << 22)) > 300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train -o e.hcc --people 3", "people must be from 50"),
        ("train -o e.hcc --heads nowhere.npz", "nowhere.npz: No such file"),
        ("train -o e.hcc --heads faces.hcc", "faces.hcc: this is not a head model"),
        ("train -o e.hcc --heads gallery", "no generic_neutral_mesh.obj"),
        ("train -o e.hcc --scans gallery", "two or more usable scans each, and there are 0"),
        ("train -o faces.hcc", "not a hybridcc face embedder"),
        ("train -o e.hcc --checkpoint faces.hcc", "not a hybridcc checkpoint"),
        ("enroll gallery -o x.hcc --embedder faces.hcc", "faces.hcc: this is not a face embedder"),
    ],
)
def test_mistakes_get_one_message(scans, monkeypatch, arguments, message):
    monkeypatch.chdir(scans)
    assert message in refusal("faces", *arguments.split())


def test_maps_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="shape"):
        Embedder.built_in().embed(np.zeros(grid.SHAPE))
