"""Reads .npy data without trusting the size that its header claims."""

import math
from tokenize import TokenError
from typing import IO

from numpy.lib import format as npy

from hybridcc.arrays import Array


def read_npy(stream: IO[bytes], size: int) -> Array:
    """The array in a seekable stream of `size` bytes. Raises ValueError with the cause."""
    old = npy.read_magic(stream) == (1, 0)
    try:
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    except (TokenError, SyntaxError, TypeError, RecursionError) as error:
        raise ValueError("an array's header is damaged") from error
    if dtype.hasobject:
        raise ValueError("an array holds pickled objects; save text with .astype(str) instead")
    if math.prod(shape) * dtype.itemsize != size - stream.tell() or dtype.itemsize == 0:
        raise ValueError(f"an array claims the shape {shape}, which does not match its size")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
