"""The table commands, as whole processes. The peer is a script of pandas and LightGBM."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from bench.interfaces import inputs
from bench.interfaces.cases import Case, Work, script, shell

_PEER = """
import lightgbm, pandas, sys
X = pandas.read_csv({table!r}, dtype=dict.fromkeys(["c5", "c12", "c50", "c500"], "category"))
y = X.pop("y")
"""
_TRAIN = """
data, settings = lightgbm.Dataset(X, y), dict(objective="multiclass", num_class=3, verbose=-1)
lightgbm.train(settings, data).save_model({model!r})
"""
_PREDICT = (
    "pandas.Series(lightgbm.Booster(model_file={model!r}).predict(X).argmax(1)).to_csv(sys.stdout)"
)
_SCORE = "print((lightgbm.Booster(model_file={model!r}).predict(X).argmax(1) == y).mean())"
_EXPLAIN = """
parts = lightgbm.Booster(model_file={model!r}).predict(X, pred_contrib=True)
pandas.DataFrame(parts[:, :25]).to_csv(sys.stdout)
"""


def cases(folder: Path) -> Iterator[Case]:
    X, amount = inputs.customers(200_000)
    tables = {rows: folder / f"{rows}.csv" for rows in (60, 5000, 200_000)}
    for rows, path in tables.items():
        X.assign(y=inputs.in_thirds(amount))[:rows].to_csv(path, index=False)
    model = folder / "m.hcc"

    def peer(code: str, rows: int) -> Work:
        return script((_PEER + code).format(table=str(tables[rows]), model=str(folder / "m.txt")))

    def case(action: str, rows: int, own: Work, code: str) -> Case:
        return Case(
            "cascade", f"hybridcc {action}", f"{rows:,} rows", own, peer(code, rows), "LightGBM"
        )

    for rows in 200_000, 5000:
        yield case(
            "train", rows, shell("train", tables[rows], "--target", "y", "-o", model), _TRAIN
        )
    for rows in 60, 200_000:
        yield case("predict", rows, shell("predict", model, tables[rows]), _PREDICT)
        yield case("score", rows, shell("score", model, tables[rows]), _SCORE)
    for rows in 60, 5000:
        yield case(
            "predict --explain", rows, shell("predict", model, tables[rows], "--explain"), _EXPLAIN
        )
    others: dict[str, list[object]] = {
        "export": [model, "-o", folder / "m.onnx"],
        "info": [model],
        "info --plot": [folder / "m.png", model],
        "doctor": [],
        "--help": [],
        "scaling": [
            tables[5000],
            "--target",
            "y",
            "--ranks",
            "1,2",
            "--threads",
            "1",
            "--repeats",
            "1",
        ],
    }
    for action, arguments in others.items():
        yield Case("cascade", f"hybridcc {action}", "", shell(*action.split(), *arguments))
    yield from _other_networks(folder, tables[5000])


def _other_networks(folder: Path, table: Path) -> Iterator[Case]:
    pixels, labels = inputs.blobs(1000)
    pd.DataFrame(pixels).add_prefix("p").assign(y=labels).to_csv(folder / "images.csv", index=False)
    for name in "mlp", "ocon", "rbf", "hopfield", "cnn":
        images, model = name in ("hopfield", "cnn"), folder / f"{name}.hcc"
        path, size = (folder / "images.csv", "1,000 images") if images else (table, "5,000 rows")
        case = partial(Case, name)
        yield case(
            "hybridcc train",
            size,
            shell("train", path, "--target", "y", "-o", model, "--model", name),
        )
        yield case("hybridcc predict", size, shell("predict", model, path))
