"""Makes sure that Ctrl-C and SIGTERM end a command."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hybridcc.parallel.failure import Terminated

_REPEAT_SECONDS = 0.05


def _is_unwinding() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt | Terminated):
        error = error.__context__
    return error is not None


@contextmanager
def insisting() -> Iterator[None]:
    """Raise a signal's exception again and again, until it leaves the block.

    Python drops an exception that is raised in a finaliser or in one of the import system's
    callbacks, and libraries turn one that is raised during an import into another.
    """
    received: list[type[BaseException]] = []
    previous: dict[int, Any] = {}

    def repeat(*_: object) -> None:
        if not _is_unwinding():  # Code that is cleaning up must be left to finish.
            raise received[0]

    def interrupt(number: int, _: object) -> None:
        received.append(KeyboardInterrupt if number == signal.SIGINT else Terminated)
        previous.setdefault(signal.SIGALRM, signal.signal(signal.SIGALRM, repeat))
        signal.setitimer(signal.ITIMER_REAL, _REPEAT_SECONDS, _REPEAT_SECONDS)
        raise received[0]

    for number in signal.SIGINT, signal.SIGTERM:
        # A shell starts background jobs with SIGINT ignored, and they must stay so.
        if signal.getsignal(number) != signal.SIG_IGN:
            previous[number] = signal.signal(number, interrupt)
    try:
        yield
    finally:
        if received:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for replaced, handler in previous.items():
            signal.signal(replaced, handler)
        if received:
            raise received[0]
