"""Lets one process at a time read, change and rewrite a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

from hybridcc.io.atomic import check_writable, remove_drafts

# A holder that dies on another host blocks the others for this long. On this host it does not.
LEASE_SECONDS = 60.0


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock, which the same thread may take again, and clear away killed saves.

    The lock is a file beside `path` that is created exclusively, and renewed while it is held.
    That needs no flock, which Cray DVS and some Lustre and NFS mounts lack or keep to one node.
    """
    check_writable(path)
    target = path.resolve()
    marker = target.with_name(f".{target.name}.lock")
    lease = SoftFileLease(marker, lease_duration=LEASE_SECONDS, is_singleton=True)
    try:
        held = lease.acquire(blocking=False)
    except Timeout:
        logging.getLogger(__name__).info("waiting while another job changes %s", path)
        held = lease.acquire()
    with held:
        remove_drafts(path)
        yield
