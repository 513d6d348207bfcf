"""Two hosts on one machine, for tests and benchmarks. It needs root, and Debian's iproute2.

Each has its own network namespace, host name, shared memory and core, and MPICH's launcher starts
a rank on each. Run as a script, this file is the cable between them that adds delay.
"""

import fcntl
import json
import os
import select
import struct
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ADDRESSES = ("10.77.0.1", "10.77.0.2")
# It stands in for ssh, and gets the host and then a command line.
_SHELL = """#!/bin/sh
case $1 in {0[0]}) space={1[0]} core={2[0]} ;; *) space={1[1]} core={2[1]} ;; esac
shift
exec ip netns exec $space taskset -c $core unshare --uts --ipc --mount \\
    sh -c "hostname $space && mount -t tmpfs none /dev/shm && exec $*"
"""


def _cores() -> tuple[int, int]:
    return min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def _ip(line: str) -> str:
    return subprocess.check_output(["ip", *line.split()], text=True)


@dataclass(frozen=True)
class Hosts:
    spaces: list[str]
    shell: Path

    @property
    def mpirun(self) -> list[str]:
        """The start of a command that runs one rank on each host."""
        launcher = Path(sys.executable).with_name("mpirun")
        return [
            *("ip", "netns", "exec", self.spaces[0], "taskset", "-c", str(_cores()[0])),
            str(launcher),
            *("-launcher", "rsh", "-launcher-exec", str(self.shell), "-iface", "link0"),
            *("-genv", "UCX_TLS", "tcp,self", "-genv", "UCX_NET_DEVICES", "link0"),
            *("-genv", "UCX_RNDV_THRESH", "inf"),  # Large messages wait for no handshake.
            *("-hosts", ",".join(ADDRESSES), "-n", "2"),
        ]

    def bytes_sent(self) -> int:
        """By the second host, so far."""
        (link,) = json.loads(_ip(f"-n {self.spaces[1]} -json -stats link show link0"))
        return int(link["stats64"]["tx"]["bytes"])


@contextmanager
def two_hosts(round_trip_ms: float = 0) -> Iterator[Hosts]:
    spaces = [f"hcc{os.getpid()}{letter}" for letter in "ab"]
    with ExitStack() as stack:
        for space in spaces:
            _ip(f"netns add {space}")
            stack.callback(_ip, f"netns delete {space}")
        if round_trip_ms:
            command = [sys.executable, __file__, str(round_trip_ms / 2000), *spaces]
            cable = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(cable.kill)
            assert cable.stdout and cable.stdout.readline()
        else:
            _ip(f"-n {spaces[0]} link add link0 type veth peer name link0 netns {spaces[1]}")
        for space, address in zip(spaces, ADDRESSES, strict=True):
            _ip(f"-n {space} address add {address}/24 dev link0")
            _ip(f"-n {space} link set link0 mtu 65000 up")
            _ip(f"-n {space} link set lo up")
        while any("state DOWN" in _ip(f"-n {space} link show link0") for space in spaces):
            time.sleep(0.05)
        shell = Path(stack.enter_context(tempfile.TemporaryDirectory()), "shell")
        shell.write_text(_SHELL.format(ADDRESSES, spaces, _cores()))
        shell.chmod(0o700)
        yield Hosts(spaces, shell)


def _tap(space: str) -> int:
    """The far end of a new network card in that namespace."""
    set_interface, tap_without_header = 0x400454CA, 0x1002  # From linux/if_tun.h.
    end = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(end, set_interface, struct.pack("16sH22x", space.encode(), tap_without_header))
    _ip(f"link set {space} netns {space} name link0")
    return end


def _relay(delay_seconds: float, spaces: list[str]) -> None:
    """What the netem queue would do, on kernels that lack it."""
    ends = [_tap(space) for space in spaces]
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))  # The ranks keep every core busy.
    print("ready", flush=True)
    frames = deque[tuple[float, int, bytes]]()
    while True:
        wait = max(0, frames[0][0] - time.monotonic()) if frames else None
        for end in select.select(ends, [], [], wait)[0]:
            other = ends[end == ends[0]]
            frames.append((time.monotonic() + delay_seconds, other, os.read(end, 1 << 16)))
        while frames and frames[0][0] <= time.monotonic():
            with suppress(OSError):  # The other card is not up yet.
                os.write(*frames.popleft()[1:])


if __name__ == "__main__":
    _relay(float(sys.argv[1]), sys.argv[2:])
