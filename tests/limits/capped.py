"""Helpers for scripts that must get by on little memory and time."""

import re
import resource
import signal
from contextlib import contextmanager
from pathlib import Path


def cap_memory(spare_bytes):
    """Call it after the imports."""
    used = 1024 * int(re.findall(r"VmSize:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes,) * 2)


@contextmanager
def watchdog(seconds=20):
    """The signal ends the process, even from native code. It counts processor time."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
