"""The MLP, OCON, RBF, Hopfield and convolutional classifiers, as their users meet them."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from hybridcc import (
    CascadeClassifier,
    CNNClassifier,
    HopfieldClassifier,
    MLPClassifier,
    OCONClassifier,
    RBFClassifier,
    load,
)
from hybridcc.arrays import digest
from hybridcc.parallel import Communicator
from support import PLANTS, photo, refusal, succeeds

X, y = load_digits(return_X_y=True)
TRAIN, TEST = slice(0, None, 2), slice(1, None, 2)


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (MLPClassifier(), 0.95),
        (MLPClassifier((40, 30, 20), solver="momentum", activation="relu"), 0.93),
        (OCONClassifier(), 0.95),
        (OCONClassifier(network="cascade"), 0.94),
        (RBFClassifier(), 0.97),
        (RBFClassifier(10, distance="euclidean"), 0.95),
        (HopfieldClassifier(), 0.8),
        (CNNClassifier(), 0.95),
    ],
    ids=repr,
)
def test_it_learns_and_survives_a_file(model, least, tmp_path):
    model.set_params(random_state=0).fit(X[TRAIN], y[TRAIN]).save(tmp_path / "m.hcc")
    assert model.score(X[TEST], y[TEST]) > least
    opened = load(tmp_path / "m.hcc")
    assert opened.get_params() == model.get_params()
    assert (opened._outputs(X) == model._outputs(X)).all()


@pytest.mark.parametrize("kind", [MLPClassifier, OCONClassifier])
@pytest.mark.parametrize("solver", ["adam", "momentum"])
def test_training_stops_at_the_error_goal(kind, solver):
    model = kind((16,), solver=solver, error_goal=1e-5, batch_size=100, max_epochs=99_999)
    shares = model.set_params(random_state=0).fit(X[:100], y[:100]).predict_proba(X[:100])
    for errors in model.errors_ if kind is OCONClassifier else [model.errors_]:
        assert errors[-1] <= 1e-5 < errors[:-1].min()
    assert np.square(shares - np.eye(10)[y[:100]]).mean() < 1e-4
    with pytest.warns(ConvergenceWarning, match="max_epochs"):
        model.set_params(max_epochs=3).fit(X[:100], y[:100])


@pytest.mark.parametrize("kind", [MLPClassifier, OCONClassifier])
def test_divergence_is_an_error(kind):
    with pytest.raises(ValueError, match="diverged"):
        kind((30, 30, 30), solver="momentum", learning_rate=900, random_state=0).fit(X, y)


def test_scaling_does_not_depend_on_the_order_of_columns():
    components = PCA(30).fit_transform(X)
    ordered, reverse = (
        MLPClassifier(max_epochs=1).fit(columns, y).scaler_.gain
        for columns in (components, components[:, ::-1])
    )
    np.testing.assert_allclose(ordered, reverse[::-1])


def fingerprints(model):
    return [digest(*member.to_contents().arrays.values()) for member in model.members_]


@pytest.mark.parametrize(
    ("network", "with_others"), [("mlp", False), ("mlp", True), ("cascade", True)]
)
def test_adding_a_class_leaves_the_others_alone(network, with_others):
    known, new = (X[TRAIN][chosen] for chosen in (y[TRAIN] != 3, y[TRAIN] == 3))
    model = OCONClassifier(network=network, random_state=0).fit(known, y[TRAIN][y[TRAIN] != 3])
    before = fingerprints(model)
    model.add_class(3, new, known if with_others else None)
    assert model.classes_.tolist() == list(range(10))
    assert fingerprints(model)[:3] + fingerprints(model)[4:] == before
    right = model.predict(X[TEST]) == y[TEST]
    assert min(right.mean(), right[y[TEST] == 3].mean()) > 0.88
    assert model.add_class(10.0, X[:9] * 2, known[:1]).score(X[TEST], y[TEST]) > 0.85
    assert model.classes_.dtype == y.dtype
    for label in 3, "three", [11, 12], b"x", 11.5, None, np.inf:
        with pytest.raises(ValueError, match=r"already a class|not one label"):
            model.add_class(label, new)


def test_classes_are_stored_apart_and_outlive_a_folder(tmp_path, caplog):
    folders = [tmp_path / name for name in "abc"]
    model = OCONClassifier(8, random_state=0).fit(X[y < 6], y[y < 6])
    model.save_classes(folders)
    files = {path: path.stat().st_ino for path in tmp_path.glob("*/class-*")}
    shutil.copy(folders[0] / "index.hcc", tmp_path / "stale")
    model.add_class(6, X[y == 6]).save_classes(folders)
    assert len(files) == len(list(tmp_path.glob("*/class-*"))) - 2 == 12
    assert files == {path: path.stat().st_ino for path in files}

    shutil.copy(tmp_path / "stale", folders[0] / "index.hcc")
    shutil.rmtree(folders[1])
    assert (OCONClassifier.load_classes(folders).predict_proba(X) == model.predict_proba(X)).all()
    assert "lost a copy" in caplog.text
    for path in folders[2].glob("class-*"):
        path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match="every copy is lost or damaged for class"):
        OCONClassifier.load_classes(folders)
    other = OCONClassifier(2).fit(X[:50], y[:50])
    with pytest.raises(ValueError, match="replace=True"):
        other.save_classes(folders)
    other.save_classes([tmp_path / "stale" / "no folder", *folders[:2]], replace=True)
    assert fingerprints(OCONClassifier.load_classes(folders[1])) == fingerprints(other)
    with pytest.raises(ValueError, match="all different"):
        model.save_classes([folders[0], folders[0]])


def test_tasks_are_dealt_by_cost():
    hands = []
    for rank in range(2):
        comm = Communicator()
        comm.rank, comm.size = rank, 2
        hands.append(comm.deal([1, 9, 2, 3, 3]))
    assert hands == [[1], [3, 4, 2, 0]]


def test_rejection_turns_away_the_errors_first():
    model = RBFClassifier().fit(X[:200], y[:200])
    right, rejected = model.predict(X[200:]) == y[200:], model.rejects(X[200:])
    assert right[~rejected].mean() > 0.98 > 0.8 > right[rejected].mean()
    assert model.set_params(reject_margin=0).rejects([X[0], X[0] + 500]).tolist() == [False, True]


def test_hopfield_fabricates_images_and_finds_no_match_in_a_mixture():
    faces = np.sign(np.random.default_rng(0).standard_normal((3, 16, 16))).repeat(4, 1).repeat(4, 2)
    model = HopfieldClassifier(1, random_state=0).fit(faces, list("abc"))
    assert model.rejects([faces[1], np.sign(faces.sum(axis=0))]).tolist() == [False, True]
    model.set_params(n_networks=None).fit(faces, list("abc"))
    assert len(np.unique(model.networks_.patterns, axis=0)) == 27
    assert model.predict(faces[:, :, ::-1]).tolist() == list("abc")
    assert not model.rejects(faces[:, :, ::-1]).any()


def test_hopfield_rejects_noise_among_many_people():
    model = HopfieldClassifier(random_state=0).fit(
        [np.array(photo(p, 0)) for p in range(20)], range(20)
    )
    assert model.rejects(np.random.default_rng(0).random((30, 120, 96))).all()
    assert not model.rejects([np.array(photo(3, 1, side_deg=0))]).any()


def test_a_wild_pixel_does_not_blind_a_cnn_and_a_dead_one_warns():
    images = X[:300].copy()
    images[5, 20] = 1e6
    assert CNNClassifier(random_state=0).fit(images, y[:300]).score(X[300:600], y[300:600]) > 0.85
    with pytest.warns(ConvergenceWarning, match="chance"):
        CNNClassifier(learning_rate=1, random_state=0).fit(images, y[:300])


def test_a_cnn_sees_colour_and_feeds_a_cascade():
    colour = np.zeros((len(X), 8, 8, 3))
    colour[np.arange(len(X)), ..., np.arange(len(X)) % 3] = X.reshape(-1, 8, 8)
    labels = 3 * (y % 2) + np.arange(len(X)) % 3
    pipeline = make_pipeline(
        CNNClassifier(random_state=0), CascadeClassifier(max_units=32, random_state=0)
    )
    assert pipeline.fit(colour[TRAIN], labels[TRAIN]).score(colour[TEST], labels[TEST]) > 0.9


def test_shifts_and_mirrors_teach_what_they_show():
    images = np.array([photo(person, 0).reduce(4) for person in range(6)])
    moved = np.pad(images, [(0, 0), (3, 0), (0, 0)], "edge")[:, :-3, ::-1]
    scores = [
        CNNClassifier(max_epochs=300, random_state=0, **options)
        .fit(images, range(6))
        .score(moved, range(6))
        for options in ({"shift": 0}, {"shift": 3, "mirror": True})
    ]
    assert scores[0] < scores[1] == 1


@pytest.mark.parametrize("kind", [CNNClassifier, HopfieldClassifier])
def test_doubtful_shapes_are_refused(kind):
    images, labels = np.random.default_rng(0).random((4, 10, 12)), [0, 1, 0, 1]
    cases = {
        "not square": lambda: kind().fit(images.reshape(4, -1), labels),
        "does not fit": lambda: kind(image_shape=(9, 12)).fit(images.reshape(4, -1), labels),
        "come first": lambda: kind().fit(np.stack([images] * 3, axis=1), labels),
        "the model's had": lambda: kind().fit(images, labels).predict(images.swapaxes(1, 2)),
    }
    for message, case in cases.items():
        with pytest.raises(ValueError, match=message):
            case()


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("mlp", "hidden_layer_sizes=32,16"),
        ("ocon", "hidden-layer-sizes=(8,)"),
        ("rbf", "distance=Euclidean"),
        ("hopfield", "image_shape=8x8"),
        ("cnn", "mirror=false"),
    ],
)
def test_the_command_trains_each_kind(name, setting, tmp_path):
    table, model = tmp_path / "digits.csv", tmp_path / "m.hcc"
    pd.DataFrame(X[:300]).add_prefix("p").assign(digit=y[:300]).to_csv(table, index=False)
    succeeds("train", table, "--target", "digit", "-o", model, "--model", name, "--set", setting)
    assert float(succeeds("score", model, table).stdout.split()[1]) > 0.9
    header = succeeds("predict", model, table).stdout.splitlines()[0]
    assert header == "prediction" + ",status" * (name in ("rbf", "hopfield"))
    assert name in succeeds("info", model, "--plot", tmp_path / "m.png").stdout.lower()
    assert (tmp_path / "m.png").stat().st_size > 5000


def test_the_command_refuses_what_a_kind_cannot_do(tmp_path):
    train = "train", PLANTS, "-o", tmp_path / "m.hcc", "--target", "height", "--model"
    assert "only names classes" in refusal(*train, "mlp")
    assert "--sharded is only for" in refusal(*train, "rbf", "--sharded")
    assert "hidden_layer_sizes" in refusal(*train, "mlp", "--set", "growth=classic")
