"""What validation says of a model holds on new rows."""

import logging

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score
from sklearn.neighbors import NearestCentroid

from hybridcc import CascadeClassifier, CascadeRegressor


def kept(model):
    return [entry for entry in model.history_ if entry["kept"]][-1]


def noisy(rows, columns=10, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows) > 0


def test_copies_of_a_row_are_held_out_together():
    X, y = noisy(400)
    model = CascadeClassifier(random_state=0).fit(np.tile(X, (4, 1)), np.tile(y, 4))
    assert kept(model)["score"] == pytest.approx(model.score(*noisy(5000, seed=1)), abs=0.05)


def test_the_rows_of_a_group_are_held_out_together():
    rng = np.random.default_rng(0)
    patient = np.arange(1500) // 10
    X = rng.normal(size=(150, 12))[patient] + 0.05 * rng.normal(size=(1500, 12))
    model, y = CascadeClassifier(random_state=0), (rng.random(150) < 0.5)[patient]
    assert kept(model.fit(X, y))["score"] > 0.9
    assert kept(model.fit(X, y, groups=patient))["score"] < 0.65


def test_given_rows_are_the_validation_rows():
    (X, y), (X_val, y_val) = noisy(600), noisy(300, seed=1)
    model = CascadeClassifier(random_state=0).fit(X, y, X_val=X_val, y_val=y_val)
    assert kept(model)["score"] == pytest.approx(model.score(X_val, y_val))
    with pytest.raises(ValueError, match="go together"):
        model.fit(X, y, X_val=X_val)


def test_a_fraction_is_held_out_once():
    model = CascadeClassifier(validation_fraction=0.1, random_state=0).fit(*noisy(70))
    assert model.config_.folds == 1
    assert 7 * kept(model)["score"] == pytest.approx(round(7 * kept(model)["score"]))


def test_a_model_worse_than_a_constant_is_not_returned():
    X, _ = noisy(500)
    model = CascadeRegressor(random_state=0).fit(X, X[:, 0], X_val=X, y_val=-X[:, 0])
    assert np.ptp(model.predict(X)) == 0


@pytest.mark.parametrize("seed", range(3))
def test_rare_events_get_their_true_risk(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30_000, 8))
    risk = expit(X[:, 0] - X[:, 1] - 5)
    model = CascadeClassifier(random_state=0).fit(X[:6000], rng.random(6000) < risk[:6000])
    found = model.predict_proba(X)[:, 1]
    top = found > np.quantile(found, 0.99)
    assert 0.65 < found[top].mean() / risk[top].mean() < 1.5
    assert 0.75 < found.mean() / risk.mean() < 1.3


@pytest.mark.parametrize("class_weight", ["balanced", {True: 15}])
def test_class_weights_raise_a_rare_class_s_recall(class_weight):
    X, _ = noisy(3000, 3)
    y = X[:, 0] + np.random.default_rng(1).normal(size=3000) > 2.2
    model = CascadeClassifier(max_units=64, random_state=0)
    assert recall_score(y, model.fit(X, y).predict(X)) < 0.4
    assert recall_score(y, model.set_params(class_weight=class_weight).fit(X, y).predict(X)) > 0.7


def test_rows_without_a_target_are_left_out_and_counted(caplog):
    X, _ = noisy(200)
    y, model = (
        np.r_[X[:190, 0], np.full(10, np.nan)],
        CascadeRegressor(max_units=32, random_state=0),
    )
    with caplog.at_level(logging.WARNING):
        with_gaps = model.fit(X, y).predict(X)
    assert "left out 10 rows" in caplog.text
    np.testing.assert_allclose(with_gaps, model.fit(X[:190], y[:190]).predict(X), atol=1e-3)


def test_thousands_of_classes_are_learned_as_well_as_by_their_centroids():
    rng = np.random.default_rng(0)
    y = np.arange(9000) % 1500
    X = rng.normal(size=(1500, 12))[y] + 0.5 * rng.normal(size=(9000, 12))
    ours, theirs = (
        model.fit(X[:7500], y[:7500]).score(X[7500:], y[7500:])
        for model in (CascadeClassifier(max_units=16, random_state=0), NearestCentroid())
    )
    assert ours > theirs - 0.01


def test_copies_in_different_groups_do_not_flatter_a_model():
    X, y = noisy(900)[0], noisy(900, seed=1)[1]
    X, y = np.vstack([X, X[:600]]), np.r_[y, y[:600]]
    assert kept(CascadeClassifier(random_state=0).fit(X, y, groups=np.arange(1500)))["score"] < 0.6
