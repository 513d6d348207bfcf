import pytest

from support import OPEN_MPI_LIBRARY


@pytest.fixture(scope="module", params=["mpich", "openmpi"])
def each_mpi(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "openmpi":
            patch.setenv("MPI4PY_LIBMPI", OPEN_MPI_LIBRARY)
        yield request.param
