"""Any torch, made as unable to talk to NumPy as torch 2.2 is beside NumPy 2."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from gloredi.runtime.arrays import to_array, to_tensor


def _refuse(*_):
    raise RuntimeError("Numpy is not available")


def _check(values):
    for value in values:
        if isinstance(value, list | tuple):
            _check(value)
        elif isinstance(value, np.ndarray | np.generic) and not isinstance(value, float):
            _refuse()  # float64 is also a float of Python's


class _NoNumpy(TorchFunctionMode):
    """Torch 2.2 copes with a few of these calls, and crashes on others, as on roll(np.int64(1))."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function.__name__ in ("numpy", "__array__"):
            _refuse()
        _check([*arguments, *(options or {}).values()])
        return function(*arguments, **(options or {}))


@contextmanager
def dead_bridge():
    with _NoNumpy(), patch.object(torch, "from_numpy", _refuse):
        yield


def lend_bridge_to_tests():
    """Under the real torch 2.2, tests may still cross as they like. The engine may not."""

    def for_tests(cross):
        def crossing(value):
            frame = sys._getframe(1)
            while (caller := frame.f_globals.get("__name__", "")).startswith(("numpy", "torch")):
                frame = frame.f_back
            return _refuse() if caller.startswith("gloredi") else cross(value)

        return crossing

    try:
        torch.zeros(1).numpy()
    except RuntimeError:
        torch.from_numpy, torch.Tensor.numpy = for_tests(to_tensor), for_tests(to_array)
