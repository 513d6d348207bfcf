"""Cascade-correlation neural networks on SIMD, OpenMP and MPI."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hybridcc.estimators import (
        CascadeClassifier,
        CascadeRegressor,
        CNNClassifier,
        HopfieldClassifier,
        MLPClassifier,
        OCONClassifier,
        RBFClassifier,
    )
    from hybridcc.loading import load
    from hybridcc.parallel import world

__all__ = [
    "CNNClassifier",
    "CascadeClassifier",
    "CascadeRegressor",
    "HopfieldClassifier",
    "MLPClassifier",
    "OCONClassifier",
    "RBFClassifier",
    "load",
    "world",
]
_HOMES = {"load": "loading", "world": "parallel"}

# Under a launcher, this makes an uncaught exception end all ranks.
_LAUNCHERS = ("PMI_", "PMIX_", "OMPI_", "MV2_", "PALS_", "ALPS_", "SLURM_STEP_")
if any(name.startswith(_LAUNCHERS) for name in os.environ):
    import_module("hybridcc.parallel")


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, which `hybridcc --help` should not wait for.
    if name in __all__:
        return getattr(import_module(f"hybridcc.{_HOMES.get(name, 'estimators')}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("hybridcc")
    raise AttributeError(f"module 'hybridcc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
