"""A generated table of orders."""

import numpy as np
import pandas as pd

CITIES = ["Oslo", "Straße", "ÉCOLE", "ΑΘΗΝΑΣ", "m²", "a", "A", "7", "New York", None]


def orders(rows, seed):
    """A raw table with every kind of column, and a quantity that depends on most of them."""
    rng = np.random.default_rng(seed)
    start, city, shop = (
        rng.normal(1e9, 1e3, rows),
        rng.integers(10, size=rows),
        rng.integers(60, size=rows),
    )
    X = pd.DataFrame(
        {
            "id": rng.permutation(rows),
            "size": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows)),
            "start": start,
            "end": start + rng.uniform(0, 30, rows),
            "label": np.array(CITIES, object)[city],
            "shop": [f"Shop {n}" for n in shop],
            "day": pd.Timestamp("2021-01-01")
            + pd.to_timedelta(rng.integers(25_000, size=rows), "h"),
            "constant": 3.0,
            "noise": rng.normal(size=rows),
        }
    )
    y = (
        3 * (X["size"] > 1)
        + (X.end - X.start) / 5
        + city % 3
        + np.sin(shop)
        + (X.start - 1e9) / 1e3
    )
    y += 2 * (X.day.dt.day_of_week > 4) + (X.day.dt.month == 2) + (X.day.dt.day > 27)
    return X, y + 6 + rng.normal(0, 0.2, rows)
