"""Reading a table in shares and pieces."""

import csv
import json
import re
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from hybridcc.cli import predicting
from hybridcc.io import spread
from hybridcc.io.cells import TableError
from hybridcc.io.spread import SpreadTable
from hybridcc.io.tables import pieces
from hybridcc.parallel import Communicator
from support import PLANTS, refusal, succeeds

CUTS = st.tuples(st.integers(1, 7), st.sampled_from([40, 300, np.inf]))


def read_all(path, ranks, piece_bytes):
    return [
        read() for rank in range(ranks) for read in pieces(path, ["a"], rank, ranks, piece_bytes)
    ]


@given(
    st.lists(st.sampled_from(["x", "é", 'say "no"', "a,b", *"123456", "two\nlines"]), max_size=150),
    st.sampled_from(["\n", "\r\n", "\r"]),
    CUTS,
)
def test_text_is_cut_between_rows(tmp_path_factory, cells, ending, cuts):
    path = tmp_path_factory.getbasetemp() / "cut.csv"
    rows = [[str(number), cell] for number, cell in enumerate(cells)]
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, lineterminator=ending, quoting=csv.QUOTE_ALL)
        writer.writerows([["A title"], ["a", "b"], *rows])
    assert [row for t in read_all(path, *cuts) for row in t.frame.to_numpy().tolist()] == rows


@given(st.integers(0, 90), st.sampled_from(["parquet", "C", "F", "compressed"]), CUTS)
def test_binary_tables_are_cut_between_rows(tmp_path_factory, rows, kind, cuts):
    path = tmp_path_factory.getbasetemp() / "cut.npz"
    table = np.arange(5.0 * rows).reshape(rows, 5)
    if kind == "parquet":
        pd.DataFrame(table).add_prefix("x").to_parquet(path, row_group_size=17)
    else:
        save = np.savez_compressed if kind == "compressed" else np.savez
        save(path, X=table[:, :3].copy("F" if kind == "F" else "C"), y=table[:, 3:])
    frames = [piece.frame for piece in read_all(path, *cuts)]
    assert [row for frame in frames for row in frame.to_numpy().tolist()] == table.tolist()
    assert [number for frame in frames for number in frame.index] == list(range(1, rows + 1))


@pytest.mark.parametrize("cell", ['"two\nlines"', '15" screen', '"ends\n"'])
def test_awkward_quotes_do_not_stop_a_file_from_being_shared(tmp_path, cell):
    (tmp_path / "t.csv").write_text("a,b,c,d\n" + f"{cell},1,2,3\n" * 4000)
    sizes = [len(share.frame) for share in read_all(tmp_path / "t.csv", 4, np.inf)]
    assert (sum(sizes), min(sizes) > 980) == (4000, True)


@pytest.mark.parametrize(("early", "late", "readable"), [("1,5", "1,125", 1), ("1,5", "1.250", 0)])
def test_all_pieces_of_a_file_read_commas_alike(tmp_path, monkeypatch, early, late, readable):
    (tmp_path / "t.csv").write_text("a;y\n" + f"{early};1\n" * 50 + f"{late};2\n" * 50)
    monkeypatch.setattr(spread, "pieces", partial(pieces, piece_bytes=100))
    table = SpreadTable(tmp_path / "t.csv", ["y"], Communicator())
    with nullcontext() if readable else pytest.raises(TableError, match="'1,5' is not a plain"):
        assert table.each(lambda piece: piece.column("a").numbers())[-1][-1] == 1.125


def test_each_rank_gets_its_share_and_names_rows_as_the_whole_file_does(tmp_path):
    (tmp_path / "t.csv").write_text("Title\r\na,b\r\n" + "1,2\r\n" * 3999 + "1,two\r\n")
    shares = read_all(tmp_path / "t.csv", 4, np.inf)
    assert all(abs(len(share.frame) - 1000) < 20 for share in shares)
    with pytest.raises(TableError, match="row 4002, column 'b'"):
        shares[-1].column("b").numbers()


@given(st.lists(st.floats(-1e300, 1e300) | st.just(np.nan), max_size=30))
def test_medians_are_exact(values):
    known = [value for value in values if not np.isnan(value)]
    found = SpreadTable(PLANTS, [], Communicator()).medians(np.array(values)[:, None])
    assert found[0] == pytest.approx(np.median(known or [0]), rel=1e-15, abs=1e-320)


def test_predicting_in_pieces_changes_nothing(monkeypatch):
    model = PLANTS.with_name("v1_regressor.hcc")
    whole = succeeds("predict", model, PLANTS).stdout
    monkeypatch.setattr(predicting, "PIECE_BYTES", 500)
    monkeypatch.setattr(predicting, "_MOST_VALUES", 50)
    assert succeeds("predict", model, PLANTS).stdout == whole
    header, *lines = whole.splitlines()
    truth = pd.read_csv(PLANTS)[re.findall(r"prediction_(\w+)", header) or "height"]
    r2 = json.loads(succeeds("score", model, PLANTS, "--json").stdout)["r2"]
    assert r2 == pytest.approx(r2_score(truth, np.loadtxt(lines, delimiter=",")))


def test_part_files_must_have_the_same_columns(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    (parts / "1.csv").write_text("a,y\n1,2\n")
    (parts / "2.csv").write_text("a,b,y\n1,2,3\n")
    train = "train", parts, "--target", "y", "-o"
    assert "only one of them has 'b'" in refusal(*train, tmp_path / "m.hcc")
    assert "taken for a part" in refusal(*train, parts / "m.hcc")
