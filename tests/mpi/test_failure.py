"""One rank's trouble ends the job, and a killed job resumes."""

import os
import re
import signal
import subprocess

import numpy as np
import pytest

from bench.kills import fingerprint, kill_a_rank, ranks_of
from hybridcc import load
from support import python_command, run_python

SCRIPT = """
import time, numpy as np
from hybridcc import CascadeClassifier, _core, world
comm = world()
X = np.random.default_rng(0).normal(size=(300, 4))
def fit(X=X):
    CascadeClassifier(comm=comm).fit(X, np.arange(300) % 2)
def broken(*arguments, **named):
    raise RuntimeError("a cosmic ray")
class Slow:
    def __array__(self, *arguments, **named):
        time.sleep(600)
"""


@pytest.mark.parametrize(
    ("second_rank", "first_rank", "message"),
    [
        ("broken()", "fit()", "a cosmic ray"),
        ("_core.train_block = broken\ntry: fit()\nexcept Exception: pass", "fit()", "a cosmic ray"),
        ("fit(X[1:])", "fit(Slow())", "rank 1: Found input variables with inconsistent"),
    ],
)
@pytest.mark.usefixtures("each_mpi")
def test_a_failure_on_one_rank_ends_all(second_rank, first_rank, message):
    script = SCRIPT + f"exec([{first_rank!r}, {second_rank!r}][comm.rank])"
    result = run_python("-c", script, ranks=2, timeout=60)
    assert result.returncode != 0
    assert message in result.stderr


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    X = np.random.default_rng(0).normal(size=(9000, 6))
    rows = np.column_stack([X, np.sin(3 * X[:, 0]) * X[:, 1] > np.sin(3 * X[:, 2])])
    path = tmp_path_factory.mktemp("table") / "t.csv"
    np.savetxt(path, rows, "%.5g", ",", header="a,b,c,d,e,f,y", comments="")
    return path


def train(table, folder, *more):
    settings = "--set", "max_units=256", "--set", "block_size=32", "--set", "patience=9"
    outputs = "-o", folder / "m.hcc", "--checkpoint", folder / "c.hcc"
    return "-m", "hybridcc", "train", table, "--target", "y", *settings, *outputs, *more


def test_a_bad_cell_in_the_last_shard_is_named(table, tmp_path):
    (tmp_path / "t.csv").write_text(table.read_text() + "1,2,three,4,5,6,0\n")
    result = run_python(*train(tmp_path / "t.csv", tmp_path, "--sharded"), ranks=2)
    assert (result.returncode, result.stderr.count("error:")) == (2, 1)
    assert "t.csv: row 9002, column 'c': 'three'" in result.stderr


def after_a_block_of_neurons(command):
    job = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert any(re.match(r"round \d+: [1-9]\d* units", line) for line in job.stderr)
    return job


@pytest.mark.parametrize(("options", "resuming_ranks"), [((), 3), (("--sharded",), 2)])
def test_a_killed_job_resumes_to_the_same_bits(table, tmp_path, options, resuming_ranks):
    (unbroken := tmp_path / "unbroken").mkdir()
    options = "--set", "steps=4000", *options
    assert run_python(*train(table, unbroken, *options), ranks=2).returncode == 0
    with after_a_block_of_neurons(
        python_command(*train(table, tmp_path, *options), ranks=2)
    ) as job:
        assert kill_a_rank(job, np.random.default_rng(0))
        assert job.wait(60) != 0
    assert load(tmp_path / "c.hcc").stop_reason_ == "unfinished"
    resumed = run_python(*train(table, tmp_path, *options), ranks=resuming_ranks)
    assert "resuming from" in resumed.stderr
    assert "round 2:" not in resumed.stderr
    assert fingerprint(tmp_path / "m.hcc") == fingerprint(unbroken / "m.hcc")
    if "--sharded" in options:
        assert "different numbers of shards" in run_python(*train(table, tmp_path, *options)).stderr


@pytest.mark.usefixtures("each_mpi")
def test_sigterm_leaves_a_good_checkpoint(table, tmp_path):
    command = python_command(*train(table, tmp_path, "--set", "steps=20000"), ranks=2)
    with after_a_block_of_neurons(command) as job:
        for rank in ranks_of(job):
            os.kill(rank, signal.SIGTERM)
        assert job.wait(60) != 0
        assert "Traceback" not in job.stderr.read()
    assert [file.name for file in tmp_path.iterdir()] == ["c.hcc"]
    assert load(tmp_path / "c.hcc").n_units_ >= 64
