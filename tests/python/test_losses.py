"""Regression by absolute error, Poisson deviance and quantiles."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from hybridcc import CascadeRegressor, _core, load
from oracles import block_for_a_loss
from support import refusal, succeeds

each_kind = pytest.mark.parametrize("candidates", ["auto", "neurons", "trees"])
X = np.random.default_rng(0).uniform(-1, 1, size=(8000, 4))
MEAN, SPREAD = 3 * np.sin(2 * X[:, 0]) + X[:, 1], 0.2 + (X[:, 2] > 0)
Y = MEAN + SPREAD * np.random.default_rng(1).normal(size=8000)
TRAIN, TEST = slice(3000), slice(3000, None)


def predictions(y, **parameters):
    return CascadeRegressor(random_state=0, **parameters).fit(X[TRAIN], y[TRAIN]).predict(X[TEST])


@pytest.mark.parametrize("level", _core.simd_levels())
@pytest.mark.parametrize("loss", ["poisson", "quantile"])
def test_a_block_follows_each_loss(level, loss):
    x, targets, block, wanted = block_for_a_loss(loss)
    frozen = np.zeros_like(targets)
    _core.train_block(_core.Engine(level, 1), [x], targets=targets, frozen_outputs=frozen, **block)
    for name, exact in wanted.items():
        np.testing.assert_allclose(block[name], exact, atol=1e-4)


@each_kind
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_follows_the_spread(candidates, quantile):
    got = predictions(Y, loss="quantile", quantile=quantile, candidates=candidates)
    assert (Y[TEST] <= got).mean() == pytest.approx(quantile, abs=0.025)
    assert np.abs(got - (MEAN + SPREAD * norm.ppf(quantile))[TEST]).mean() < 0.25


@each_kind
def test_absolute_error_ignores_wild_targets(candidates):
    wild = np.where(np.arange(8000) % 30, Y, 1e9)
    got = predictions(wild, loss="absolute_error", candidates=candidates)
    assert np.abs(got - MEAN[TEST]).mean() < 0.2


@each_kind
@pytest.mark.parametrize("exposure", [0.3, 1000])
def test_poisson_finds_the_rates(candidates, exposure):
    rates = exposure * np.exp(MEAN / 2)
    got = predictions(
        np.random.default_rng(2).poisson(rates), loss="poisson", candidates=candidates
    )
    assert (got > 0).all() and got.mean() == pytest.approx(rates[TEST].mean(), rel=0.06)
    assert np.abs(np.log(got / rates[TEST])).mean() < 0.2


def test_a_poisson_trend_multiplies():
    y = np.random.default_rng(0).poisson(np.exp(1.5 - 1.5 * X[:, 0]))
    got = (
        CascadeRegressor(loss="poisson", random_state=0)
        .fit(X, y)
        .predict([[x, 0, 0, 0] for x in (1, 1.3, 1.6)])
    )
    np.testing.assert_allclose(got, np.exp(1.5 - 1.5 * np.array([1, 1.3, 1.6])), rtol=0.4)


def test_a_quantile_of_ratings_is_a_rating():
    ratings = np.random.default_rng(0).integers(1, 6, size=8000)
    for quantile, wanted in (0.05, 1), (0.95, 5):
        assert set(predictions(ratings, loss="quantile", quantile=quantile)) == {wanted}


def test_weights_move_a_quantile():
    y = np.arange(2000) % 2 + np.linspace(0, 0.01, 2000)
    model = CascadeRegressor(loss="absolute_error", random_state=0)
    for weights, wanted in (1 + 3 * y, 1), (5 - 3 * y, 0):
        assert np.median(model.fit(X[:2000], y, weights).predict(X)) == pytest.approx(
            wanted, abs=0.05
        )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (dict(loss="poisson"), "not negative"),
        (dict(loss="quantile"), "go together"),
        (dict(quantile=0.9), "go together"),
        (dict(loss="quantile", quantile=90), "'quantile' parameter"),
        (dict(loss="poisson", growth="classic"), "only loss='squared_error'"),
    ],
)
def test_a_loss_that_does_not_suit_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        predictions(Y, **parameters)


def test_the_command_takes_a_loss_and_its_file_keeps_it(tmp_path):
    table = pd.DataFrame(X[:500], columns=list("abcd")).assign(n=(Y[:500] > 0) * 2)
    table.to_csv(path := tmp_path / "t.csv", index=False)
    train = "train", path, "--target", "n", "-o", tmp_path / "m.hcc", "--set", "loss=poisson"
    succeeds(*train)
    direct = CascadeRegressor(loss="poisson", random_state=0).fit(table[list("abcd")], table.n)
    np.testing.assert_allclose(
        load(tmp_path / "m.hcc").predict(table), direct.predict(table), atol=0.2
    )
    assert "D²" in succeeds("info", tmp_path / "m.hcc").stdout
    assert "for a quantity" in refusal(*train, "--task", "classification")
