"""Table files of every kind, read whole, in shares and in pieces."""

import csv
import gc
import gzip
import os
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from hybridcc.encoding.parsing import choose, parse, survey
from hybridcc.io.header import as_utf8
from hybridcc.io.table import TableError, concatenate
from hybridcc.io.tables import pieces

CUTS = st.tuples(st.integers(1, 7), st.sampled_from([40, 300, np.inf]))
CLEAN = "größe,colour,a\n1.5,rosé,1\n2.25,5 €,2\n,rosé,3\n"
COLUMNS = {"größe": [1.5, 2.25, None], "colour": ["rosé", "5 €", "rosé"], "a": [1, 2, 3]}


def read_all(path, ranks=1, piece_bytes=np.inf, text=()):
    shares = (pieces(path, ["a"], rank, ranks, piece_bytes, text) for rank in range(ranks))
    return [read() for share in shares for read in share]


@pytest.fixture
def read(tmp_path):
    def read(content, *cuts, text=()):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_all(tmp_path / "t.csv", *cuts, text=text)

    return read


def numbers(cells):
    if cells.type != pa.string():
        return cells.to_pylist()
    return parse("a", cells, choose("a", survey(cells))).tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        "Garden survey, spring\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        *(CLEAN.encode(codec) for codec in ("utf-8-sig", "utf-16", "cp1252")),
        *(pa.compress(CLEAN.encode(), codec, asbytes=True) for codec in ("gzip", "zstd", "lz4")),
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    ],
    ids=lambda content: str(len(content)),
)
@pytest.mark.parametrize("ranks", [1, 3])
def test_variants_read_alike(read, content, ranks):
    assert concatenate(read(content, ranks)).to_pydict() == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("5 €,2", "2"), "row 3 has 2 cells, but the header has 3"),
        (CLEAN.replace("€,2", '€,"2'), "row 3 opens a quote"),
        ("", "it is empty"),
        (b"a\0,\0b\0", "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be unpacked"),
        (gzip.compress(bytes(1 << 20)) * 300, "limit of 200 times"),
        ("a," * 100_000 + "a\n", "the limit is 100000"),
        ("a" * (5 << 20), "limit of 4 MiB"),
    ],
    ids=range(8),
)
def test_bad_files_are_refused_with_file_and_cause(read, content, message):
    with pytest.raises(TableError, match=rf"t\.csv: .*{message}"):
        read(content)


@given(
    st.lists(st.sampled_from(["é", 'say "no"', "a,b", "007", "NA", *"1234", "two\nlines"])),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8-sig", "cp1252"]),
    CUTS,
)
def test_text_is_cut_between_rows(tmp_path_factory, cells, ending, codec, cuts):
    path = tmp_path_factory.getbasetemp() / "cut.csv"
    cells = [*cells * 5, "word"]
    with path.open("w", encoding=codec, newline="") as stream:
        writer = csv.writer(stream, lineterminator=ending, quoting=csv.QUOTE_ALL)
        writer.writerows([["A title"], ["a", "b"], *enumerate(cells)])
    joined = concatenate(read_all(path, *cuts))
    assert joined.to_pydict() == {"a": list(range(len(cells))), "b": cells}


@given(st.integers(0, 90), st.sampled_from(["parquet", "C", "F", "compressed"]), CUTS)
def test_binary_tables_are_cut_between_rows(tmp_path_factory, rows, kind, cuts):
    path = tmp_path_factory.getbasetemp() / "cut.npz"
    values = np.arange(5 * rows, dtype=np.float32).reshape(rows, 5)
    table = pa.table(list(values.T), names=["x0", "x1", "x2", "y0", "y1"])
    if kind == "parquet":
        parquet.write_table(table, path, row_group_size=17)
    else:
        save = np.savez_compressed if kind == "compressed" else np.savez
        save(path, X=values[:, :3].copy("F" if kind == "F" else "C"), y=values[:, 3:])
    found = read_all(path, *cuts)
    assert concatenate(found) == table
    assert [t.row_number(i) - 1 for t in found for i in range(len(t.data))] == list(range(rows))


@pytest.mark.parametrize("cell", ['"two\nlines"', '15" screen', '"ends\n"'])
def test_awkward_quotes_do_not_stop_a_file_from_being_shared(read, cell):
    sizes = [len(share.data) for share in read("a,b,c,d\n" + f"{cell},1,2,3\n" * 4000, 4)]
    assert (sum(sizes), min(sizes) > 980) == (4000, True)


def test_only_plain_numbers_are_converted(read):
    (table,) = read("a,b,c,d,e\n007,007,,true,\nNA,NA,2024-03-28,false,\n", text=["B"])
    assert table.data.schema.types == [pa.int64(), *[pa.string()] * 3, pa.float64()]
    assert table.data["b"].to_pylist() == ["007", "NA"]
    assert table.with_text(["A"]).data["a"].to_pylist() == ["007", "NA"]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a;b\n1.096;1,5\n950;2\n", [1096, 950]),
        ("a;b\n1,096;1,5\n950;2\n", [1.096, 950]),
        ("a;b\n1,096 €;1,5\n950;2\n", [1.096, 950]),
        ("a;b\n1,096;1.5\n950;2\n", [1096, 950]),
        ("a;b\n1.096;1\n950;2\n", [1.096, 950]),
        ("a;b\n1.100;1.5\n9,5;2\n", [1100, 9.5]),
        ('a,b\n"1,096",x\n950,y\n', [1096, 950]),
        ('a,b\n"1,096","1,5"\n950,2\n', [1.096, 950]),
    ],
)
def test_the_rest_of_a_file_settles_its_marks(read, content, values):
    assert numbers(concatenate(read(content, 1, 4))["a"]) == values
    assert numbers(read(content, text=["a"])[0].settled("a")) == values


def test_empty_rows_are_placed_and_rows_numbered_as_in_a_spreadsheet(read):
    (table,) = read("Title\r\na,b\r\n,\r\n1,2\r\n\r\n \r\nNA,NA\r\n3,4\r\n\r\n")
    assert (table.empty_rows, table.skipped) == ([0, 1, 1], 3)
    assert [table.row_number(position) for position in range(3)] == [4, 7, 8]
    last = read("Title\r\na,b\r\n" + "1,2\r\n" * 4000, 4)[-1]
    assert last.row_number(len(last.data) - 1) == 4002


def test_a_lone_column_keeps_its_empty_cells(read):
    assert read('a\n1\n\n""\n2\n')[0].data["a"].to_pylist() == [1, None, None, 2]


def test_names_match_in_any_case_and_unicode_form(read):
    (table,) = read(CLEAN)
    assert table.find(" GRO\u0308SSE") == "größe"
    with pytest.raises(TableError, match="no column 'color'; did you mean 'colour'"):
        table.find("color")


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in ["Title"], [], ["a", "day", "code", "b"], [1.234, datetime(2024, 3, 28), "007", 1]:
        sheet.append(row)
    sheet.append(["2,5", datetime(2024, 3, 29, 10, 30), 12, None])
    book.save(tmp_path / "t.xlsx")
    (table,) = read_all(tmp_path / "t.xlsx", text=["code"])
    assert numbers(table.data["a"]) == [1.234, 2.5]
    assert numbers(table.data["day"]) == [1711584000, 1711708200]
    assert table.data.select(["code", "b"]).to_pydict() == {"code": ["007", "12"], "b": [1, None]}
    assert table.row_number(1) == 5
    sheet["XFD1000000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(TableError, match="spans more than the limit"):
        read_all(tmp_path / "t.xlsx")


def test_a_pipe_is_read_by_one_process_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    out, into = os.pipe()
    os.write(into, gzip.compress(CLEAN.encode()))
    os.close(into)
    with pytest.raises(TableError, match="several ranks cannot share a pipe"):
        read_all(Path(f"/dev/fd/{out}"), 2)
    assert concatenate(read_all(Path(f"/dev/fd/{out}"))).to_pydict() == COLUMNS
    os.close(out)
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_partition_keys_become_columns(tmp_path):
    table = pa.table({"a": [1, 2, 3], "city": ["a/b é", "c", None], "year": ["2024"] * 3})
    parquet.write_to_dataset(table, tmp_path, partition_cols=["city", "year"])
    (tmp_path / "_SUCCESS").write_text("done")
    assert concatenate(read_all(tmp_path, 2)).sort_by("a") == table


def test_parts_are_joined_by_name_and_must_have_the_same_columns(tmp_path):
    (tmp_path / "1.csv").write_text("a,y\n1,02\n")
    (tmp_path / "2.csv").write_text("Y,A\nx,1.5\n")
    parquet.write_table(pa.table({"a": np.float32([2]), "y": [3]}), tmp_path / "3.parquet")
    assert concatenate(read_all(tmp_path)).to_pydict() == {"a": [1, 1.5, 2], "y": ["02", "x", "3"]}
    (tmp_path / "4.csv").write_text("a,b,y\n1,2,3\n")
    with pytest.raises(TableError, match="only one of them has 'b'"):
        concatenate(read_all(tmp_path))


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
@pytest.mark.parametrize("cell", [" °cb", "“", "aßbÅ", "5 €"])
def test_a_lone_symbol_is_decoded_rightly(codec, cell):
    assert as_utf8(f"{cell}\n".encode(codec)).decode() == f"{cell}\n"
