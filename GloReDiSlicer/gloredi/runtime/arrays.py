"""The only way between NumPy and torch.

A Mac's Slicer has NumPy 2, and torch 2.2, whose own bridge is built for NumPy 1. DLPack needs none.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor


def to_tensor(values: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """On the CPU. It shares the memory of a plain, writable array that already has `dtype`."""
    array = np.asarray(values, dtype)
    plain = np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED", "WRITEABLE"])
    if min(plain.strides, default=0) < 0:  # a reversed axis of length one counts as contiguous
        plain = plain.copy()
    return torch.from_dlpack(plain)


def to_array(tensor: Tensor) -> np.ndarray:
    """A writable copy, from any device."""
    array = np.empty(tensor.shape, str(tensor.dtype).removeprefix("torch."))
    to_tensor(array).copy_(tensor.detach())
    return array
