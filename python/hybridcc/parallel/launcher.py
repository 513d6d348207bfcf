"""What mpirun or srun has told this process, and starting MPI when it has."""

import os
from typing import Any

# Set by MPICH's Hydra and Intel MPI, by Open MPI, and by srun (but not by sbatch alone).
_WORLD_SIZE = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_LOCAL_SIZE = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")


class LaunchError(RuntimeError):
    """MPI is missing, or does not match the launcher."""


def _count(names: tuple[str, ...]) -> int:
    return next((int(os.environ[name]) for name in names if name in os.environ), 1)


def launched_ranks() -> int:
    """How many processes the launcher started; 1 without a launcher, or with HYBRIDCC_MPI=0."""
    return 1 if os.environ.get("HYBRIDCC_MPI") == "0" else _count(_WORLD_SIZE)


def launched_ranks_on_node() -> int:
    """How many of them share this node, as far as the launcher says."""
    return _count(_LOCAL_SIZE)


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
    """mpi4py's COMM_WORLD under a launcher. None otherwise, and MPI is then left alone."""
    expected = launched_ranks()
    if expected == 1:
        return None
    if (mpi := _load()) is None:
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
    return mpi.COMM_WORLD


def check_world(mpi: Any) -> None:
    """Refuse to be one of several copies of rank 0, which would all write the same output."""
    if mpi.COMM_WORLD.Get_size() == 1 and (expected := launched_ranks()) > 1:
        raise LaunchError(
            f"the launcher started {expected} processes, but MPI sees each alone; use the mpirun "
            f"that belongs to {mpi.get_vendor()[0]}, point MPI4PY_LIBMPI at the launcher's MPI, "
            "or give srun the right --mpi= (pmi2 for MPICH, pmix for Open MPI); "
            "if they are meant to work alone, set HYBRIDCC_MPI=0"
        )
