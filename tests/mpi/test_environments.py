"""What clusters export, and what callers do with their own communicator."""

import pytest

from support import OPEN_MPI_LIBRARY, mpirun, on_ranks, open_mpirun, run_python

DOCTOR = "-m", "hybridcc", "doctor"


def test_ranks_are_found_without_a_size_variable():
    launcher = [*mpirun(), "-pmi-port", "-n", "2", "env", "-u", "MPI_LOCALNRANKS"]
    result = run_python(*DOCTOR, launcher=launcher)
    assert result.stdout.count("ranks     ") == result.stdout.count("ranks     2") == 1


def test_a_size_inherited_from_slurm_is_ignored():
    launcher = [*open_mpirun(), "--oversubscribe", "-n", "2", "env", "PMI_SIZE=1"]
    result = run_python(*DOCTOR, launcher=launcher, env={"MPI4PY_LIBMPI": OPEN_MPI_LIBRARY})
    assert result.stdout.count("ranks     ") == result.stdout.count("ranks     2") == 1


@pytest.mark.parametrize(("rank", "status"), [("0", 0), ("1", 2)])
def test_only_the_first_goes_on_where_mpi_does_not_know_the_launcher(rank, status):
    assert run_python(*DOCTOR, env={"PALS_RANKID": rank}).returncode == status


def test_a_fit_goes_on_without_a_shared_window(monkeypatch):
    monkeypatch.setenv("MPI4PY_LIBMPI", OPEN_MPI_LIBRARY)
    fit = """
    X = np.random.default_rng(0).normal(size=(9000, 4))
    model.set_params(random_state=0, steps=50).fit(X, X[:, 0] * X[:, 1] > 0)
    result = model.predict_proba(X[:5]).tolist()
    """
    assert on_ranks(2, fit, env={"OMPI_MCA_osc": "ucx"}) == on_ranks(2, fit)


def test_the_callers_receive_gets_none_of_our_messages(each_mpi):
    statements = """
    from mpi4py import MPI
    own = comm.Dup()
    inbox = bytearray(1)
    request = own.Irecv(inbox, MPI.ANY_SOURCE, MPI.ANY_TAG)
    try:
        model.set_params(comm=own).fit(X, y * 0)
    except ValueError:
        own.Send(b"x", 1 - rank)
    request.Wait()
    own.Free()
    result = inbox.decode()
    """
    assert on_ranks(2, statements) == ["x", "x"]


def test_an_abandoned_sum_keeps_its_buffer():
    statements = """
    import gc, weakref
    from contextlib import suppress
    from unittest.mock import patch
    from hybridcc.parallel import communicator
    buffers = []
    class Watched(np.ndarray):
        def copy(self):
            buffers.append(weakref.ref(copy := super().copy()))
            return copy
    ranks = communicator(comm)
    ranks.yield_while_waiting()
    with suppress(KeyboardInterrupt), patch.object(ranks, "_wait", side_effect=KeyboardInterrupt):
        ranks.add_in_place(np.ones(9, "i4").view(Watched))
    ranks.add_in_place(np.ones(9, "i4").view(Watched))
    ranks.allgather(None)
    gc.collect()
    result = [buffer() is not None for buffer in buffers]
    """
    assert on_ranks(2, statements) == [[True, False]] * 2
