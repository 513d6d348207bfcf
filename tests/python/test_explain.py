import io
import math
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_digits

import hybridcc
from hybridcc import CascadeClassifier, CascadeRegressor, _core, load
from hybridcc.cascade.layers import DenseLayer
from hybridcc.cascade.losses import softmax
from hybridcc.encoding.scaling import Scaler
from hybridcc.parallel import single_engine
from hybridcc.plots.model import draw
from orders import orders
from support import PLANTS, succeeds


def test_contributions_add_up_and_ignored_columns_get_none(order_model, new_orders):
    parts = order_model.explain(new_orders[new_orders.columns[::-1]])
    assert parts.shape[:2] == (300, 10)
    totals = parts.sum(axis=1)
    if is_classifier(order_model):
        np.testing.assert_allclose(softmax(totals), order_model.predict_proba(new_orders))
    else:
        found = np.exp(totals) if order_model.loss == "poisson" else totals
        np.testing.assert_allclose(found, order_model.predict(new_orders), atol=1e-9)
    np.testing.assert_allclose(parts[:, -1], parts[[0] * 300, -1])
    np.testing.assert_allclose(order_model.explain(new_orders[7:8])[0], parts[7], atol=1e-9)
    shares = dict(zip(new_orders, order_model.feature_importances_, strict=True))
    assert not parts[:, [0, 7]].any() and shares["id"] == shares["constant"] == 0
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares["size"], shares["end"]) > 3 * shares["noise"]


def test_the_effects_of_an_additive_target_are_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    effects = np.c_[X[:, 0] ** 2, 3.0 * (X[:, 1] > 0.5), -2 * X[:, 2], np.zeros(3000)]
    model = CascadeRegressor(random_state=0, validation_fraction=0.2).fit(X, 50 + effects.sum(1))
    parts, wanted = model.explain(X), effects - effects.mean(axis=0)
    assert np.abs(parts[:, :-1] - wanted).mean(axis=0).max() < 0.12
    assert parts[0, -1] == pytest.approx(50 + effects.sum(1).mean(), abs=0.25)
    sizes = np.abs(wanted).mean(axis=0)
    np.testing.assert_allclose(model.feature_importances_, sizes / sizes.sum(), atol=0.03)


@pytest.mark.parametrize("level", _core.simd_levels())
@pytest.mark.parametrize("activation", ["gelu", "sigmoid", "gaussian"])
def test_the_network_kernel_against_the_rescale_rule(level, activation):
    rng, width, layers = np.random.default_rng(0), 6, []
    for units, kind in (19, activation), (3, activation), (2, "identity"):
        weights, gain, offset = (
            rng.normal(size=s).astype("f4") for s in ((width, units), units, units)
        )
        layers.append(DenseLayer(weights / np.float32(width**0.5), kind, gain, offset))
        width += units
    X = rng.normal(size=(101, 5)).astype("f4")
    values, shares = np.c_[np.ones(102), np.r_[X, np.zeros((1, 5))]], X[:, :, None] * np.eye(6)[1:]
    for layer in layers:
        z = values @ layer.weights
        u = np.clip(z / 2, -1, 1)
        own = {
            "gelu": z * (0.5 + 0.75 * u - 0.25 * u**3),
            "sigmoid": np.tanh(z / 2) / 2,
            "gaussian": np.exp(-z * z / 2),
            "identity": z,
        }[layer.activation] * layer.gain + layer.offset
        secants = (own[:-1] - own[-1]) / (z[:-1] - z[-1])
        values, shares = (
            np.c_[values, own],
            np.dstack([shares, shares @ layer.weights * secants[:, None]]),
        )
    natives = tuple(layer.native for layer in layers)
    found = _core.Predictor(Scaler.identity(5).native(5, None), natives).attribute(
        _core.Engine(level, 2), X
    )
    np.testing.assert_allclose(
        found.reshape(101, 2, 5), shares[:, :, -2:].swapaxes(1, 2), atol=2e-4
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_tree_kernel_against_shapleys_formula(classes):
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = ((X[:, 0] * X[:, 1] > 0) + (X[:, 2] > X[:, 3]) * 1) % classes
    model = CascadeClassifier(candidates="trees", max_units=30, random_state=0).fit(X, y).model_
    engine, inputs = single_engine(), model.encoder.unscaled(single_engine(), X[:130])
    scaler, wanted = model.encoder.scaler, np.zeros((130, classes, inputs.shape[1]))
    assert model.forest.network_weight == 0 or not model.network.output.weights[1:].any()

    def worth(players):
        known = np.isin(np.arange(inputs.shape[1]), players)
        at_inputs = model._predictor(scaler.native(len(known), None))
        return at_inputs.run(engine, np.where(known, inputs, scaler.centre))

    for player in range(4):
        for size in range(4):
            for others in combinations(set(range(4)) - {player}, size):
                wanted[:, :, player] += (
                    (worth([*others, player]) - worth(others)) / 4 / math.comb(3, size)
                )
    found = model.native.attribute(engine, scaler.apply(engine, inputs))
    assert wanted.std() > 0.01
    np.testing.assert_allclose(found.reshape(wanted.shape), wanted, atol=1e-5)


def test_files_and_pickles_keep_the_explanations_and_no_row(tmp_path):
    X, y = orders(400, 0)
    model = CascadeRegressor(random_state=0).fit(X, y)
    kept = pickle.dumps(model)
    assert sum(value.tobytes() in kept for value in X.noise.to_numpy()) < 40  # Only bins' edges.
    model.save(tmp_path / "m.hcc")
    for other in pickle.loads(kept), load(tmp_path / "m.hcc"):
        np.testing.assert_array_equal(other.feature_importances_, model.feature_importances_)
        np.testing.assert_array_equal(other.explain(X), model.explain(X))


def test_a_released_file_is_explained():
    model, X = load(PLANTS.with_name("v1_regressor.hcc")), pd.read_csv(PLANTS)
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.predict(X))
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", ["MLP", "OCON", "RBF", "CNN", "Hopfield"])
def test_the_other_networks_explain_and_show_their_progress(kind, capsys):
    X, y = (values[:90] for values in load_digits(n_class=3, return_X_y=True))
    model = getattr(hybridcc, f"{kind}Classifier")(verbose=True, random_state=0).fit(X, y)
    lines = capsys.readouterr().err.splitlines()
    assert 2 <= len(lines) <= 21 and all(line.endswith(" s") for line in lines)
    parts = model.explain(X[:9])
    assert parts.shape == (9, 65, 3)
    if kind != "CNN":  # Its reference is a flat grey image.
        assert np.abs(parts[:, 0]).max() < 1e-9  # That corner is always blank.
    assert parts.sum(axis=1).argmax(axis=1).tolist() == model.predict(X[:9]).tolist()
    if kind != "Hopfield":
        np.testing.assert_allclose(
            softmax(parts.sum(axis=1)), model.predict_proba(X[:9]), atol=1e-6
        )


def test_the_command(order_model, new_orders, tmp_path):
    order_model.save(path := tmp_path / "m.hcc")
    new_orders.to_parquet(table := tmp_path / "t.parquet")
    for _ in range(2):
        succeeds("predict", path, table, "--explain", "-o", tmp_path / "p.csv")
    printed, parts = pd.read_csv(tmp_path / "p.csv"), order_model.explain(new_orders)
    if is_classifier(order_model):
        parts = parts[np.arange(300), :, order_model.predict_proba(new_orders).argmax(axis=1)]
    infix = "_y1" if parts.ndim == 3 else ""
    names = [f"contribution{infix}_{name}" for name in new_orders] + [f"baseline{infix}"]
    np.testing.assert_allclose(printed[names], np.atleast_3d(parts)[:, :, -1], atol=1e-6)
    top = new_orders.columns[order_model.feature_importances_.argmax()]
    after = io.StringIO(succeeds("info", path).stdout.partition("importance\n")[2])
    assert after.readline().endswith(f"% {top}\n")


def test_the_plot_has_importances_and_calibration(order_model):
    panels = {
        axes.get_title().split()[0]: axes
        for axes in draw(order_model, "m").axes
        if axes.get_title()
    }
    widths = [bar.get_width() for bar in panels["Importance"].patches]
    assert widths == sorted(filter(None, order_model.feature_importances_), reverse=True)
    curve = order_model.model_.metrics["calibration"]
    assert sum(curve["rows"]) == 240
    assert np.corrcoef(*panels["Calibration"].lines[0].get_data())[0, 1] > 0.7


def test_two_columns_that_are_subtracted_pull_opposite_ways():
    rng = np.random.default_rng(0)
    start = rng.normal(0, 100, 1500)
    X = np.c_[start, start + rng.uniform(0, 10, 1500)]
    model = CascadeRegressor(random_state=0, validation_fraction=0.2).fit(X, X[:, 1] - X[:, 0])
    parts = model.explain(X)
    assert (
        np.corrcoef(parts[:, 0], X[:, 0])[0, 1]
        < -0.6
        < 0.6
        < np.corrcoef(parts[:, 1], X[:, 1])[0, 1]
    )
