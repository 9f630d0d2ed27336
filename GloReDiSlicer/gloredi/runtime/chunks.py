"""How many slices go into a chunk, and how many chunks run at once."""

import math
from typing import NamedTuple

import torch

_CPU_CHUNK_PIXELS = 2 * 512**2
"""Larger chunks fall out of a core's cache."""
_LARGEST_CPU_CHUNK_PIXELS, _CPU_PIXELS = 18 * 512**2, 48 * 512**2
"""Of one lane and of all together, which bounds their memory."""
_CUDA_CHUNK_PIXELS = 48 * 512**2
_CUDA_BYTES_PER_PIXEL = 600
_MOST_SLICES = 64


class Work(NamedTuple):
    slices: int
    slice_pixels: int
    """The memory that a slice takes, in pixels of `gloredi-dc`."""
    least_chunk: int
    """With fewer slices at once, it would leave part of a CPU's vector unit idle."""
    waiting_chunks: int
    """How many more are held in memory, at their links."""
    is_thread_safe: bool


class Chunking(NamedTuple):
    slices: int
    lanes: int


def plan_chunks(work: Work, device: torch.device) -> Chunking:
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        # A waiting chunk holds about a tenth of what it needs while it runs.
        pixels = min(
            _CUDA_CHUNK_PIXELS, free / _CUDA_BYTES_PER_PIXEL / (1 + work.waiting_chunks / 10)
        )
        return Chunking(min(max(1, int(pixels / work.slice_pixels)), _MOST_SLICES, work.slices), 1)
    slices = max(_CPU_CHUNK_PIXELS // work.slice_pixels, work.least_chunk)
    slices = max(1, min(slices, _LARGEST_CPU_CHUNK_PIXELS // work.slice_pixels, _MOST_SLICES))
    room = max(1, _CPU_PIXELS // (slices * work.slice_pixels))
    lanes = min(torch.get_num_threads(), work.slices, room) if work.is_thread_safe else 1
    # Equal chunks, in whole rounds, let all lanes end together.
    rounds = math.ceil(work.slices / (slices * lanes))
    return Chunking(math.ceil(work.slices / (rounds * lanes)), lanes)
