"""Choosing the CPU or CUDA."""

import os
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import torch

from gloredi.errors import GloReDiError
from gloredi.runtime.precision import set_cuda_precision


class Device(NamedTuple):
    torch: torch.device
    description: str


def choose_device(request: str) -> Device:
    """`auto` takes CUDA if it really works, and says why if not. Under torchrun, a GPU per rank."""
    if request == "cpu":
        return Device(torch.device("cpu"), "CPU")
    problem = cuda_problem()
    if problem is None:
        device = _own_gpu()
        set_cuda_precision()
        return Device(device, f"CUDA ({torch.cuda.get_device_name(device)})")
    if "out of memory" in problem:  # another program may soon let go of it
        cuda_problem.cache_clear()
    if request == "cuda":
        raise GloReDiError(f"CUDA cannot be used: {problem}. Choose the device auto or cpu.")
    return Device(torch.device("cpu"), f"CPU ({problem})")


def _own_gpu() -> torch.device:
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


@cache
def cuda_problem() -> str | None:
    if not torch.cuda.is_available():
        if torch.version.cuda is None:
            return f"torch {torch.__version__} was built without CUDA"
        return "no CUDA device was found"
    # A build without code for the card reports CUDA as available, and fails at the first kernel.
    try:
        ones = torch.ones(1, 1, 4, 4, device=_own_gpu())
        torch.fft.rfft(torch.nn.functional.conv2d(ones, ones)).real.item()
    except (RuntimeError, AssertionError) as error:
        return f"a test on the GPU failed: {str(error).splitlines()[0]}{_build_needed(error)}"
    return None


def _build_needed(error: Exception) -> str:
    """Builds for CUDA 13 have no code for cards before Turing."""
    with suppress(RuntimeError, AssertionError, ValueError):
        if "memory" not in str(error) and torch.cuda.get_device_capability(_own_gpu()) < (7, 5):
            return (
                "; Maxwell, Pascal and Volta cards need the build cu126, of torch 2.14 or earlier"
            )
    return ""
