"""Helpers for all Python tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def need(present, what):
    """Skip without something that only a full set-up has. CI must have it."""
    if present:
        return
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{what} is missing, and CI must have it")
    pytest.skip(f"{what} is missing")


def python_command(*arguments, ranks=None):
    command = [sys.executable, *map(str, arguments)]
    if ranks is None:
        return command
    mpirun = shutil.which("mpirun", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    need(mpirun, "mpirun")
    return [mpirun, "-n", str(ranks), *command]


def run_python(*arguments, ranks=None, env=None, timeout=240):
    return subprocess.run(
        python_command(*arguments, ranks=ranks),
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | (env or {}),
    )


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
