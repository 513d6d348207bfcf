"""Tables as people save them, from the file to the model."""

import gzip
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from hybridcc.tables import Request, TableError, predict, read_training_table, score
from support import succeeds

CLEAN = "size,colour,kind\n1.5,red,a\n2.25,blue,b\n-3,red,a\n4,green,b\n"
RNG = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "day": pd.date_range("2024-03-01", periods=60),
        "cost": RNG.integers(900, 1300, 60).astype(float),
        "cut": RNG.integers(0, 40, 60),
        "town": np.repeat(["Köln", "Zürich"], 30),
        "kind": RNG.choice(["café", "thé"], 60),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, target="kind", task="auto", text=()):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training_table(Request(path, [target], task, text))

    return read


def fitted(table):
    return table.fit(table.estimator(random_state=0, max_units=0))


def with_target(values, name="kind"):
    return f"x,{name}\n" + "".join(f"{i},{value}\n" for i, value in enumerate(values))


def dressed(path):
    day, cost = SALES.day.dt.strftime("%d.%m.%Y"), SALES.cost.map("${:,.2f}".format)
    SALES.assign(day=day, cost=cost, cut=SALES.cut.map("{}%".format)).to_csv(path, index=False)


def half_decomposed(path):
    text = SALES.to_csv(index=False)
    path.write_text(text[:1000] + unicodedata.normalize("NFD", text[1000:]), "utf-8")


SAVERS = {
    "1252.csv": lambda path: SALES.to_csv(path, sep=";", decimal=",", encoding="cp1252"),
    "16.txt": lambda path: SALES.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(SALES.to_csv().encode())),
    "t.xlsx": lambda path: SALES.to_excel(path, index=False),
    "t.parquet": lambda path: SALES.astype({"kind": "category"}).to_parquet(path),
    "hive": lambda path: SALES.to_parquet(path, partition_cols=["town"]),
    "grouped.csv": lambda path: SALES.assign(cost=SALES.cost.map("{:,.2f}".format)).to_csv(path),
    "dressed.csv": dressed,
    "nfd.csv": half_decomposed,
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_gives_the_results_of_the_clean_one(tmp_path, name):
    SALES.to_csv(clean := tmp_path / "clean.csv", index=False)
    SAVERS[name](path := tmp_path / name)
    results = []
    for source in clean, path:
        model = fitted(read_training_table(Request(source, ["kind"])))
        for table in clean, path:
            results.append((list(predict(model, table, True)), score(model, table)["accuracy"]))
    expected = pa.concat_tables(results[0][0])
    assert all((pa.concat_tables(p), a) == (expected, results[0][1]) for p, a in results)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-3", "three"), "row 4, column 'size': 'three' is not a number"),
        (CLEAN.replace("-3", "three"), "pass --text size"),
        ("Title\n\n" + CLEAN.replace("\n4,", "\n\n \nx,"), "row 9, column 'size': 'x'"),
        ("d,kind\n2024-01-01,\n2024-01-02,a\n2024-01-03,b\nsoon,b\n", "row 5, column 'd': 'soon'"),
        (CLEAN.replace("blue,b", "b"), "row 3 has 2 cells, but the header has 3"),
        (CLEAN.replace(",b\n", ",a\n"), "only one class"),
        (CLEAN.replace("kind", "kinds"), "no column 'kind'; did you mean 'kinds'"),
        (CLEAN.replace("colour", "size"), "2 columns are named 'size'"),
        ("size;kind\n1,234;a\n2,500;b\n", "'1,234' could have a decimal mark"),
        ("x,kind\n1,no\n2,No\n3,yes\n", "several ways (No, no)"),
        (with_target([1, 0, "1.0", 0]), "several ways (1, 1.0)"),
        (with_target([0.5, 1.5, "inf"]), "row 4, column 'kind': 'inf'"),
        (with_target([*np.linspace(0, 1, 30), "oops"]), "row 32, column 'kind': 'oops'"),
        (with_target([0, 1] * 15 + ["oops"]), "row 32, column 'kind': 'oops'"),
        (with_target([""] * 3), "empty in every row"),
        ("size,kind\n", "no rows"),
        ("", "empty"),
        ("id,kind\n" + "".join(f"n{i},{i % 2}\n" for i in range(99)), "no column to learn from"),
    ],
)
def test_bad_tables_are_refused_with_file_and_cause(read, content, message):
    with pytest.raises(TableError) as caught:
        fitted(read(content))
    assert str(caught.value).count("t.csv: ") == 1
    assert message in str(caught.value)


def test_a_bad_validation_cell_names_its_own_file(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN)
    (tmp_path / "v.csv").write_text(CLEAN.replace("2.25", "two"))
    request = Request(tmp_path / "t.csv", ["kind"], validation=tmp_path / "v.csv")
    with pytest.raises(TableError, match=r"v\.csv: row 3, column 'size': 'two'"):
        fitted(read_training_table(request))


@pytest.mark.parametrize(
    ("name", "targets", "classes"),
    [
        ("y", [0, 1] * 20, True),
        ("y", ["007", "NA", "12"] * 9, True),
        ("y", RNG.choice([1, 2, 3], 500, p=[0.8, 0.15, 0.05]), True),
        ("y", RNG.integers(0, 10, 500), True),
        ("y", np.repeat(range(1, 8), [900, 1200, 150, 12, 40, 75, 90]), True),
        ("y", list(range(40)) * 5, True),
        ("y", list(range(101, 141)) * 5, True),
        ("y", RNG.choice(9000, 40, False).repeat(5), True),
        ("class", RNG.poisson(2, 900), True),
        ("y", np.linspace(0, 1, 50), False),
        ("y", np.arange(50) ** 2, False),
        ("y", [f"\u22121\u00a0{i}.5" for i in range(100, 150)], False),
        ("y", RNG.normal(40, 12, 2000).astype(int), False),
        ("y", RNG.poisson(1.8, 900), False),
        ("y", RNG.geometric(0.3, 900).clip(1, 16) - 1, False),
        ("y", RNG.poisson(6, 900) * RNG.integers(0, 2, 900), False),
        ("y", RNG.integers(18, 66, 9000), False),
        ("n_children", RNG.integers(0, 9, 900), False),
    ],
)
def test_the_task_follows_from_the_target(read, name, targets, classes):
    assert (read(with_target(targets, name), name).classes is not None) == classes


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        (["0", "1", "", "NA", "NaN"], [0, 1, None, None, None]),
        (["0.0", "1.0", ""], [0.0, 1.0, None]),
        (["EU", "NA", "None", "NaN", " "], ["EU", "NA", "None", None, None]),
        (["007", "12"], ["007", "12"]),
    ],
)
def test_labels_stay_as_typed_and_gaps_are_empty(read, typed, labels):
    assert repr(read(with_target(typed * 3)).y["kind"].to_pylist()) == repr(labels * 3)


def test_a_nan_target_in_parquet_is_empty(tmp_path, caplog):
    y = [0, 1, np.nan, None] * 5
    parquet.write_table(pa.table({"x": range(20), "y": y}), path := tmp_path / "t.parquet")
    model = fitted(read_training_table(Request(path, ["y"])))
    assert list(score(model, path)["recall"]) == ["0.0", "1.0"]
    assert caplog.text.count("left out 10 rows whose target is empty") == 2


def test_a_target_has_the_decimal_mark_of_its_file(read):
    assert read("x;kind\n1,5;1,125\n2,5;2,250\n3;3,375\n").y["kind"][0].as_py() == 1.125


def test_numbers_can_be_read_as_categories(read):
    model = fitted(read("doors,kind\n02,a\n2,b\nmore,b\n", text=["DOORS"]))
    assert model.encoder_.schema.columns[0].categories == ("02", "2", "more")


def test_rows_of_many_thousand_cells_are_read(tmp_path):
    table, model = tmp_path / "wide.csv", tmp_path / "m.hcc"
    values = np.column_stack([np.arange(6) % 2, np.random.default_rng(0).random((6, 15_000))])
    np.savetxt(
        table, values, "%.8g", ",", header=",".join(f"c{i}" for i in range(15_001)), comments=""
    )
    succeeds("train", table, "--target", "c0", "-o", model, "--model", "rbf")
    assert succeeds("score", model, table).stdout.startswith("accuracy 1.0000\n")
