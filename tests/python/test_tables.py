"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest

from hybridcc.io.cells import TableError
from hybridcc.io.tables import pieces
from hybridcc.io.training import Request, read_training_table
from hybridcc.parallel import Communicator
from support import succeeds

CLEAN = "size,colour,kind\n1.5,red,a\n2.25,blue,b\n-3,red,a\n4,green,b\n"
INPUTS = [[1.5, 0, 0, 1], [2.25, 1, 0, 0], [-3, 0, 0, 1], [4, 0, 1, 0]]


@pytest.fixture
def read(tmp_path):
    def read(content, target="kind", task="auto", text=()):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training_table(Request(path, [target], task, text), Communicator())

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("size,colour,kind", "SIZE,Colour,KIND").replace("-3,red", "-3,RED"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Garden survey, spring\n\n" + CLEAN,
        "Survey of every kind,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_variants_read_alike(read, content):
    _, inputs, answers = read(content)
    assert (inputs.tolist(), answers.tolist()) == (INPUTS, list("abab"))


def test_parquet_reads_like_csv(read, tmp_path):
    (tmp_path / "c.csv").write_text(CLEAN)
    frame = pd.read_csv(tmp_path / "c.csv", dtype={"colour": "category"}).set_axis([9, 3, 5, 4])
    assert read(frame.to_parquet())[1].tolist() == INPUTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-3", "three"), "row 4, column 'size': 'three' is not a finite number"),
        (CLEAN.replace("-3", "inf"), "row 4, column 'size': 'inf'"),
        ("Title\n\n" + CLEAN.replace("\n4,", "\n\n \nx,"), "row 9, column 'size': 'x'"),
        (CLEAN.replace("blue,b", "blue,"), "row 3, column 'kind': the target is empty"),
        (CLEAN.replace("blue,b", "b"), "row 3 has 2 cells, but the header has 3"),
        (CLEAN.replace(",b\n", ",a\n"), "only one class"),
        (CLEAN.replace("kind", "kinds"), "no column 'kind'; did you mean 'kinds'"),
        (CLEAN.replace("colour", "size"), "2 columns are named 'size'"),
        ("size;kind\n1,234;a\n2,500;b\n", "row 2, column 'size': '1,234' is not a plain number"),
        ("size,kind\n$5,a\n$6,b\n", "is not a plain number"),
        (CLEAN.replace("blue,b", 'blue,"b'), "row 3 opens a quote"),
        ("x,kind\n1,no\n2,No\n3,yes\n", "several ways (No, no)"),
        ("x kind\n1 a\n", "must separate the columns"),
        ("size,kind\n", "no rows"),
        ("", "empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("id,kind\n" + "".join(f"n{i},{i % 2}\n" for i in range(1001)), "--ignore id"),
    ],
)
def test_bad_tables_are_refused_with_file_and_cause(read, content, message):
    with pytest.raises(TableError) as caught:
        read(content)
    assert "t.csv: " in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("targets", "classes"),
    [
        ([0, 1] * 20, True),
        (["007", "NA", "12"] * 9, True),
        (list(range(40)) * 5, True),
        (np.linspace(0, 1, 50), False),
        (np.arange(50) ** 2, False),
        (np.random.default_rng(0).normal(40, 12, 2000).astype(int), False),
    ],
)
def test_the_task_follows_from_the_target(read, targets, classes):
    rows = "".join(f"{i},{target}\n" for i, target in enumerate(targets))
    assert read("x,kind\n" + rows)[0].classes == classes


@pytest.mark.parametrize("targets", [np.linspace(0, 1, 30), [0, 1] * 15])
def test_a_word_among_numeric_targets_is_refused(read, targets):
    with pytest.raises(TableError, match="row 32, column 'kind': 'oops'"):
        read("x,kind\n" + "".join(f"1,{target}\n" for target in [*targets, "oops"]))


def test_numbers_can_be_read_as_categories(read):
    schema, _, _ = read("doors,kind\n2,a\n4,b\nmore,b\n", text=["doors"])
    assert schema.input_names == ["doors=2", "doors=4", "doors=more"]


def test_truth_values_and_dates_read_alike_from_csv_and_parquet(read):
    days = pd.to_datetime(["2020-01-01", "2020-01-02"])
    frame = pd.DataFrame({"flag": [True, False], "day": days, "kind": ["a", "b"]})
    assert read(frame.to_parquet())[0] == read(frame.to_csv())[0]


def test_a_lone_column_keeps_its_empty_cells(tmp_path):
    (tmp_path / "t.csv").write_text('x\n1\n\n""\n2\n')
    values = next(pieces(tmp_path / "t.csv", ["x"]))().column("x").numbers()
    np.testing.assert_array_equal(values, [1, np.nan, 2])


def test_rows_of_many_thousand_cells_are_read(tmp_path):
    table, model = tmp_path / "wide.csv", tmp_path / "m.hcc"
    values = np.column_stack([np.arange(6) % 2, np.random.default_rng(0).random((6, 15_000))])
    np.savetxt(
        table, values, "%.8g", ",", header=",".join(f"c{i}" for i in range(15_001)), comments=""
    )
    succeeds("train", table, "--target", "c0", "-o", model, "--model", "rbf")
    assert succeeds("score", model, table).stdout == "accuracy 1.0000\n"
