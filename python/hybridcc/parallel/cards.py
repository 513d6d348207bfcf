"""Which GPU a rank takes. The CUDA back end is loaded only here, and only when it is asked for."""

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


def visible_cards() -> list[Any]:
    """One or more, or a ValueError that says why there is none."""
    cuda = back_end()
    try:
        return cuda.cards()
    except cuda.CudaError as error:
        raise ValueError(f"no GPU can be used ({error}); check nvidia-smi") from error


def choose_card(device: str, earlier_on_node: Sequence[str]) -> Any:
    """This rank's card or None, given the devices that the lower ranks on its node asked for."""
    if device == "cpu":
        return None
    place = sum(other != "cpu" for other in earlier_on_node)
    if device == "cuda":
        cards = visible_cards()
        return cards[place % len(cards)]
    try:
        cards = visible_cards()
    except ValueError:  # A mixed job may have nodes without a GPU.
        return None
    return cards[place] if place < len(cards) else None
