"""Lower precision for convolutions, where the hardware is fast at it."""

import os
from collections.abc import Sequence
from functools import cache

import torch


def _wants_float32() -> bool:
    return bool(os.environ.get("GLOREDI_FLOAT32"))


def set_cuda_precision() -> None:
    """Unless told not to, cuDNN convolves float32 in TF32, which keeps 10 of its 23 bits."""
    if _wants_float32():
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


@cache
def convolution_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where it is native, and float32 elsewhere or if GLOREDI_FLOAT32 is set."""
    if _wants_float32():
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        # Torch has no public test for this, and none at all before 2.5.
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def reduced_precision(device: torch.device) -> torch.autocast:
    """The context for convolutions. Projections and the image itself stay outside it."""
    enabled = convolution_dtype(device) is torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16 if enabled else None, enabled)


def repeated(features: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Features on a finer grid, in their own precision: CUDA's autocast would widen them."""
    with torch.autocast(features.device.type, enabled=False):
        return torch.nn.functional.interpolate(features, tuple(shape), mode="nearest-exact")
