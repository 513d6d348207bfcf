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
    """How many processes the launcher started; 1 without a launcher."""
    return _count(_WORLD_SIZE)


def launched_ranks_on_node() -> int:
    """How many of them share this node, as far as the launcher says."""
    return _count(_LOCAL_SIZE)


def mpi_library() -> str | None:
    """The name and version of the MPI library, without starting it; None if there is none."""
    import mpi4py

    mpi4py.rc.initialize = False
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        return None
    return " ".join(MPI.Get_library_version().splitlines()[0].strip("\0").split())


def world() -> Any:
    """mpi4py's COMM_WORLD under a launcher. None otherwise, and MPI is then left alone."""
    expected = launched_ranks()
    if expected == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise LaunchError(
            f"started as one of {expected} ranks, but no MPI library was found; "
            "load your cluster's MPI module, or install hybridcc's [mpich] extra"
        ) from error
    if MPI.COMM_WORLD.Get_size() == 1:
        raise LaunchError(
            f"the launcher started {expected} processes, but MPI sees each alone; use the mpirun "
            f"that belongs to {MPI.get_vendor()[0]}, or point MPI4PY_LIBMPI at the launcher's MPI"
        )
    return MPI.COMM_WORLD
