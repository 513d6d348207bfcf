"""The traps of launching a hybrid job, and jobs that span hosts."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bench.hosts import two_hosts
from hybridcc import _core
from support import (
    OPEN_MPI_LIBRARY,
    PLANTS,
    mpirun,
    need,
    on_ranks,
    open_mpirun,
    python_command,
    refusal,
    results_of,
    run_python,
)

OPEN_MPI = {"MPI4PY_LIBMPI": OPEN_MPI_LIBRARY}


def train(tmp_path):
    return "-m", "hybridcc", "train", PLANTS, "--target", "height", "-o", tmp_path / "m.hcc"


def test_copies_of_rank_zero_stop_before_they_write(tmp_path):
    open_mpirun()
    script = "from mpi4py import MPI; from hybridcc import CascadeRegressor as Model; "
    script += "Model(comm=MPI.COMM_WORLD).fit([[0], [1]], [0, 1])"
    for arguments in train(tmp_path), ("-c", script):
        result = run_python(*arguments, launcher=[*mpirun(), "-n", "2"], env=OPEN_MPI)
        assert result.returncode != 0
        assert "MPI sees each alone; use the mpirun that belongs to Open MPI" in result.stderr
    assert not list(tmp_path.iterdir())


def test_the_mpich_wheel_under_open_mpi_is_explained_before_it_aborts(tmp_path):
    result = run_python(*train(tmp_path), launcher=[*open_mpirun(), "--oversubscribe", "-n", "2"])
    assert result.returncode == 2
    assert result.stderr.startswith("error: Open MPI's mpirun")
    assert "MPI4PY_LIBMPI" in result.stderr


@pytest.mark.parametrize(("flags", "warned"), [((), True), (("--bind-to", "none"), False)])
def test_open_mpi_binding_a_rank_to_one_core_is_reported(tmp_path, flags, warned):
    need(len(os.sched_getaffinity(0)) > 1, "a second core")
    for arguments in train(tmp_path), ("-m", "hybridcc", "doctor"):
        result = run_python(*arguments, launcher=[*open_mpirun(), *flags, "-n", "1"], env=OPEN_MPI)
        assert result.returncode == 0, result.stderr
        assert ("--bind-to none" in result.stderr + result.stdout) == warned


def test_the_default_does_not_oversubscribe(each_mpi, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    statements = """
    import threadpoolctl
    from scipy import linalg
    from hybridcc.parallel import Workers
    pools, qr = [], linalg.qr
    linalg.qr = lambda *a, **k: pools.extend(threadpoolctl.threadpool_info()) or qr(*a, **k)
    X = np.random.default_rng(0).normal(size=(9000, 64))
    model.fit(X, X[:, 0] > 0)
    blas = {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}
    result = [Workers(comm).threads, list(blas), Workers(comm, 64 * os.cpu_count()).complaint]
    """
    threads, blas, complaints = zip(*on_ranks(2, statements), strict=True)
    assert sum(threads) <= max(2, len(os.sched_getaffinity(0)))
    assert blas == ([1], [1])
    assert "lower the number of threads" in complaints[0]


def test_ranks_agree_on_a_common_simd_level(each_mpi):
    fit = "result = model.set_params(random_state=0).fit(X, y).network_.output.weights.tolist()"
    lowest = {"HYBRIDCC_SIMD": _core.simd_levels()[0]}
    mixed = on_ranks(2, f"os.environ.update({lowest} if rank else ()); {fit}")
    assert mixed == on_ranks(2, fit, env=lowest)


def need_hosts():
    can = shutil.which("ip") and subprocess.run(["unshare", "--net", "true"]).returncode == 0
    need(can, "iproute2, with the right to make network namespaces")


def test_jobs_across_two_hosts_equal_those_on_one():
    need_hosts()
    scripts = [Path(__file__).with_name(name) for name in ("fit_all.py", "fit_shards.py")]
    with two_hosts() as hosts:
        assert "hosts     2" in run_python("-m", "hybridcc", "doctor", launcher=hosts.mpirun).stdout
        replicated, sharded = (results_of(s, 1, launcher=hosts.mpirun) for s in scripts)
        assert hosts.bytes_sent() > 10e6
    assert replicated == results_of(scripts[0], 1, ranks=2)
    for name, fit in results_of(scripts[1], ranks=2).items():
        assert fit["digests"] == sharded[name]["digests"]


def test_scaling_measures_a_grid_and_draws_it(each_mpi, tmp_path, monkeypatch):
    for name in "OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM":
        monkeypatch.setenv(name, "1")
    many = 1 + os.cpu_count()
    grid = "--ranks", 2, "--threads", f"1,{many}", "--repeats", 1, "--set", "max_units=32"
    options = *grid, "--json", "--plot", tmp_path / "s.svg"
    serial, *others = results_of(
        "-m", "hybridcc", "scaling", PLANTS, "--target", "height", *options
    )
    assert [(run["ranks"], run["threads"]) for run in others] == [(2, 1), (2, many)]
    assert (serial["speedup"], serial["communication_seconds"]) == (1, 0)
    assert (serial["oversubscribed"], others[-1]["oversubscribed"]) == (False, True)
    for run in others:
        workers, part = 2 * run["threads"], run["serial_fraction"]
        assert run["seconds"] == pytest.approx(serial["seconds"] * (part + (1 - part) / workers))
        assert run["seconds"] * workers == pytest.approx(
            serial["seconds"] + run["overhead_seconds"]
        )
        assert 0 < run["communication_seconds"] < run["seconds"]
        assert run["r2"] == serial["r2"]
    assert "more workers than cores" in (tmp_path / "s.svg").read_text()


def test_ranks_that_see_different_part_files_are_refused(tmp_path):
    command = []
    for node in "ab":
        (tmp_path / node / "parts").mkdir(parents=True)
        shutil.copy(PLANTS, tmp_path / node / f"parts/{node}.csv")
        job = "-m", "hybridcc", "train", "parts", "--target", "height", "-o", "m.hcc", "--sharded"
        command += [":", "-n", "1", "-wdir", tmp_path / node, *python_command(*job)]
    result = subprocess.run([*mpirun(), *command[1:]], capture_output=True, text=True, timeout=60)
    assert (result.returncode, "the ranks see different files" in result.stderr) == (2, True)


def test_scaling_passes_on_a_mistake():
    assert "no column 'nope'" in refusal("scaling", PLANTS, "--target", "nope", "--ranks", 1)
    assert "expected counts" in refusal("scaling", PLANTS, "--target", "height", "--ranks", "0")


def test_two_hosts_average_the_weights_of_a_large_table():
    need_hosts()
    statements = """
    X = np.random.default_rng(rank).standard_normal((900_000, 3), np.float32)
    y = X[:, 0] * X[:, 1] > X[:, 2]
    model.set_params(data="sharded", candidates="neurons", steps=320, random_state=0).fit(X, y)
    weights = model.network_.output.weights.tolist()
    result = model.score(X, y), model.traffic_["collectives"], weights
    """
    with two_hosts() as hosts:
        first, second = on_ranks(None, statements, launcher=hosts.mpirun)
    assert first[0] > 0.97 and first[1] < 250 and first[2] == second[2]
