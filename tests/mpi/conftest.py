import pytest

from support import OPEN_MPI_LIBRARY


@pytest.fixture(params=["mpich", "openmpi"])
def each_mpi(request, monkeypatch):
    if request.param == "openmpi":
        monkeypatch.setenv("MPI4PY_LIBMPI", OPEN_MPI_LIBRARY)
    return request.param
