"""A signal ends the command even if it arrives where Python drops exceptions."""

import signal

import pytest

from support import run_python

SCRIPT = """
import runpy, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
class Swallower:
    def __del__(self):
        signal.raise_signal({number})
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            Swallower()
            time.sleep(20)
            print("ran on")
sys.meta_path.insert(0, Finder())
sys.argv = ["hybridcc", "doctor"]
runpy.run_module("hybridcc", run_name="__main__")
"""


@pytest.mark.parametrize("number", [signal.SIGINT.value, signal.SIGTERM.value])
@pytest.mark.parametrize("module", ["typer", "mpi4py"], ids=["at start-up", "in the job"])
def test_a_signal_in_a_finaliser_is_not_lost(module, number):
    result = run_python("-c", SCRIPT.format(module=module, number=number))
    assert result.returncode in (-number, 128 + number), result.stderr
    assert result.stdout == ""
