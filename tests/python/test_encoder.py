"""Tables go into the estimators as people have them."""

import logging
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from hybridcc import CascadeClassifier, CascadeRegressor, MLPClassifier, RBFClassifier, load
from hybridcc.encoding import columns
from support import run_python, succeeds


def quick(kind=CascadeRegressor, **parameters):
    return kind(**{"max_units": 128, "random_state": 0} | parameters)


def orders(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=rows).round(3),
            "items": pd.array(rng.integers(1, 9, rows), "Int64"),
            "member": pd.array(rng.random(rows) < 0.5, "boolean"),
            "city": rng.choice(["Köln", "Oslo", "Lima"], rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(200, size=rows), "D"),
        }
    )
    y = X.amount**2 + 2 * X.member + 3 * (X.city == "Oslo") + 2 * (X.day.dt.day_of_week > 4)
    X.loc[::7, "items"] = pd.NA
    return X, (y + 4 * X["items"].isna()).to_numpy(float).round(3)


@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas])
def test_every_kind_of_frame_gives_the_same_model(convert):
    (X, y), (X_test, y_test) = orders(), orders(seed=1)
    model = quick().fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    assert (quick().fit(convert(X), y).predict(convert(X_test)) == model.predict(X_test)).all()


def test_the_command_and_python_give_the_same_model(tmp_path):
    X, y = orders()
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    train = "train", tmp_path / "t.csv", "--target", "y", "--set", "max_units=128"
    succeeds(*train, "--set", "random_state=0", "-o", tmp_path / "m.hcc")
    X = pd.read_csv(tmp_path / "t.csv").drop(columns="y")
    assert (load(tmp_path / "m.hcc").predict(X) == quick().fit(X, y).predict(X)).all()


def test_columns_are_matched_by_name():
    X, y = orders()
    model = quick().fit(X, y)
    assert (model.predict(X[sorted(X)].assign(other=1)) == model.predict(X)).all()
    with pytest.raises(ValueError, match=r"no column 'amount'.*is it 'amounts'"):
        model.predict(X.rename(columns={"amount": "amounts"}))


def test_a_sparse_matrix_is_its_dense_array():
    X = sparse.random_array((400, 9), density=0.3, rng=0, format="csr")
    y = X.sum(axis=1)
    assert (quick().fit(X, y).predict(X) == quick().fit(X.toarray(), y).predict(X)).all()


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_gap_or_an_infinity_is_information(odd):
    x = np.random.default_rng(0).normal(size=(1000, 1))
    y = np.arange(1000) % 3 == 0
    x[y] = odd
    assert quick(CascadeClassifier).fit(x[:600], y[:600]).score(x[600:], y[600:]) > 0.99


@pytest.mark.parametrize("model", [MLPClassifier(32, random_state=0), RBFClassifier(40)])
def test_the_other_networks_take_raw_frames(model):
    X, _ = orders()
    assert model.fit(X, X.city == "Oslo").score(X[sorted(X)], X.city == "Oslo") > 0.9


@pytest.mark.parametrize(
    "labels", [[False, True], [7, 2**40], ["no", "yes"], pd.to_datetime(["2020", "2021"]).values]
)
def test_labels_come_back_in_their_own_type(labels, tmp_path):
    x = np.linspace(-1, 1, 60)[:, None]
    y = np.array(labels)[(x[:, 0] > 0) * 1]
    quick(CascadeClassifier).fit(x, y).save(tmp_path / "m.hcc")
    found = load(tmp_path / "m.hcc").predict(x[[0, -1]])
    np.testing.assert_array_equal(found, y[[0, -1]], strict=True)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y", "%Y-%m-%dT%H:%M:%S"])
def test_dates_as_text_predict_the_following_months(spelling):
    days = pd.date_range("2022-01-01", periods=700).repeat(2)
    X, noise = pd.DataFrame({"day": days.strftime(spelling)}), np.random.default_rng(0).normal
    y = 40 * (days.day_of_week > 4) + noise(size=len(X))
    assert quick().fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.9


@pytest.mark.parametrize("how", ["dtype", "parameter"])
def test_integers_can_be_categories(how):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(100, size=3000)})
    y = rng.normal(size=100)[X.shop]
    model = quick(categorical_features=["shop"] if how == "parameter" else None)
    X = X.astype("category") if how == "dtype" else X
    assert model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95
    assert abs(model.predict(pd.DataFrame({"shop": [1234]}))[0] - y.mean()) < 0.3


def test_many_categories_take_memory_that_follows_the_rows():
    rng = np.random.default_rng(0)
    codes = rng.integers(3000, size=(30_000, 3))
    X, y = pd.DataFrame(codes).astype("category"), rng.normal(size=3000)[codes].sum(axis=1)
    tracemalloc.start()
    model = quick().fit(X[:27_000], y[:27_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # One-hot inputs would take 970 MB.
    assert model.score(X[27_000:], y[27_000:]) > 0.65


def test_identifiers_and_free_text_are_left_out_and_named(caplog):
    X, y = orders()
    with caplog.at_level(logging.WARNING):
        model = quick().fit(X.assign(order_id=X.index, note=[f"ring {i}" for i in X.index]), y)
    assert "'order_id', 'note'" in caplog.text
    assert (model.predict(X) == quick().fit(X, y).predict(X)).all()


def test_a_trend_goes_on_only_a_little_beyond_the_training_range(tmp_path):
    amount = np.random.default_rng(0).uniform(1, 10, (500, 1))
    quick().fit(amount, 100 * amount[:, 0]).save(tmp_path / "m.hcc")
    found = load(tmp_path / "m.hcc").predict([[11.0], [13.0], [1100.0], [-50.0]])
    np.testing.assert_allclose(found, [1100, 1300, 1300, 0], rtol=0.03)


def test_a_column_without_a_trend_does_no_harm_beyond_its_range():
    X, y = orders()
    model = quick().fit(X.assign(year=2015 + X.index % 8), y)
    X, y = orders(seed=1)
    assert model.score(X.assign(year=2024), y) > model.score(X.assign(year=2022), y) - 0.01


def test_a_category_among_many_interacts_with_a_number():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"shop": pd.Categorical(rng.integers(150, size=5000)), "x": rng.normal(size=5000)}
    )
    y = rng.normal(size=150)[X.shop.to_numpy()] * X.x
    assert quick().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.85


def test_the_same_instants_in_another_time_zone_give_the_same_answers():
    when = pd.date_range("2024-01-01", periods=500, freq="h", tz="Europe/Berlin")
    model = quick().fit(X := pd.DataFrame({"when": when}), 1.0 * when.hour)
    assert (model.predict(X.assign(when=when.tz_convert("Asia/Tokyo"))) == model.predict(X)).all()


def test_long_codes_intervals_and_numbered_columns_are_recognised():
    codes = 40_000_000_000 + np.arange(200) % 4
    X, y = (
        pd.DataFrame({0: codes, 1: pd.cut(np.arange(200) % 7, 3)}),
        codes % 2 + np.arange(200) % 7 / 9,
    )
    model = quick(categorical_features=[0]).fit(X, y)
    assert model.score(X, y) > 0.9
    assert (model.predict(X.astype({0: float})[[1, 0]]) == model.predict(X)).all()


def test_a_large_frame_that_is_not_copied_gives_the_same_model(monkeypatch):
    X, y = orders()
    table = pa.concat_tables(
        pa.Table.from_pandas(part, preserve_index=False) for part in (X[:99], X[99:])
    )
    copied = quick().fit(table, y).predict(X)
    monkeypatch.setattr(columns, "_MOST_COPIED", 0)
    assert (quick().fit(table, y).predict(X) == copied).all()


def test_the_difference_of_nearly_equal_columns_is_seen():
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(1e9, 1.001e9, 1500), rng.uniform(0, 60, 1500)
    X = np.c_[start, start + duration]
    assert quick().fit(X[:1000], duration[:1000]).score(X[1000:], duration[1000:]) > 0.99


def test_a_model_predicts_and_saves_without_scikit_learn(tmp_path):
    X, y = orders()
    quick().fit(X, y).save(tmp_path / "m.hcc")
    X.to_parquet(tmp_path / "t.parquet")
    script = """
import sys
sys.modules["sklearn"] = None
from pyarrow.parquet import read_table
from hybridcc.cascade.model import CascadeModel
model = CascadeModel.load(sys.argv[1] + "/m.hcc")
model.save(sys.argv[1] + "/again.hcc")
print(model.predict(read_table(sys.argv[1] + "/t.parquet"))[0])
"""
    done = run_python("-c", script, tmp_path)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == load(tmp_path / "again.hcc").predict(X)[0]


@pytest.mark.parametrize(
    "convert", [lambda X: X, pa.table, pl.from_pandas, lambda X: X.astype({"shop": "category"})]
)
def test_a_few_rows_are_read_as_many_are(order_model, new_orders, convert):
    whole = order_model.encoder_.slots(convert(new_orders))
    for start in range(0, 70, 7):
        some = order_model.encoder_.slots(convert(new_orders[start : start + 7]))
        np.testing.assert_array_equal(some, whole[start : start + 7])
