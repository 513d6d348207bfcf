"""Helpers for all Python tests."""

import functools
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
OPEN_MPI_LIBRARY = "libmpi.so.40"
PLANTS = ROOT / "tests/python/fixtures/plants.csv"


def need(present, what):
    """Skip without something that only a full set-up has. CI must have it."""
    if present:
        return
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{what} is missing, and CI must have it")
    pytest.skip(f"{what} is missing")


@functools.cache
def emulated_back_end():
    """hybridcc._cuda as `make test` builds it against tests/cuda/emulator."""
    found = list(ROOT.glob("build/python/tests/cuda/_cuda.*.so"))
    need(found, "the emulated CUDA module")
    spec = importlib.util.spec_from_file_location("emulated._cuda", found[0])
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def python_command(*arguments, ranks=None):
    command = [sys.executable, *map(str, arguments)]
    if ranks is None:
        return command
    return [*mpirun(), "-n", str(ranks), *command]


def mpirun():
    """MPICH's launcher, unless MPI4PY_LIBMPI has chosen Open MPI's library."""
    if os.environ.get("MPI4PY_LIBMPI") == OPEN_MPI_LIBRARY:
        return [*open_mpirun(), "--oversubscribe", "--bind-to", "none"]
    found = shutil.which("mpirun", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    need(found, "mpirun")
    return [found]


def open_mpirun():
    need(shutil.which("mpirun.openmpi"), "Debian's openmpi-bin")
    return ["mpirun.openmpi", "--allow-run-as-root"]


def run_python(*arguments, ranks=None, launcher=(), env=None, timeout=120):
    return subprocess.run(
        [*launcher, *python_command(*arguments, ranks=ranks)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | (env or {}),
    )


def results_of(script, *arguments, **options):
    """Run a script that prints JSON."""
    done = run_python(script, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def on_ranks(ranks, statements, **options):
    """What each rank's `result` is. The statements find X, y, rank and model."""
    script = f"""
import json, os, numpy as np
from sklearn.datasets import load_iris
from hybridcc import CascadeClassifier, world
comm = world()
X, y = load_iris(return_X_y=True)
rank = comm.rank
model = CascadeClassifier(comm=comm, max_units=32)
{textwrap.dedent(statements)}
results = comm.gather(result)
if rank == 0:
    print(json.dumps(results))
"""
    return results_of("-c", script, ranks=ranks, **options)


def errors_on_two_ranks(cases):
    """For each rank, the message of the ValueError that each case raises."""
    statements = f"""
    result = []
    for case in {list(cases)}:
        try:
            exec(case)
        except ValueError as error:
            result.append(str(error))
    """
    return on_ranks(2, statements)


def photo(person, take, side_deg=None, view=None):
    """A synthetic person's photo. By default, the light differs from take to take."""
    import numpy as np
    from PIL import Image

    from hybridcc.faces.photos.synthetic import View, synthetic_photo
    from hybridcc.faces.scans.synthetic import synthetic_face

    rng = np.random.default_rng([person, take])
    side_deg = rng.uniform(-30, 30) * bool(take) if side_deg is None else side_deg
    view = view or View(*rng.normal([160, 0, 28], 1.5), (120, 96))
    pixels = synthetic_photo(synthetic_face(person), person, view, side_deg)
    return Image.fromarray((pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype("u1"))


def hybridcc(*arguments):
    """Run the command in this process."""
    from typer.testing import CliRunner

    from hybridcc.cli.main import app

    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def succeeds(*arguments):
    result = hybridcc(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def refusal(*arguments):
    """The one message of a command that must fail as a user's mistake."""
    result = hybridcc(*arguments)
    assert (result.exit_code, result.stdout) == (2, ""), result.stderr
    assert result.stderr.count("error: ") == 1
    return result.stderr.partition("error: ")[2]
