"""Keeps learned results independent of the number of cores."""

from collections.abc import Callable
from typing import TypeVar

from threadpoolctl import threadpool_limits

Function = TypeVar("Function", bound=Callable[..., object])


def on_one_blas_thread(function: Function) -> Function:
    """Unlike `one_blas_thread`, it also covers SciPy's BLAS if that was imported late."""
    return threadpool_limits.wrap(limits=1, user_api="blas")(function)
