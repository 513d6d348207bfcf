"""Ranks, threads and SIMD levels. Nothing outside this package imports mpi4py."""

from hybridcc.parallel.communicator import Communicator, communicator
from hybridcc.parallel.cores import one_blas_thread
from hybridcc.parallel.workers import Workers

__all__ = ["Communicator", "Workers", "communicator", "one_blas_thread"]
