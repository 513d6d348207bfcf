"""An exported model, and one that is scored from docs/file-format.md, agree with `predict`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_digits

import hybridcc
from bench import onnx_feed
from hybridcc import CascadeClassifier, CascadeRegressor
from scorer import score_file
from support import PLANTS, refusal, succeeds

FIXTURES = PLANTS.parent


def assert_agrees(model, X, folder):
    model.to_onnx(path := folder / "m.onnx")
    onnx.checker.check_model(path, full_check=True)
    first, *others = onnx_feed.run(path, X)
    if is_classifier(model):
        np.testing.assert_allclose(others[0], model.predict_proba(X), atol=1e-4)
        assert first.tolist() == model.predict(X).tolist()
    else:
        np.testing.assert_allclose(first, own := model.predict(X), atol=1e-4 * own.std())
    return others


def test_a_raw_table_with_odd_cells(order_model, new_orders, tmp_path):
    assert_agrees(order_model, new_orders, tmp_path)
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert [value.name for value in graph.input] == list(new_orders.drop(columns="id"))
    # A column is named "label" too.
    assert graph.output[0].name == ("label_" if is_classifier(order_model) else "prediction")


def test_no_rows_and_a_lone_gap(order_model, new_orders, tmp_path):
    assert_agrees(order_model, new_orders[5:7].assign(label=None, shop=""), tmp_path)
    assert len(onnx_feed.run(tmp_path / "m.onnx", new_orders[:0])[0]) == 0


def test_the_manual_is_enough_to_write_a_scorer(order_model, new_orders, tmp_path):
    order_model.save(tmp_path / "m.hcc")
    own = getattr(order_model, "predict_proba", order_model.predict)(new_orders)
    found = score_file(tmp_path / "m.hcc", new_orders.to_dict("records"))
    np.testing.assert_allclose(found.reshape(own.shape), own, atol=1e-4 * own.std())


def test_an_array_is_one_input_even_with_codes_in_it(tmp_path):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=400), rng.choice([3, 10.5, 77, np.nan], 400)]
    y = X[:, 0] + (X[:, 1] == 10.5) + 2 * np.isnan(X[:, 1])
    for categories in None, [1]:
        model = CascadeRegressor(categorical_features=categories, random_state=0).fit(X, y)
        assert_agrees(model, np.r_[X, [[0, 5]]], tmp_path)


def test_whitening_is_exported(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8100, 3)) @ rng.normal(size=(3, 64)) + rng.normal(size=(8100, 64))
    model = CascadeClassifier(max_units=32, steps=50, random_state=0).fit(X, X[:, 0] * X[:, 1] > 0)
    assert model.scaler_.axes.size
    assert_agrees(model, X[:200], tmp_path)


@pytest.mark.parametrize("kind", ["MLP", "OCON", "RBF", "CNN"])
def test_the_other_networks(kind, tmp_path):
    X, y = (values[:300] for values in load_digits(return_X_y=True))
    model = getattr(hybridcc, f"{kind}Classifier")(random_state=0)
    if kind == "CNN":
        model.set_params(channels=(4, 6), image_shape=(3, 7, 3), max_epochs=5)
        X = X[:, :63]
    if kind == "OCON":
        model.fit(X[y > 1], y[y > 1]).add_class(0, X[y == 0])
        model.set_params(network="cascade").add_class(1, X[y == 1])
    else:
        model.fit(X, y)
    X = X + np.linspace(0, 9, 300)[:, None] * np.random.default_rng(0).normal(size=X.shape)
    others = assert_agrees(model, X, tmp_path)
    if kind == "RBF":
        assert others[1].tolist() == model.rejects(X).tolist()
        assert 0 < others[1].mean() < 1


@pytest.mark.parametrize("name", ["v1_classifier", "v1_regressor"])
def test_a_released_file(name, tmp_path):
    assert_agrees(hybridcc.load(FIXTURES / f"{name}.hcc"), pd.read_csv(PLANTS), tmp_path)


def test_the_command_replaces_only_its_own_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = FIXTURES / "v2_classifier.hcc"
    for _ in range(2):
        succeeds("export", model, "-o", "m.onnx")
    facts = {entry.key: json.loads(entry.value) for entry in onnx.load("m.onnx").metadata_props}
    assert facts["classes"] == hybridcc.load(model).classes_.tolist()
    Path("notes.txt").write_text("mine")
    assert "not a hybridcc ONNX model" in refusal("export", model, "-o", "notes.txt")
    assert "cannot be exported" in refusal("export", FIXTURES / "v2_hopfield.hcc", "-o", "h.onnx")
    Path("m.hcc").write_bytes(model.read_bytes())
    with pytest.raises(ValueError, match="does not replace it"):
        hybridcc.load("m.hcc").to_onnx("m.hcc")


@pytest.mark.parametrize("hours", [1, 6])
def test_the_last_bits_of_a_sine_are_no_input(hours, tmp_path):
    times = pd.date_range("2020-01-01", periods=600, freq=f"{hours}h")
    X = pd.DataFrame({"a": np.random.default_rng(0).normal(size=600), "t": times})
    model = CascadeRegressor(random_state=0).fit(X, X.a + np.sin(times.hour / 3))
    assert model.scaler_.gain.max() < 1e6
    assert_agrees(model, X, tmp_path)


def test_categories_that_are_not_plain_words(tmp_path):
    codes = np.arange(300) % 4
    X = pd.DataFrame(
        {
            "padded": np.array([" a\t", "\xa0x y\xa0", "b", "c "])[codes],
            "small": pd.Categorical(np.array([1e-5, 2.5e-7, 0.5, 3])[np.arange(300) % 7 % 4]),
            "time": pd.Categorical(pd.date_range("2020", periods=3, freq="h")[np.arange(300) % 3]),
        }
    )
    y = codes + X.small.cat.codes + X.time.cat.codes
    assert_agrees(CascadeRegressor(random_state=0).fit(X, y), X, tmp_path)
    singles = np.c_[codes * 0.1, y].astype("f4")
    model = CascadeRegressor(categorical_features=[0], random_state=0).fit(singles, y + codes % 2)
    assert_agrees(model, singles, tmp_path)
