"""Recognising that a GPU has run out of memory, and going on after it."""

import gc
import re
from contextlib import suppress
from typing import Self

import torch

from gloredi.runtime.device import Device

CPU_INSTEAD = Device(torch.device("cpu"), "CPU (the GPU ran out of memory)")

# Only torch's own allocator raises OutOfMemoryError. NVIDIA's libraries allocate beside it, and
# when they cannot, they often say only that they failed to start or to make a plan.
_SIGNS = re.compile(
    r"CUDA (driver )?error: out of memory"
    r"|CU(FFT|BLAS|DNN|SOLVER)_(STATUS_)?(ALLOC_FAILED|INTERNAL_ERROR|NOT_INITIALIZED)"
    r"|unable to find (an engine|a valid cuDNN algorithm)",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException | None) -> bool:
    return isinstance(error, torch.cuda.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and _SIGNS.search(str(error)) is not None
    )


class Shortage:
    """A block that ends quietly if the GPU runs out of memory.

    Recover after the block: inside an `except`, the traceback still holds the tensors.
    """

    happened = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        self.happened = is_out_of_memory(error)
        return self.happened


def release() -> None:
    """Return to the card all that no tensor uses, so that NVIDIA's libraries can have it too."""
    gc.collect()
    if torch.cuda.is_initialized():
        with suppress(RuntimeError):  # a card too full to answer
            torch.backends.cuda.cufft_plan_cache.clear()
            torch.cuda.empty_cache()
