"""What the cascades learn, and when they stop."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_classification, make_friedman1, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from bench.datasets import two_spirals
from hybridcc import CascadeClassifier, CascadeRegressor
from hybridcc.cascade import defaults

both_rules = pytest.mark.parametrize("growth", ["block", "classic"])


def moons(rows, seed=0):
    return make_moons(rows, noise=0.2, random_state=seed)


def test_classic_growth_solves_the_two_spirals():
    X, y = two_spirals()
    models = [CascadeClassifier("classic", random_state=seed).fit(X, y) for seed in range(20)]
    assert [model.score(X, y) for model in models] == [1] * 20
    assert np.mean([model.n_units_ for model in models]) <= 17


@pytest.mark.parametrize(("bits", "published"), [(2, 1), (4, 2), (6, 3)])
def test_gaussian_units_solve_parity_with_few_units(bits, published):
    X = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    y = X.sum(axis=1) % 2
    model = CascadeClassifier("classic", activation="gaussian", early_stopping=False)
    units = []
    for seed in range(5):
        assert model.set_params(random_state=seed).fit(X, y).score(X, y) == 1
        units.append(model.n_units_)
    assert np.median(units) <= published + 1


def test_siblings_make_a_shallower_network():
    X, y = two_spirals()
    model = CascadeClassifier("classic", siblings=True, early_stopping=False, random_state=0)
    shares = []
    for seed in range(5):
        assert model.set_params(random_state=seed).fit(X, y).score(X, y) == 1
        shares.append(max(model.network_.depths()) / model.n_units_)
    assert np.mean(shares) < 0.7


@both_rules
def test_scale_offset_and_constant_columns_do_no_harm(growth):
    def spoil(X):
        return np.column_stack([X[:, 0] * 1e4, X[:, 1] + 1e10, np.full(len(X), 0.1)])

    (X, y), (X_test, y_test) = moons(600), moons(2000, seed=1)
    model = CascadeClassifier(growth, random_state=0)
    clean = model.fit(X, y).score(X_test, y_test)
    assert clean > 0.93
    assert model.fit(spoil(X), y).score(spoil(X_test), y_test) > clean - 0.025


@both_rules
def test_growth_stops_on_noise_and_keeps_the_best_round(growth):
    X, y = make_classification(3200, 20, n_clusters_per_class=1, flip_y=0.3, random_state=0)
    model = CascadeClassifier(growth, random_state=0).fit(X[:200], y[:200])
    assert model.stop_reason_ in ("stalled", "solved")
    assert model.n_units_ == min(model.history_, key=lambda entry: entry["loss"])["units"]
    assert not model.history_[-1]["kept"]
    linear = LogisticRegression().fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert model.score(X[200:], y[200:]) > linear - 0.02


@pytest.mark.parametrize(
    "data", [load_digits(return_X_y=True), make_moons(24000, noise=0.4, random_state=0)]
)
def test_probabilities_are_calibrated(data):
    X, X_test, y, y_test = train_test_split(*data, test_size=0.5, random_state=0)
    model = CascadeClassifier(random_state=0).fit(X, y)
    confidence = model.predict_proba(X_test).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X_test, y_test), abs=0.025)


@pytest.mark.parametrize(("growth", "least"), [("block", 0.98), ("classic", 0.9)])
def test_outputs_of_very_different_scales_are_all_learned(growth, least):
    X, y = make_friedman1(1500, 5, random_state=0)
    targets = np.column_stack([1e6 * y + 1e12, 1e-6 * X[:, 0] ** 2])
    model = CascadeRegressor(growth, max_units=256 if growth == "block" else 25, random_state=0)
    assert model.fit(X[:1000], targets[:1000]).score(X[1000:], targets[1000:]) > least


@both_rules
def test_weights_decide_between_contradicting_rows(growth):
    X, y = moons(300)
    X, labels = np.vstack([X, X + 1e-3]), np.r_[y, 1 - y]
    model = CascadeClassifier(growth, random_state=0)
    assert model.fit(X, labels, np.repeat([9, 1], 300)).score(X[:300], y) > 0.8
    assert model.fit(X, labels, np.repeat([1, 9], 300)).score(X[:300], y) < 0.2


def test_the_order_and_layout_of_rows_do_not_matter():
    X, y = load_digits(return_X_y=True)
    order = np.argsort(y)
    model = CascadeClassifier(max_units=32, random_state=0)
    first = model.fit(X, y).predict_proba(X)
    second = model.fit(np.asfortranarray(X[order], np.uint8), y[order]).predict_proba(X)
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("growth", "units"), [("block", 16), ("classic", 2)])
def test_warm_start_keeps_the_frozen_units(growth, units):
    (X, y), new = (make_friedman1(800, random_state=seed) for seed in range(2))
    model = CascadeRegressor(
        growth, candidates="neurons", max_units=units, warm_start=True, random_state=0
    ).fit(X, y)
    frozen, before = model.network_.hidden[0].weights.copy(), model.score(*new)
    model.set_params(max_units=3 * units).fit(X, y)
    assert units < model.n_units_ <= 3 * units
    assert (model.network_.hidden[0].weights == frozen).all()
    assert model.score(*new) > before


def test_warm_start_maps_a_subset_of_classes_and_refuses_new_ones():
    X, y = load_digits(return_X_y=True)
    model = CascadeClassifier(max_units=16, warm_start=True, random_state=0).fit(X, y)
    assert model.set_params(max_units=32).fit(X[y > 4], y[y > 4]).score(X[y > 4], y[y > 4]) > 0.95
    with pytest.raises(ValueError, match="cannot add classes"):
        model.fit(X, y + 1)


def test_max_time_ends_a_round_early():
    X, y = moons(9000)
    model = CascadeClassifier(max_time=0.3, steps=100_000, random_state=0).fit(X, y)
    assert model.stop_reason_ == "max_time"
    assert model.history_[-1]["steps"] < 100_000
    assert model.score(X, y) > 0.8


def test_one_row_a_class_is_learned():
    X = np.random.default_rng(0).normal(size=(30, 12))
    assert CascadeClassifier(random_state=0).fit(X, np.arange(30)).score(X, np.arange(30)) == 1


def test_a_large_wide_table_of_low_rank_is_learned():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(10_000, 2))
    X, y = causes @ rng.normal(size=(2, 70)), causes.prod(axis=1) > 0
    model = CascadeClassifier(random_state=0).fit(X[:9000], y[:9000])
    assert model.scaler_.axes.shape[1] == 16
    assert model.score(X[9000:], y[9000:]) > 0.97


@both_rules
@pytest.mark.parametrize("as_counts", [False, True])
def test_a_table_of_categories_gives_their_rates(growth, as_counts):
    rng = np.random.default_rng(0)
    rates, category = rng.uniform(0.05, 0.95, 30), rng.integers(30, size=9000)
    rows, counts = np.column_stack([category, rng.random(9000) < rates[category]]), None
    if as_counts:
        rows, counts = np.unique(rows, axis=0, return_counts=True)
    model = CascadeClassifier(growth, random_state=0).fit(
        np.eye(30)[rows[:, 0]], rows[:, 1], counts
    )
    assert np.abs(model.predict_proba(np.eye(30))[:, 1] - rates).mean() < 0.05


def test_repeated_rows_without_noise_are_learned_with_confidence():
    X = np.random.default_rng(0).integers(2, size=(3000, 5))
    y = X.sum(axis=1) % 2
    assert (
        CascadeClassifier(random_state=0).fit(X, y).predict_proba(X)[np.arange(3000), y].min() > 0.9
    )


@pytest.mark.parametrize("cells", [1, 60])
def test_sentinels_do_not_flatten_a_column(cells):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X[:, 0] + X[:, 1] ** 2
    X[:cells, 0] = 999
    assert CascadeRegressor(random_state=0).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.98


def test_a_dozen_noisy_rows_are_not_interpolated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = X[:, 0] + 0.5 * rng.normal(size=1000)
    assert CascadeRegressor(random_state=0).fit(X[:15], y[:15]).score(X[15:], y[15:]) > 0.5


def test_warm_start_recovers_from_a_first_fit_on_noise():
    X, y = moons(2300)
    model = CascadeClassifier(warm_start=True, random_state=0).fit(X[:300], np.arange(300) % 2)
    assert model.fit(X[300:], y[300:]).predict_proba(X).max(axis=1).mean() > 0.88


def test_a_linear_rule_among_many_columns_is_learned_closely():
    X = np.random.default_rng(0).standard_normal((25_000, 300), np.float32)
    model = CascadeClassifier(random_state=0).fit(X[:20_000], X[:20_000, 0] > 0.3)
    assert model.score(X[20_000:], X[20_000:, 0] > 0.3) > 0.97


@pytest.mark.parametrize("kind", [CascadeClassifier, CascadeRegressor])
def test_units_that_are_not_cached_give_the_same_model(kind, monkeypatch):
    X, y = moons(230_000)
    model = kind(block_size=48, max_units=144, steps=90, patience=3, n_threads=1, random_state=0)
    cached = model.fit(X, y).network_.output.weights
    monkeypatch.setattr(defaults, "_MOST_CACHED", 0)
    assert (model.fit(X, y).network_.output.weights == cached).all()
    assert model.config_.streams and model.history_[-1]["units"] == 144
