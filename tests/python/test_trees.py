"""Trees beside neurons: where they help, where they stay out, and what becomes of them."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from hybridcc import CascadeClassifier, CascadeRegressor, load
from hybridcc.cascade import tree_defaults
from hybridcc.io.archive import ModelFileError, read_archive, write_archive


def steps(rows, seed=0, columns=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = 2 * (X[:, 0] > 0.3) * (X[:, 1] > -0.5) + (X[:, 2] > 1) + np.sin(X[:, 3:6].sum(axis=1))
    return X, y + 0.1 * rng.normal(size=rows)


def error(model, X, y):
    return np.sqrt(np.square(model.predict(X) - y).mean())


def test_the_blend_beats_either_kind_alone():
    kinds = "auto", "neurons", "trees"
    both, neurons, trees = (
        CascadeRegressor(candidates=kind, random_state=0).fit(*steps(1500)) for kind in kinds
    )
    assert both.n_trees_ and both.n_units_ and not neurons.n_trees_ and not trees.n_units_
    assert "trees" not in neurons.history_[-1]
    errors = [error(model, *steps(5000, 1)) for model in (both, neurons, trees)]
    assert errors[0] < min(errors[1:])
    assert both.model_.metrics["rmse"] == pytest.approx(errors[0], rel=0.25)


def test_one_useful_column_among_hundreds_is_found():
    X = np.random.default_rng(1).normal(size=(3000, 400))
    y = np.abs(X[:, 311])
    assert CascadeRegressor(random_state=0).fit(X[:250], y[:250]).score(X[250:], y[250:]) > 0.9


def test_a_rare_tight_class_is_found():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(80_000, 12)), rng.random(80_000) < 0.002
    X[y, :5] = 0.4 + 0.04 * X[y, :5]
    found = CascadeClassifier(random_state=0).fit(X[:40_000], y[:40_000]).predict(X[40_000:])
    assert found[y[40_000:]].mean() > 0.8 and y[40_000:][found].mean() > 0.8


@pytest.mark.parametrize(("classes", "trial"), [(6, 69), (14, 16)])
def test_trees_that_cannot_keep_up_get_one_trial_and_change_nothing(classes, trial):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 30))
    y = (np.tanh(X @ rng.normal(size=(30, 8)) / 4) @ rng.normal(size=(8, classes))).argmax(axis=1)
    tried, alone = (
        CascadeClassifier(candidates=kind, random_state=0).fit(X, y) for kind in ("auto", "neurons")
    )
    assert max(entry["trees"] for entry in tried.history_) == trial and not tried.n_trees_
    np.testing.assert_array_equal(tried.predict_proba(X), alone.predict_proba(X))


def test_noise_gets_no_trees():
    X, y = np.random.default_rng(0).normal(size=(600, 30)), np.arange(600) % 2
    assert not CascadeClassifier(random_state=0).fit(X, y).n_trees_


@pytest.mark.parametrize("classes", [2, 7])
def test_trees_alone_give_calibrated_probabilities(classes):
    X, values = steps(6000)
    y = np.digitize(values, np.quantile(values, np.arange(1, classes) / classes))
    model = CascadeClassifier(candidates="trees", random_state=0).fit(X[:3000], y[:3000])
    accuracy = model.score(X[3000:], y[3000:])
    assert accuracy > 0.5
    assert model.predict_proba(X[3000:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_trees_read_whole_columns_of_a_whitened_table_and_of_given_validation_rows():
    X, _ = steps(12_000, columns=70)
    X[:, 5:] += 3 * X[:, 5:6]
    y = (X[:, 0] > 0.3) ^ (X[:, 9] > 2)
    model = CascadeClassifier(candidates="trees", random_state=0).fit(
        X[:9000], y[:9000], X_val=X[9000:10_000], y_val=y[9000:10_000]
    )
    assert model.scaler_.axes.size and model.score(X[10_000:], y[10_000:]) > 0.99
    assert model.model_.metrics["accuracy"] == pytest.approx(
        model.score(X[9000:10_000], y[9000:10_000])
    )


def test_blocks_take_turns_with_the_rows_of_a_vast_table(monkeypatch):
    model = CascadeRegressor(candidates="trees", max_units=400, random_state=0)
    whole = error(model.fit(*steps(35_000)), *steps(5000, 1))
    monkeypatch.setattr(tree_defaults, "_MOST_BYTES", 0)
    assert whole != error(model.fit(*steps(35_000)), *steps(5000, 1)) < 1.15 * whole
    assert model.config_.trees.rows == 10_000


def test_trees_survive_saving_and_predict_one_row_as_many(tmp_path):
    X, y = steps(500)
    X[::7, 0] = np.nan
    model = CascadeRegressor(random_state=0).fit(X, np.c_[y, X[:, 2] > 0])
    model.save(path := tmp_path / "m.hcc")
    assert model.n_trees_
    for twin in load(path), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))
    np.testing.assert_array_equal(
        [model.predict(row[None])[0] for row in X[:9]], model.predict(X)[:9]
    )

    for name in "splits", "inputs", "leaves":
        contents = read_archive(path)
        array = contents.arrays[f"trees/{name}"]
        contents.arrays[f"trees/{name}"] = array[:, :64] if name == "leaves" else array + 300
        write_archive(tmp_path / "bad.hcc", contents)
        with pytest.raises(ModelFileError, match="tree"):
            load(tmp_path / "bad.hcc")


@pytest.mark.parametrize("factor", [1, 300])
def test_a_warm_start_keeps_the_trees_and_learns_a_new_rule(factor):
    model = CascadeRegressor(max_units=400, warm_start=True, random_state=0).fit(*steps(1000))
    first, (X, y) = model.model_.forest.trees, steps(6000, 2)
    y = factor * (y + 3 * X[:, 7])
    model.fit(X[:3000], y[:3000])
    np.testing.assert_array_equal(model.model_.forest.trees.leaves[: len(first)], first.leaves)
    assert model.n_trees_ > len(first) > 200 and model.score(X[3000:], y[3000:]) > 0.95
    assert [entry["round"] for entry in model.history_] == list(range(len(model.history_)))


def test_a_warm_start_may_change_the_kinds():
    model = CascadeRegressor(warm_start=True, random_state=0).fit(*steps(600))
    assert (
        model.n_trees_ and not model.set_params(candidates="neurons").fit(*steps(600, 2)).n_trees_
    )
    units = model.n_units_
    assert model.set_params(candidates="trees").fit(*steps(2000, 3)).n_trees_
    assert model.n_units_ == units and error(model, *steps(5000, 1)) < 0.4


def test_a_sharp_step_is_cut_between_fine_bins():
    X = np.random.default_rng(0).integers(250, size=(6000, 6))
    y = 50.0 * (X[:, 0] > 233) + X[:, 1] / 250
    assert error(CascadeRegressor(random_state=0).fit(X[:3000], y[:3000]), X[3000:], y[3000:]) < 0.3


def test_a_short_time_limit_means_fewer_folds(tmp_path):
    X, y = make_friedman1(4000, random_state=0)
    model = CascadeRegressor(max_time=0.05, random_state=0)
    assert model.fit(X, y).config_.folds == 1
    assert model.set_params(max_time=600).fit(X, y).config_.folds == 5
    assert model.set_params(max_time=0.05, checkpoint=tmp_path / "c").fit(X, y).config_.folds == 5


def test_classic_growth_has_no_trees():
    assert CascadeRegressor("classic", max_units=2).fit(*steps(200)).config_.trees is None
    with pytest.raises(ValueError, match="needs growth='block'"):
        CascadeRegressor("classic", candidates="trees").fit(*steps(200))


def test_a_large_classifier_keeps_trees_that_start_behind():
    """Trees take several blocks over the slope, and only then find the steps that neurons miss."""
    X = np.random.default_rng(0).uniform(size=(24_000, 10))
    steps = (12 * X[:, 8]).astype(int) % 2 + ((20 * X[:, 9]).astype(int) % 3 == 0)
    y = X[:, :8].sum(axis=1) + 0.3 * steps > 4.25
    model = CascadeClassifier(random_state=0).fit(X[:20_000], y[:20_000])
    assert model.score(X[20_000:], y[20_000:]) > 0.95  # Neurons alone get 0.925.
