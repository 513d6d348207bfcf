"""Each rank has rows of its own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hybridcc import load
from support import PLANTS, errors_on_two_ranks, on_ranks, results_of, run_python, succeeds


def test_awkward_shards_give_all_ranks_one_good_model(each_mpi):
    ranks = 4 if each_mpi == "mpich" else 3
    fits = results_of(Path(__file__).with_name("fit_shards.py"), ranks=ranks)
    for name, fit in fits.items():
        assert len(set(fit["digests"])) == 1, name
        assert fit["alone"] > 0.8, name
        assert fit["score"] > fit["alone"] - (0.05 if name == "classic" else 0.02), name
        assert fit["centre_miss"] < 1e-6, name
    assert (
        fits["round"]["traffic"]["collectives"] < 400 < 800 < fits["step"]["traffic"]["collectives"]
    )


def test_eight_shards_are_as_accurate_as_one_process():
    statements = """
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(8, 24)), rng.normal(size=(24, 4))
    X = rng.normal(size=(920_000, 12)).astype("f4")
    y = (np.tanh(X[:, :8] @ a.astype("f4")) @ b).argmax(1)
    model.set_params(max_units=48, steps=400, random_state=0)
    mine, test = slice(rank, 900_000, 8), slice(900_000, None)
    result = [model.set_params(data="sharded").fit(X[mine], y[mine]).score(X[test], y[test])]
    assert len(model.config_.trainers) == 8
    if rank == 0:
        model.set_params(comm=None, data="replicated").fit(X[:900_000], y[:900_000])
        result.append(model.score(X[test], y[test]))
    """
    sharded, alone = on_ranks(8, statements)[0]
    assert sharded > alone - 0.01 > 0.7


def test_ranks_that_a_small_table_cannot_use_are_named_and_get_the_model():
    statements = """
    import io, logging
    logging.basicConfig(stream=(log := io.StringIO()))
    rows, own = slice(rank, 120, 3), slice(120 + rank, None, 3)
    X, y = X[order := np.arange(150) * 7 % 150], y[order]
    model.set_params(data="sharded").fit(X[rows], y[rows], X_val=X[own], y_val=y[own])
    result = log.getvalue(), model.score(X[120:], y[120:]), model.model_.metrics["accuracy"]
    """
    logs, scores, validated = zip(*on_ranks(3, statements), strict=True)
    assert ["2 of the 3 ranks will idle" in log for log in logs] == [True, False, False]
    assert scores == validated == scores[:1] * 3


def test_rows_move_only_if_the_shards_differ():
    moved = on_ranks(
        2,
        """
    from hybridcc.cascade import dataset
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    y, result, mix = X[:, 0] > 0, [], dataset.mix
    dataset.mix = lambda *arguments: result.append(name) or mix(*arguments)
    deals = dict(alike=np.arange(20_000), classes=np.argsort(y), columns=np.argsort(X[:, 1]))
    deals["spreads"] = np.argsort(np.abs(X[:, 2]))
    for name, order in (deals | dict(twins=np.arange(20_000) % 10_000)).items():
        mine = np.split(order, 2)[rank]
        model.set_params(data="sharded", exchange="step", max_units=0).fit(X[mine], y[mine])
    """,
    )
    assert moved == [["classes", "columns", "spreads", "twins"]] * 2


@pytest.mark.usefixtures("each_mpi")
def test_shards_that_do_not_fit_together_are_an_error_on_all_ranks():
    cases = {
        "X[:, rank:], y": "numbers of columns",
        "X, y.astype([int, str][rank])": "as text",
        "X[:0], y[:0]": "any rows",
        "X, y * 0": "one class",
        "X, y, np.zeros(150)": "zero for every",
        "X, y, [1, np.nan][rank]": "must be finite",
    }
    first, second = errors_on_two_ranks(f"model.set_params(data='sharded').fit({c})" for c in cases)
    for cause, *messages in zip(cases.values(), first, second, strict=True):
        assert all(cause in message for message in messages)
    assert first[-1].startswith("rank 1: ")


@pytest.mark.usefixtures("each_mpi")
def test_one_exchange_may_exceed_two_gibibytes():
    statements = """
    from hybridcc.parallel import communicator
    ranks, count = communicator(comm), 2**11 + 1
    rows = np.zeros((count, 2**20), "u1")
    rows[:, -1] = 1 - rank
    ranks.share_rows(rows, [slice(0, count), slice(count, count)])
    result = [int(rows[:, -1].sum())]
    words = rows.view("i4").ravel()
    ranks.add_in_place(words)
    result.append(int(rows[:, -1].sum()))
    """
    assert on_ranks(2, statements) == [[2049, 2 * 2049]] * 2


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_the_command_learns_one_schema_from_all_shards(tmp_path, kind):
    plants = pd.read_csv(PLANTS)
    words = plants.select_dtypes(exclude="number").columns[0]
    plants = plants.sort_values(words)
    plants.iloc[::9, 0] = np.nan
    table = tmp_path / "table"
    if kind == "file":
        plants.to_csv(table, index=False)
    else:
        table.mkdir()
        plants[:20].to_parquet(table / "a.parquet")
        plants[:0].to_csv(table / "b.csv", index=False)
        plants.iloc[20:, ::-1].to_csv(table / "c.tsv", sep="\t", index=False)
        (table / "_SUCCESS").touch()
    train = "train", table, "--target", "height", "--set", "max_units=128", "-o"
    succeeds(*train, tmp_path / "alone.hcc")
    result = run_python("-m", "hybridcc", *train, tmp_path / "m.hcc", "--sharded", ranks=3)
    assert result.returncode == 0, result.stderr
    assert f"{len(plants)} rows" in result.stderr
    assert f"{len(plants[::9])} empty cells" in result.stderr
    sharded, alone = load(tmp_path / "m.hcc"), load(tmp_path / "alone.hcc")
    assert sharded.encoder_.schema == alone.encoder_.schema
    assert sharded.history_[-1]["score"] > alone.history_[-1]["score"] - 0.05


def test_the_command_shards_a_table_whose_copies_would_not_fit(tmp_path):
    script = "import os; os.sysconf = lambda name: 64; from hybridcc.__main__ import main; main()"
    train = "train", PLANTS, "--target", "height", "--set", "max_units=16", "-o", tmp_path / "m.hcc"
    assert "so it is sharded" in run_python("-c", script, *train, ranks=2).stderr
    assert load(tmp_path / "m.hcc").data == "sharded"


def test_a_copy_on_another_shard_is_not_validated_on():
    statements = """
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 10)), rng.random(900) < 0.5
    mine = np.arange(1500)[rank::2]
    model.set_params(data="sharded", exchange="step", max_units=256, random_state=0)
    model.fit(X[mine % 900], y[mine % 900], groups=mine)
    result = max(entry["score"] for entry in model.history_)
    """
    assert on_ranks(2, statements)[0] < 0.6
