import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hybridcc import CascadeRegressor, load
from support import refusal, run_python, succeeds

PLANTS = Path(__file__).with_name("fixtures") / "plants.csv"
LABELS = ["007", "NA", "=1+1"]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    """Trains m.hcc on t.csv, where both columns are needed to tell the label."""
    rng = np.random.default_rng(0)
    size, wet = rng.choice([1.0, 2.0, 9.0], 90) + rng.normal(0, 0.1, 90), rng.random(90) < 0.5
    label = np.where(size > 5, LABELS[2], np.where(wet, *LABELS[:2]))
    frame = pd.DataFrame({"size": size, "soil": np.where(wet, "wet", "dry"), "label": label})
    frame.to_csv("t.csv", index=False)
    succeeds("train", "t.csv", "--target", "label", "-o", "m.hcc")
    return frame


def test_columns_match_by_name_and_labels_stay_text(table):
    table.assign(extra=1)[["extra", "soil", "size"]].to_csv("new.csv", index=False)
    printed = succeeds("predict", "m.hcc", "new.csv").stdout.splitlines()
    assert printed == ["prediction", *table.label.replace("=1+1", "'=1+1")]
    assert json.loads(succeeds("score", "m.hcc", "t.csv", "--json").stdout) == {"accuracy": 1}


def test_empty_cells_get_the_training_median_and_are_counted(table):
    Path("gap.csv").write_text("size,soil\n,wet\n9,clay\n9,dry\n")
    Path("full.csv").write_text(f"size,soil\n{table['size'].median()},wet\n9,clay\n9,dry\n")
    gap, full = (
        succeeds("predict", "m.hcc", n, "--probabilities") for n in ("gap.csv", "full.csv")
    )
    assert gap.stdout == full.stdout
    assert "filled 1 empty cell (size: 1)" in gap.stderr
    assert "1 cell (soil: 1), whose text was not seen" in gap.stderr


def test_npz_with_several_targets():
    X = np.random.default_rng(0).normal(size=(200, 3))
    np.savez("d.npz", X=X, y=X[:, :2] * 5)
    succeeds("train", "d.npz", "-o", "m.hcc", "--set", "max_units=16", "--set", "max_time=None")
    assert json.loads(succeeds("score", "m.hcc", "d.npz", "--json").stdout)["r2"] > 0.99
    assert succeeds("predict", "m.hcc", "d.npz").stdout.startswith("prediction_y0,prediction_y1\n")
    assert load("m.hcc").max_units == 16


def test_a_model_fitted_in_python_serves_the_command():
    frame = pd.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 7})
    model = CascadeRegressor(max_units=0).fit(frame, frame.a - frame.b)
    model.save("m.hcc")
    frame[["b", "a"]].to_csv("t.csv")
    printed = succeeds("predict", "m.hcc", "t.csv").stdout.split()[1:]
    np.testing.assert_allclose(np.array(printed, float), model.predict(frame))


@pytest.mark.parametrize("growth", ["block", "classic"])
def test_info_describes_and_draws(growth):
    succeeds("train", PLANTS, "--target", "height", "-o", "m.hcc", "--set", f"growth={growth}")
    text = succeeds("info", "m.hcc", "--plot", "m.png").stdout
    assert f"{load('m.hcc').n_units_} unit" in text
    assert len(Image.open("m.png").getcolors(1 << 20)) > 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train none.csv --target a -o x.hcc", "none.csv: No such file"),
        ("train t.csv -o x.hcc", "--target"),
        ("train t.csv --target label -o no/x.hcc", "folder does not exist"),
        ("train t.csv --target label -o t.csv", "would replace an input"),
        ("train t.csv --target label -o m.hcc --set depth=3", "max_units"),
        ("train t.csv --target label -o m.hcc --set growth=fast", "'growth'"),
        ("predict t.csv m.hcc", "not a hybridcc file"),
        (f"predict m.hcc {PLANTS}", "no column 'size'"),
        ("info m.hcc --plot m.doc", ".png"),
    ],
)
def test_mistakes_get_one_message_and_lose_nothing(table, arguments, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert message in refusal(*arguments.split())
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_help_imports_nothing_heavy():
    result = run_python("-X", "importtime", "-m", "hybridcc", "--help")
    assert "train" in result.stdout
    assert "numpy" not in result.stderr
