"""Ranks, threads and SIMD levels. Nothing outside this package imports mpi4py."""

from hybridcc.parallel.communicator import Communicator
from hybridcc.parallel.cores import one_blas_thread
from hybridcc.parallel.failure import abort_on_uncaught_exceptions
from hybridcc.parallel.launcher import may_have_peers, world
from hybridcc.parallel.mpi import communicator
from hybridcc.parallel.workers import Workers, single_engine

__all__ = ["Communicator", "Workers", "communicator", "one_blas_thread", "single_engine", "world"]

# On import, because a rank may fail while reading its rows, when the others are already in a fit.
if may_have_peers():
    abort_on_uncaught_exceptions()
