"""Growing cascades on a GPU, alone and beside CPU ranks."""

import shutil
import sys

import numpy as np
import pytest
from sklearn.datasets import load_iris

from hybridcc import CascadeClassifier, CascadeRegressor, load
from hybridcc.cascade.config import Machine, Parameters, Sizes
from hybridcc.cascade.defaults import resolve
from hybridcc.cascade.trainers.cuda import CudaCache
from hybridcc.cascade.trainers.mixed import shares
from hybridcc.parallel.gpus import choose_gpus
from hybridcc.parallel.workers import single_engine
from support import PLANTS, ROOT, emulated_back_end, on_ranks, refusal, run_python

X = np.random.default_rng(0).normal(size=(400, 2))
QUICK = dict(
    max_units=32,
    block_size=16,
    steps=60,
    learning_rate_scale=3,
    early_stopping=False,
    random_state=0,
)


@pytest.mark.parametrize(
    ("kind", "y"),
    [(CascadeClassifier, X[:, 0] * X[:, 1] > 0), (CascadeRegressor, X[:, 0] * X[:, 1])],
)
def test_a_model_from_a_gpu_predicts_on_a_cpu(cuda, kind, y, tmp_path):
    model = kind(device="cuda", **QUICK).fit(X, y)
    model.save(tmp_path / "m.hcc")
    opened, kept = load(tmp_path / "m.hcc"), [entry for entry in model.history_ if entry["kept"]]
    assert (opened.device, model.history_[-1]["units"]) == ("cpu", 32)
    assert opened.score(X, y) == pytest.approx(kept[-1]["score"], abs=0.005)
    assert opened.score(X, y) > 0.93


def test_a_resumed_fit_has_the_same_bits(cuda, tmp_path, monkeypatch):
    y = X[:, 0] * X[:, 1] > 0
    model = CascadeClassifier(device="cuda", **QUICK)
    whole = model.fit(X, y).predict_proba(X)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(CascadeClassifier, "_report", lambda _, entry: 1 / (entry["round"] - 1))
        model.set_params(checkpoint=tmp_path / "c.hcc").fit(X, y)
    assert (model.fit(X, y).predict_proba(X) == whole).all()


def test_the_clock_cuts_a_round_short(cuda):
    CascadeRegressor(device="cuda", max_units=0).fit(X, X[:, 0])  # Starts CUDA.
    model = CascadeRegressor(device="cuda", max_time=0.5, **QUICK | {"steps": 200_000})
    assert model.fit(X, X[:, 0] ** 2).stop_reason_ == "max_time"
    assert model.history_[-1]["units"] > 0
    assert model.history_[-1]["steps"] < 200_000


def test_a_gpu_that_miscalculates_is_refused(emulated, monkeypatch):
    train = CudaCache.train_block
    monkeypatch.setattr(
        CudaCache, "train_block", lambda *args, **named: train(*args, **named | {"shrinkage": 0.6})
    )
    with pytest.raises(ValueError, match="disagrees with the CPU"):
        CascadeClassifier(device="cuda").fit(*load_iris(return_X_y=True))


def test_too_little_memory_is_named(emulated):
    table = np.zeros((40_000, 1000), "f4"), np.zeros(40_000, "i4")
    with pytest.raises(OSError, match=r"MiB more of the GPU's memory .*: out of memory"):
        emulated.Store(single_engine(), emulated.gpus()[0], *table, 2)


@pytest.mark.parametrize("device", ["cuda", "mixed"])
def test_without_a_gpu_nothing_falls_back(device, tmp_path, monkeypatch):
    train = "train", PLANTS, "--target", "height", "-o", tmp_path / "m.hcc", "--device", device
    hidden = run_python("-m", "hybridcc", *train, env={"CUDA_VISIBLE_DEVICES": ""})
    assert hidden.returncode == 2
    assert ("no GPU can be used" if shutil.which("nvcc") else "no CUDA back end") in hidden.stderr
    monkeypatch.setitem(sys.modules, "hybridcc._cuda", None)
    assert "no CUDA back end" in refusal(*train)
    assert not (tmp_path / "m.hcc").exists()


def test_ranks_take_gpus_by_their_place_on_the_node():
    assert choose_gpus([("cuda", "ab")] * 3 + [("cuda", "cd")]) == [0, 1, 0, 0]
    assert choose_gpus([("cpu", ""), *[("mixed", "ab")] * 3, ("mixed", "")]) == [
        None,
        0,
        1,
        None,
        None,
    ]
    assert choose_gpus([("mixed", "a"), ("mixed", "b")]) == [0, 0]


@pytest.mark.parametrize(("rows", "scale"), [(60_000, 1), (400_000, 2**0.5), (2_000_000, 1.5)])
def test_rates_follow_a_large_batch(rows, scale):
    config = resolve(Parameters(), Sizes(rows, 50, 50, 5, 0.2), Machine(gpus=True))
    assert config.rate_scale == pytest.approx(scale)


def test_shares_follow_speed():
    assert shares(np.array([1, 50, 1.0]), 256) == [0, 256, 0]
    assert shares(np.array([1, 0, 1.0]), 256) == [128, 0, 128]
    assert shares(np.array([1, 2.0]), 250) == [66, 184]
    assert set(shares(np.ones(14), 512)) == {32, 40}
    assert shares(np.array([1, 1.0]), 20) == [20, 0]


def test_gpu_and_cpu_ranks_train_together():
    emulated_back_end()
    first, second = on_ranks(
        2,
        f"""
    import sys
    sys.path.append({str(ROOT / "tests")!r})
    from support import emulated_back_end
    from hybridcc.cascade.trainers import mixed
    sys.modules["hybridcc._cuda"] = emulated_back_end()
    train, sizes, result = mixed._timed, [], []
    def timed(cache, engine, **block):
        sizes.append(block["units"].shape[1])
        return train(cache, engine, **block)
    mixed._timed = timed
    model.set_params(max_units=128, block_size=64, steps=20, early_stopping=False, patience=3)
    for device, data in ("mixed", "replicated"), ("cuda", "replicated"), ("cuda", "sharded"):
        rows = slice(rank, None, 2) if data == "sharded" else slice(None)
        model.set_params(device=device, data=data).fit(X[rows], y[rows])
        assert model.score(X, y) > 0.9
        result.append([sizes[:], model.predict_proba(X).tolist()])
        sizes.clear()
    """,
    )
    assert [shares for _, shares in first] == [shares for _, shares in second]
    # The emulated GPU is far slower than a core, which takes over once both have been timed.
    assert [first[0][0], second[0][0]] == [[64], [64, 64]]
    assert first[1][0] == second[1][0] == [32, 32]
