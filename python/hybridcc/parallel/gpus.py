"""Which GPU a rank takes. The CUDA back end is loaded only here, and only when it is asked for."""

from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Any


def back_end() -> Any:
    try:
        return import_module("hybridcc._cuda")
    except ModuleNotFoundError as error:
        raise ValueError(
            "this build has no CUDA back end; install hybridcc again with nvcc on the PATH"
        ) from error


NO_GPU = "no GPU can be used: CUDA finds no driver, or no GPU; check nvidia-smi"


def visible_gpus() -> list[Any]:
    """Empty without a driver or a GPU. Any other trouble with CUDA is an error."""
    return back_end().gpus()


def choose_gpus(requests: Sequence[tuple[str, Sequence[str]]]) -> list[int | None]:
    """From each rank's device and the names of the GPUs that it sees, the one that it takes."""
    users = Counter[str]()
    choices: list[int | None] = []
    for device, seen in requests:
        freest = min(range(len(seen)), key=lambda index: users[seen[index]], default=None)
        if freest is None or (device == "mixed" and users[seen[freest]]):
            choices.append(None)
        else:
            users[seen[freest]] += 1
            choices.append(freest)
    return choices
