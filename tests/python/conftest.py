import numpy as np
import pandas as pd
import pytest

from hybridcc import CascadeClassifier, CascadeRegressor
from orders import orders


@pytest.fixture(scope="session")
def new_orders():
    """With unseen categories, other spellings, gaps, infinities and values beyond the range."""
    X, _ = orders(300, 1)
    X.loc[:19, "label"] = [
        " OSLO ",
        "école",
        "STRASSE",
        "7.0",
        "N/A",
        "",
        "Lima",
        "b",
        "7 ",
        "m2",
    ] * 2
    X.loc[20:29, "shop"] = ["Shop 99", None] * 5
    X.loc[30:34, "size"] = [np.inf, -np.inf, 1e9, -5, 0]
    X.loc[40:49, ["start", "end"]] += 9000
    X.loc[50:52, "start"] = np.nan
    X.loc[60:63, "day"] = pd.to_datetime([None, "2000-02-29", "1969-12-31", "2100-03-01"])
    return X


def _classes(y, count):
    return np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [0.4, 0.8][: count - 1]))]


@pytest.fixture(
    scope="session",
    params=[
        (CascadeRegressor(), lambda y: y),
        (CascadeRegressor(loss="poisson"), lambda y: np.exp(y / 5)),
        (CascadeRegressor(loss="quantile", quantile=0.9), lambda y: np.c_[y, -100 * y]),
        (CascadeRegressor("classic", max_units=3, activation="gaussian"), lambda y: y),
        (CascadeClassifier(), lambda y: _classes(y, 2)),
        (CascadeClassifier(candidates="trees"), lambda y: _classes(y, 3)),
        (CascadeClassifier("classic", max_units=3), lambda y: y.round().astype(int) // 5),
    ],
    ids=["mean", "poisson", "two targets", "gaussian", "two classes", "trees", "sigmoid"],
)
def order_model(request):
    (model, target), (X, y) = request.param, orders(1200, 0)
    model.set_params(random_state=0, validation_fraction=0.2, max_units=min(model.max_units, 200))
    return model.fit(X, target(y))
