"""What mpirun or srun has told this process, and starting MPI when it has."""

import os
from typing import Any

# Set by MPICH's Hydra, Intel MPI and srun --mpi=pmi2, and by MVAPICH.
_WORLD_SIZE = ("PMI_SIZE", "MV2_COMM_WORLD_SIZE")
_LOCAL_SIZE = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE")
# These may come without any size: from Hydra's -pmi-port, PMIx, and Cray's PALS and aprun.
_RANK = ("PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE")


class LaunchError(RuntimeError):
    """MPI is missing, or does not match the launcher."""


def _numbers(*names: str) -> list[int]:
    return [int(text) for name in names if (text := os.environ.get(name, "")).isdecimal()]


def launched_ranks() -> int:
    """The fewest processes that the launcher can have started; 1 with HYBRIDCC_MPI=0."""
    if os.environ.get("HYBRIDCC_MPI") == "0":
        return 1
    # An mpirun starts its daemons with srun, so its ranks inherit variables that count those.
    if exact := _numbers("OMPI_COMM_WORLD_SIZE"):
        return exact[0]
    sizes = _numbers(*_WORLD_SIZE) or _numbers("SLURM_STEP_NUM_TASKS")
    return max([1, *sizes, *_numbers(*_LOCAL_SIZE), *(rank + 1 for rank in _numbers(*_RANK))])


def may_have_peers() -> bool:
    """Whether a launcher has started other ranks, or has given a rank without their number."""
    if launched_ranks() > 1:
        return True
    if os.environ.get("HYBRIDCC_MPI") == "0" or launched_by_open_mpi():
        return False
    return any(_numbers(name) for name in _RANK if name != "PMI_RANK" or not _numbers("PMI_SIZE"))


def launched_ranks_on_node() -> int:
    """How many of them share this node, as far as the launcher says."""
    return next(iter(_numbers(*_LOCAL_SIZE)), 1)


def launched_by_open_mpi() -> bool:
    return "OMPI_COMM_WORLD_SIZE" in os.environ


def _load() -> Any:
    """The module mpi4py.MPI, with MPI not yet started; None if there is no library."""
    import mpi4py

    mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        return None
    return MPI


def mpi_library() -> str | None:
    """The name and version of the MPI library; None if there is none."""
    if (mpi := _load()) is None:
        return None
    return " ".join(mpi.Get_library_version().splitlines()[0].split(",")[0].strip("\0").split())


def world() -> Any:
    """mpi4py's COMM_WORLD among several ranks, else None. Without a launcher MPI is left alone."""
    if not may_have_peers():
        return None
    if (mpi := _load()) is None:
        if (expected := launched_ranks()) == 1:
            return None  # This is rank 0, and any others refuse to go on.
        raise LaunchError(
            f"started as one of {expected} ranks, but no MPI library was found; "
            "load your cluster's MPI module, or install hybridcc's [mpich] extra"
        )
    if not mpi.Is_initialized():
        if launched_by_open_mpi() and mpi.get_vendor()[0] != "Open MPI":  # MPI_Init would abort.
            raise LaunchError(
                f"Open MPI's mpirun started this job, but the library is {mpi.get_vendor()[0]}; "
                "set MPI4PY_LIBMPI to Open MPI's (MPI4PY_LIBMPI=libmpi.so.40), "
                "or use the mpirun that came with the library"
            )
        mpi.Init_thread(mpi.THREAD_SERIALIZED)
    check_world(mpi)
    return mpi.COMM_WORLD if mpi.COMM_WORLD.Get_size() > 1 else None


def check_world(mpi: Any) -> None:
    """Refuse to be one of several copies of rank 0, which would all write the same output."""
    if mpi.COMM_WORLD.Get_size() == 1 and (expected := launched_ranks()) > 1:
        raise LaunchError(
            f"the launcher started {expected} processes, but MPI sees each alone; use the mpirun "
            f"that belongs to {mpi.get_vendor()[0]}, point MPI4PY_LIBMPI at the launcher's MPI, "
            "or give srun the right --mpi= (pmi2 for MPICH, pmix for Open MPI); "
            "if they are meant to work alone, set HYBRIDCC_MPI=0"
        )
