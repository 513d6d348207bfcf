import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

from hybridcc import CascadeClassifier, CascadeRegressor, load
from hybridcc.tables import prediction, scoring, streaming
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
    figures = json.loads(succeeds("score", "m.hcc", "t.csv", "--json").stdout)
    assert list(figures) == ["accuracy", "auc", "log_loss", "recall"]
    assert (figures["accuracy"], figures["recall"]) == (1, dict.fromkeys(LABELS, 1))


def test_odd_cells_are_counted_by_column(table):
    Path("odd.csv").write_text("size,soil\n,wet\n9,clay\n90,dry\n-9,dry\n")
    notes = succeeds("predict", "m.hcc", "odd.csv").stderr
    assert "1 empty cell (size: 1)" in notes
    assert "training never saw (soil: 1)" in notes
    assert "2 values outside the training range (size: 2)" in notes
    assert succeeds("predict", "m.hcc", "t.csv").stderr == ""


def test_each_input_row_has_an_output_row_with_its_kept_cells(table):
    Path("new.csv").write_text('id,size,soil\n007,9.0,wet\n\n,,\n"=A1,2",1.00,dry\n\n')
    for _ in range(2):  # An earlier output is replaced.
        succeeds("predict", "m.hcc", "new.csv", "--keep", "ID", "--keep", "size", "-o", "p.csv")
    lines = ["id,size,prediction", "007,9.0,'=1+1", ",,", ",,", '"\'=A1,2",1.00,NA']
    assert Path("p.csv").read_text().splitlines() == lines
    assert succeeds("predict", "m.hcc", "new.csv").stdout == 'prediction\n\'=1+1\n""\n""\nNA\n'
    assert "--force" in refusal("predict", "m.hcc", "new.csv", "-o", "t.csv")


def test_a_late_mistake_leaves_the_old_output(table, monkeypatch):
    monkeypatch.setattr(streaming, "PIECE_BYTES", 200)
    Path("new.csv").write_text("size,soil\n" + "1,wet\n" * 300 + "big,wet\n")
    Path("p.csv").write_text("prediction\nold\n")
    message = refusal("predict", "m.hcc", "new.csv", "-o", "p.csv")
    assert "new.csv: row 302, column 'size': 'big' is not a number" in message
    assert Path("p.csv").read_text() == "prediction\nold\n"


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": rng.integers(0, 4000, 400) / 4,
            "zip": rng.choice([1010, 2020, 3030], 400),
            "day": (pd.Timestamp("2024") + pd.to_timedelta(np.arange(400), "D")).astype(str),
            "town": rng.choice(["Ely", "Rye", None], 400),
            "buyer": rng.integers(0, 60, 400),
            "w": rng.integers(1, 4, 400),
        }
    )
    frame["sold"] = 1 * (frame.price + 200 * (frame.zip == 2020) + rng.normal(0, 99, 400) > 900)
    frame.loc[::17, "price"] = np.nan
    frame.to_csv("shop.csv", index=False)
    return frame


@pytest.mark.parametrize("validated", [False, True])
def test_train_gives_the_model_that_python_does(shop, validated):
    shop[:300].to_csv("a.csv", index=False)
    shop[300:].iloc[:, ::-1].to_parquet("b.parquet")
    options = [
        "--target",
        "sold",
        "--text",
        "zip",
        "--group",
        "buyer",
        "--weight",
        "w",
        "--class-weight",
        "balanced",
    ]
    options += ["--validation", "b.parquet"] if validated else ["--set", "validation_fraction=0.3"]
    notes = succeeds("train", "a.csv", "-o", "m.hcc", *options).stderr
    assert "read as categories: zip, town\nread as dates: day" in notes
    X, y = shop.drop(columns=["sold", "buyer", "w"]), shop.sold
    model = CascadeClassifier(random_state=0, categorical_features=["zip"], class_weight="balanced")
    model.set_params(validation_fraction=None if validated else 0.3)
    more = {"X_val": X[300:], "y_val": y[300:]} if validated else {}
    model.fit(X[:300], y[:300], shop.w[:300], groups=shop.buyer[:300], **more)
    np.testing.assert_array_equal(load("m.hcc").predict_proba(X), model.predict_proba(X))


def test_class_weights_by_label(table):
    succeeds("train", "t.csv", "--target", "label", "-o", "m.hcc", "--set", "class_weight={'NA':2}")
    assert load("m.hcc").class_weight == {"NA": 2}


def test_other_networks_read_numbers_as_categories(shop):
    succeeds(
        *["train", "shop.csv", "--target", "sold", "--model", "rbf", "--text", "zip", "-o", "m.hcc"]
    )
    assert load("m.hcc").encoder_.schema.columns[1].kind == "category"
    assert succeeds("predict", "m.hcc", "shop.csv").stdout.startswith("prediction,status\n")


def test_score_is_that_of_scikit_learn_in_pieces_too(shop, monkeypatch):
    # Trees would rank these rows perfectly, and then any sample has the same AUC.
    succeeds("train", "shop.csv", "--target", "sold", "-o", "m.hcc", "--set", "candidates=neurons")
    shares, y = load("m.hcc").predict_proba(shop)[:, 1], shop.sold
    monkeypatch.setattr(streaming, "PIECE_BYTES", 2000)
    figures = scoring.score(load("m.hcc"), "shop.csv")
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(y, shares))
    assert figures["log_loss"] == pytest.approx(metrics.log_loss(y, shares))
    assert figures["recall"]["1"] == pytest.approx(metrics.recall_score(y, shares > 0.5))
    monkeypatch.setattr(scoring, "MOST_HELD", 400)
    sampled = scoring.score(load("m.hcc"), "shop.csv")
    assert 0 < abs(sampled.pop("auc") - figures.pop("auc")) < 0.03
    assert sampled == figures
    assert "recall" in succeeds("info", "m.hcc").stdout


def test_predicting_in_pieces_changes_nothing(monkeypatch):
    model = PLANTS.with_name("v1_regressor.hcc")
    whole = succeeds("predict", model, PLANTS).stdout
    monkeypatch.setattr(streaming, "PIECE_BYTES", 500)
    assert succeeds("predict", model, PLANTS).stdout == whole
    truth = pd.read_csv(PLANTS)[prediction.target_names(load(model))]
    pair = truth, np.loadtxt(whole.splitlines()[1:], delimiter=",")
    assert json.loads(succeeds("score", model, PLANTS, "--json").stdout) == pytest.approx(
        {
            "r2": metrics.r2_score(*pair),
            "rmse": metrics.root_mean_squared_error(*pair),
            "mae": metrics.mean_absolute_error(*pair),
        }
    )


def test_a_folder_has_parts_with_the_same_columns_and_no_output(table):
    Path("parts").mkdir()
    Path("parts/1.csv").write_text("a,y\n1,2\n")
    Path("parts/2.csv").write_text("a,b,y\n1,2,3\n")
    train = "train", "parts", "--target", "y", "-o"
    assert "only one of them has 'b'" in refusal(*train, "m.hcc")
    assert "taken for a part" in refusal(*train, "parts/m.hcc")
    assert "taken for a part" in refusal("predict", "m.hcc", "parts", "-o", "parts/p.csv")


def test_a_shard_names_the_row_of_the_whole_file():
    rows = [f"{i},{'' if i % 9 == 0 else i % 2}" for i in range(900)]
    Path("t.csv").write_text("\n".join(["Title", "x,y", *rows, "ten,1"]))
    train = "-m hybridcc train t.csv --target y -o m.hcc --sharded"
    result = run_python(*train.split(), ranks=2)
    assert result.returncode == 2
    assert "error: t.csv: row 903, column 'x': 'ten' is not a number" in result.stderr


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
    assert f"{load('m.hcc').n_units_:,} unit" in text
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
        ("predict m.hcc t.csv -o t.csv --force", "would replace an input"),
        ("predict m.hcc none.csv -o p.csv", "none.csv: No such file"),
        ("predict m.hcc t.csv -o p.csv --keep id", "t.csv: there is no column 'id'"),
        ("score m.hcc t.csv --target size --target soil", "predicts 1 target"),
        ("train t.csv --target size -o x.hcc --class-weight balanced", "need classes"),
        ("train t.csv --target label -o x.hcc --model mlp --group soil", "only for --model"),
        ("train t.csv --target label -o x.hcc --weight soil", "t.csv: row 2, column 'soil'"),
        ("info m.hcc --plot m.doc", ".png"),
    ],
)
def test_mistakes_get_one_message_and_lose_nothing(table, arguments, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert message in refusal(*arguments.split())
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_predictions_are_utf8_in_any_locale(table):
    Path("new.csv").write_text("name,size,soil\nZoë,1,dry\n", "utf-8")
    predict = "-m", "hybridcc", "predict", "m.hcc", "new.csv", "--keep", "name"
    assert run_python(*predict, env={"PYTHONIOENCODING": "ascii"}).stdout.endswith("Zoë,NA\n")


def test_help_imports_nothing_heavy():
    result = run_python("-X", "importtime", "-m", "hybridcc", "--help")
    assert "train" in result.stdout
    assert "numpy" not in result.stderr
