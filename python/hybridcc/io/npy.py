"""Reads .npy data without trusting the size that its header claims."""

import math
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hybridcc.arrays import Array


class StoredArray:
    """The array in a seekable stream of `size` bytes. Raises ValueError with the cause."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        old = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
        try:
            self.shape, self.by_columns, self.dtype = read_header(stream)
        except (TokenError, SyntaxError, TypeError, RecursionError) as error:
            raise ValueError("an array's header is damaged") from error
        if self.dtype.hasobject:
            raise ValueError("an array holds pickled objects; save text with .astype(str) instead")
        self._stream, self._start = stream, stream.tell()
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        claimed = math.prod(self.shape) * self.dtype.itemsize
        if claimed != size - self._start or self.dtype.itemsize == 0:
            raise ValueError(
                f"an array claims the shape {self.shape}, which does not match its size"
            )

    def rows(self, start: int, stop: int) -> Array:
        shape = (stop - start, *self.shape[1:])
        if not self.by_columns:
            return self._read(start * self.row_bytes, math.prod(shape)).reshape(shape)
        columns = np.empty((math.prod(shape[1:]), shape[0]), self.dtype)
        for number, column in enumerate(columns):
            column[:] = self._read((number * self.shape[0] + start) * self.dtype.itemsize, shape[0])
        return columns.ravel().reshape(shape, order="F")

    def _read(self, offset: int, count: int) -> Array:
        self._stream.seek(self._start + offset)
        return np.frombuffer(self._stream.read(count * self.dtype.itemsize), self.dtype, count)


def read_npy(stream: IO[bytes], size: int) -> Array:
    StoredArray(stream, size)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
