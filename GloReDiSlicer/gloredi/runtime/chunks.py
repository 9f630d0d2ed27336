"""How many slices go into a chunk, and how many chunks run at once."""

import math
from typing import NamedTuple

import torch

_CPU_CHUNK_PIXELS = 2 * 512**2
"""Larger chunks fall out of a core's cache."""
_CPU_PIXELS = 32 * 512**2
"""Of all lanes together, which bounds their memory."""
_CUDA_CHUNK_PIXELS = 48 * 512**2
_CUDA_BYTES_PER_PIXEL = 600
_MOST_SLICES = 64


class Chunking(NamedTuple):
    slices: int
    lanes: int


def plan_chunks(count: int, slice_pixels: int, device: torch.device, in_lanes: bool) -> Chunking:
    """For `count` slices that each take as much memory as `slice_pixels` in `gloredi-dc`."""
    pixels, lanes = _CPU_CHUNK_PIXELS, 1
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        pixels = min(_CUDA_CHUNK_PIXELS, free // _CUDA_BYTES_PER_PIXEL)
    elif in_lanes:
        room = max(1, _CPU_PIXELS // max(pixels, slice_pixels))
        lanes = min(torch.get_num_threads(), count, room)
    slices = min(max(1, pixels // slice_pixels), _MOST_SLICES, math.ceil(count / lanes))
    return Chunking(slices, lanes)
