"""Text cells as numbers, dates and times."""

import dataclasses
import json
import pickle
from collections import Counter
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hybridcc.encoding.parsing import CellError, Spelling, choose, parse, survey

nan = np.nan


def column(cells):
    return pa.chunked_array([cells], pa.string())


def spelling_of(cells):
    return choose("x", survey(column(cells)))


def read(cells, trained_on=None):
    stored = json.dumps(dataclasses.asdict(spelling_of(trained_on or cells)))
    return parse("x", column(cells), Spelling(**json.loads(stored)))


def seconds(*dates):
    return [(datetime.fromisoformat(d) - datetime(1970, 1, 1)).total_seconds() for d in dates]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "1e3", None, "inf"], [1, -2.5, 1000, nan, np.inf]),
        ([" 1.234 ", "NA", "", "?", "-Inf", "+.5"], [1.234, nan, nan, nan, -np.inf, 0.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["TRUE", "false", "None"], [1, 0, nan]),
        (["1,5", "1,234", "1.096", "2,5E-1"], [1.5, 1.234, 1096, 0.25]),
        (["1,096.00", "1,234", "12,34,567"], [1096, 1234, 1234567]),
        (["1.096,00", "1.234.567"], [1096, 1234567]),
        (["1 096", "1\u202f096,5", "1'096"], [1096, 1096.5, 1096]),
        (["$1,096", "-$5", "$-5", "($7)"], [1096, -5, -5, -7]),
        (["1.096,50\xa0€", "30 %", "(3)", "−4", "5-"], [1096.5, 30, -3, -4, -5]),
        ([None, ""], [nan, nan]),
        ([], []),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(read(cells), values)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y"),
        *("%d-%m-%Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%Y-%m", "%b %Y"),
        *("%m/%Y", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S+02:00", "%Y%m%dT%H%M%S"),
        *("%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT", "%y-%m-%d"),
    ],
)
def test_dates_agree_with_strptime(form):
    moments = datetime(2024, 3, 28, 0, 5, 9, 250_000), datetime(1999, 2, 1, 12, 30, 0)
    cells = [moment.strftime(form) for moment in moments]
    expected = seconds(*(datetime.strptime(cell, form).isoformat() for cell in cells))
    np.testing.assert_array_equal(read([*cells, "NaT"]), [*expected, nan])


def test_times_of_day():
    cells = ["00:30", "9:05:01.5", "12:00 AM", "1 pm"]
    assert spelling_of(cells) == Spelling("time")
    assert read(cells).tolist() == [1800, 32701.5, 0, 46800]


@pytest.mark.parametrize(
    "cells",
    [
        ["red", "blue", "3"],
        ["true", "false", "maybe"],
        ["10-14", "15-19", "1-2"],
        ["may", "june"],
        ["10.0.0.1", "1.2.3"],
        [f"{n:05}" for n in range(70)] + [f"{n}A" for n in range(30)],
    ],
)
def test_words(cells):
    assert spelling_of(cells) is None


@pytest.mark.parametrize(
    ("cells", "row", "cause"),
    [
        (["1", "2", "three", "4"], 2, "'three' is not a number"),
        (["1", "(2", "3"], 1, "'(2' is not a number"),
        (["1.5"] * 60 + ["unknown"] * 40, 60, "'unknown' is not a number"),
        (["2024-02-29", "2023-02-29"], 1, "'2023-02-29' is not a date"),
    ],
)
def test_a_stray_cell_is_named(cells, row, cause):
    with pytest.raises(CellError) as caught:
        read(cells)
    assert str(pickle.loads(pickle.dumps(caught.value))) == f"column 'x', row {row}: {cause}"


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234", "950"],
        ["1.096 €", "5 €"],
        ["1.234", "1,5", "2.5"],
        ["01/02/2024", "03/04/2024"],
        ["01/02/2024", "28/03/2024", "03/28/2024"],
    ],
)
def test_an_ambiguous_column_is_refused(cells):
    with pytest.raises(ValueError, match=f"column 'x'.*'{cells[0]}' could .*; write"):
        spelling_of(cells)


@pytest.mark.parametrize(
    ("trained_on", "cells", "values"),
    [
        (["1,5"], ["1,234"], [1.234]),
        (["1,5"], ["1.234"], [1.234]),
        (["1.096,5"], ["1.234"], [1234]),
        (["1.096,5"], ["1.234", "2.5"], [1.234, 2.5]),
        (["1,096.5"], ["1,234"], [1234]),
        (["1,096.5"], ["1,234", "2,5"], [1.234, 2.5]),
        (["28.03.2024"], ["2024-02-01"], seconds("2024-02-01")),
        (["28/03/2024"], ["01/02/2024"], seconds("2024-02-01")),
        (["03/28/2024"], ["01/02/2024"], seconds("2024-01-02")),
        (["03/28/2024"], ["01.02.2024"], seconds("2024-02-01")),
        (["03/28/2024"], ["01/02/2024", "13/02/2024"], seconds("2024-02-01", "2024-02-13")),
    ],
)
def test_training_settles_only_what_is_in_doubt(trained_on, cells, values):
    assert read(cells, trained_on).tolist() == values


@pytest.mark.parametrize(("trained_on", "cell"), [("1.5", "1,234"), ("2024-03-28", "01/02/2024")])
def test_what_training_did_not_settle_is_refused(trained_on, cell):
    with pytest.raises(CellError, match="could have"):
        read([cell], [trained_on])


CELLS = [None, "", "nan", "1", "1.5", "1.234", "1,234", "1,5", "true", "1/2/2024", "13/2/2024"]


@given(st.lists(st.sampled_from([*CELLS, *"abcdefghijkl"]) | st.just("7")), st.integers(1, 9))
def test_evidence_adds_up(cells, step):
    def decision(evidence):
        try:
            return choose("x", evidence)
        except ValueError:
            return "refused"

    parts = (survey(column(cells[start : start + step])) for start in range(0, len(cells), step))
    assert decision(sum(parts, Counter())) == decision(survey(column(cells)))


@pytest.mark.parametrize("kind", ["number", "date", "time"])
@pytest.mark.parametrize("cells", [[], [None], ["NA", " "]])
def test_a_column_of_gaps(kind, cells):
    np.testing.assert_array_equal(parse("x", column(cells), Spelling(kind)), [nan] * len(cells))
