"""Training in int8 is as good as in floats, or gives way to them."""

import logging

import numpy as np
import pytest
from sklearn.base import clone

from hybridcc import CascadeClassifier, MLPClassifier, _core
from hybridcc.cascade import labelling
from hybridcc.parallel import Workers
from hybridcc.parallel.workers import simd_levels

pytestmark = pytest.mark.skipif(not _core.has_fast_int8(Workers().simd), reason="no fast int8")
ROWS, TRAIN, TEST = 16_000, slice(12_000), slice(12_000, None)


def clusters(rng, columns):
    y = rng.integers(40, size=ROWS)
    X = rng.normal(size=(40, columns))[y] * (2.5 / columns**0.5) + rng.normal(size=(ROWS, columns))
    X[::500, -1] *= 30
    return X, y % 4


def waves(rng):
    x = rng.random((ROWS, 1))
    return x, np.sin(60 * x[:, 0]) > 0


def amount_and_city(rng):
    amount = rng.lognormal(4, 2, ROWS)
    return np.c_[amount, np.eye(100)[rng.integers(100, size=ROWS)]], amount > 50


def both(model, X, y):
    models = [clone(model).set_params(precision=kind, random_state=0) for kind in ("auto", "float")]
    return [model.fit(X[TRAIN], y[TRAIN]) for model in models]


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (CascadeClassifier(candidates="neurons", patience=3, max_units=384), 12),
        (CascadeClassifier(), 120),
        (MLPClassifier(max_epochs=3), 120),
    ],
)
def test_int8_are_kept_where_they_cost_nothing(model, columns, caplog):
    X, y = clusters(np.random.default_rng(0), columns)
    with caplog.at_level(logging.INFO):
        rounded, exact = both(model, X, y)
    assert "starts again" not in caplog.text
    assert rounded.score(X[TEST], y[TEST]) > exact.score(X[TEST], y[TEST]) - 0.015
    if isinstance(model, MLPClassifier):
        assert rounded.errors_[-1] != exact.errors_[-1]
    else:
        assert rounded.history_[-1]["loss"] != exact.history_[-1]["loss"]


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (CascadeClassifier(), waves),
        (CascadeClassifier(), amount_and_city),
        (MLPClassifier(), amount_and_city),
    ],
)
def test_fine_detail_brings_back_floats(model, table):
    X, y = table(np.random.default_rng(0))
    rounded, exact = both(model, X, y)
    assert (rounded.predict_proba(X[TEST]) == exact.predict_proba(X[TEST])).all()
    assert rounded.score(X[TEST], y[TEST]) > 0.9


def test_a_checkpoint_remembers_that_int8_failed(tmp_path, monkeypatch):
    X, y = waves(np.random.default_rng(0))
    model, rounds = CascadeClassifier(random_state=0), []
    whole = model.fit(X, y).predict_proba(X)

    def stop_in_the_second_attempt(_, entry):
        rounds.append(entry["round"])
        1 / (rounds.count(1) - 2)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(CascadeClassifier, "_report", stop_in_the_second_attempt)
        model.set_params(checkpoint=tmp_path / "c.hcc").fit(X, y)
    assert (model.fit(X, y).predict_proba(X) == whole).all()


def test_a_given_model_is_not_rounded():
    X, y = amount_and_city(np.random.default_rng(0))
    start = np.zeros((102, 2))
    start[:2, 1] = -50, 1
    assert CascadeClassifier(random_state=0).fit_from(start, X, y).score(X, y) > 0.99


@pytest.mark.parametrize("wild", [False, True])
def test_labels_of_many_rows_are_those_of_the_probabilities(wild, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_t(2 if wild else 50, (40_000, 150)).astype("f4")
    y = (X[:, :5].clip(-3, 3) + np.abs(X[:, 5:10]).clip(0, 3)).argmax(axis=1)
    model = CascadeClassifier(
        candidates="neurons", steps=600, block_size=224, max_units=224, random_state=0
    )
    assert model.fit(X[:20_000], y[:20_000]).n_units_
    monkeypatch.setattr(labelling, "_MOST_REPEATED", 2)
    best = model.predict_proba(X).argmax(axis=1)
    assert model.predict(X).tolist() == best.tolist()
    if _core.has_fast_int8(simd_levels()[-1]):  # Without the second look, some would differ.
        monkeypatch.setattr(labelling, "_SAFETY", 0)
        assert 0.9 < np.mean(model.predict(X) == best) < 1
