"""How a fit behaves towards its process: signals, the GIL, forks, cores and MPI."""

import math
import re
import signal
import subprocess
import time

import pytest

from hybridcc.parallel import Workers
from hybridcc.parallel.cores import Placement, cgroup_quota, thread_count
from support import PLANTS, python_command, run_python

SETUP = """
import numpy as np
from hybridcc import CascadeClassifier
X = np.random.default_rng(0).normal(size=(9000, 400))
y = X[:, 0] * X[:, 1] > 0
"""


@pytest.mark.parametrize("job", ["steps=100_000, block_size=1024", "'classic', pool_size=20_000"])
def test_ctrl_c_stops_a_native_phase_while_other_threads_run(job):
    # The phase would take minutes. A second thread can only report it if the GIL is free.
    script = SETUP + f"""
import signal, threading
from hybridcc import _core
signal.signal(signal.SIGINT, signal.default_int_handler)
def announced(phase):
    def run(*args, **named):
        if named.get("pool", named.get("units")).size:
            threading.Timer(0.3, print, ["training"], dict(flush=True)).start()
        return phase(*args, **named)
    return run
_core.train_block, _core.train_pool = announced(_core.train_block), announced(_core.train_pool)
try:
    CascadeClassifier({job}).fit(X, y)
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""  # fmt: skip
    with subprocess.Popen(python_command("-c", script), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "training\n"
            child.send_signal(signal.SIGINT)
            sent = time.monotonic()
            assert child.stdout.readline() == "interrupted\n"
            assert time.monotonic() - sent < 1
        finally:
            child.kill()


def test_a_forked_child_can_use_threads():
    script = SETUP + """
import os
model = CascadeClassifier(max_units=32, n_threads=2, random_state=0).fit(X, y)
expected = model.predict(X)
if os.fork() == 0:
    os._exit(int(([model.predict(X), model.fit(X, y).predict(X)] != expected).any()))
raise SystemExit(os.wait()[1] or int((model.predict(X) != expected).any()))
"""  # fmt: skip
    assert run_python("-c", script, timeout=60).returncode == 0


def test_serial_work_needs_no_mpi():
    no_mpi = {"MPI4PY_LIBMPI": "/nonexistent/libmpi.so"}
    script = SETUP + "CascadeClassifier(max_units=0).fit(X, y); import sys; print(*sys.modules)"
    modules = run_python("-c", script, env=no_mpi).stdout.split()
    assert "hybridcc._core" in modules
    assert "mpi4py" not in modules
    assert "none found" in run_python("-m", "hybridcc", "doctor", env=no_mpi).stdout


def test_ranks_share_the_cores_and_quota_of_their_node():
    def share(*ranks):
        everyone = [Placement(host, frozenset(cores), quota) for host, cores, quota in ranks]
        return everyone[0].fair_share(everyone)

    free = ("a", range(8), math.inf)
    assert share(free, free, ("b", range(8), math.inf)) == 4
    assert share(("a", range(4), math.inf), ("a", range(4, 8), math.inf)) == 4
    assert share(("a", range(64), 6), ("a", range(64), 6)) == 3


def test_threads_come_from_the_parameter_then_the_environment_then_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
    assert (thread_count(5, 8), thread_count(None, 8)) == (5, 3)
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert (thread_count(None, 2.9), thread_count(None, 0.5)) == (2, 1)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/job/step", {"job/cpu.max": "250 100", "job/step/cpu.max": "max 100"}, 2.5),
        ("0::/seen/from/the/host", {"cpu.max": "400 100"}, 4),
        (
            "5:memory:/\n2:cpu,cpuacct:/a",
            {"cpu/a/cpu.cfs_quota_us": "300", "cpu/a/cpu.cfs_period_us": "200"},
            1.5,
        ),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cgroup_quota(tmp_path) == cores


def test_simd_level_can_be_forced(monkeypatch):
    from hybridcc import _core

    monkeypatch.setenv("HYBRIDCC_SIMD", _core.simd_levels()[0])
    assert Workers().simd == _core.simd_levels()[0]
    monkeypatch.setenv("HYBRIDCC_SIMD", "mmx")
    with pytest.raises(ValueError, match="HYBRIDCC_SIMD is 'mmx'"):
        Workers()


def test_a_cascade_predicts_without_the_slow_imports():
    model = PLANTS.with_name("v2_classifier.hcc")
    done = run_python("-X", "importtime", "-m", "hybridcc", "predict", model, PLANTS, "--explain")
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 81
    loaded = set(re.findall(r"\| +(\w+)\.", done.stderr))
    assert "pyarrow" in loaded and not loaded & {"sklearn", "scipy", "pandas", "matplotlib", "onnx"}
