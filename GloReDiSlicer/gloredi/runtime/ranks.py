"""The processes that torchrun starts. Alone, a process is rank 0 of 1."""

import os
import pickle
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn

from gloredi.runtime.arrays import to_array

_LATEST: deque[list[Tensor]] = deque(maxlen=4)
"""Tensors that Gloo's threads may still hold. To free one they would need Python's lock, which
torch 2.2 holds while it waits for them to end."""


def own_rank() -> tuple[int, int]:
    """This process's number, and how many there are."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def _joined() -> bool:
    return dist.is_available() and dist.is_initialized()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if own_rank()[1] == 1 or _joined():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Gloo also carries the plain Python values that ranks exchange.
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(days=1))
    try:
        yield
    finally:
        dist.destroy_process_group()


def replicated(module: nn.Module) -> nn.Module:
    """`module`, with its gradients averaged over the ranks."""
    if not _joined():
        return module
    # The strides that differ are those of a 1x1 kernel's axes of length one, which mean nothing.
    warnings.filterwarnings("ignore", "Grad strides do not match bucket view strides")
    # The layers that read neighbouring slices have no part in a step without them.
    return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)


def gathered(tensor: Tensor) -> Tensor:
    """The ranks' tensors, joined along the first axis."""
    if not _joined():
        return tensor
    parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, own := tensor.contiguous())
    _LATEST.append([own, *parts])
    return torch.cat(parts)


def exchanged[T](value: T) -> list[T]:
    """Every rank's value. It also makes the ranks wait for each other."""
    if not _joined():
        return [value] * own_rank()[1]
    # As `all_gather_object` does, which needs the bridge to NumPy that a Mac's torch lacks.
    own = torch.frombuffer(bytearray(pickle.dumps(value)), dtype=torch.uint8)
    longest = int(gathered(torch.tensor([len(own)])).max())
    rows = gathered(nn.functional.pad(own, (0, longest - len(own)))[None])
    return [pickle.loads(to_array(row).tobytes()) for row in rows]
