"""Each step's parts. Further processes draw them ahead for a GPU, which one core cannot feed."""

import os
from collections.abc import Generator, Iterable
from itertools import batched, count

from torch.utils.data import DataLoader, Dataset

from gloredi.runtime.allocator import keep_freed_memory
from gloredi.runtime.ranks import own_rank
from gloredi.training.batches import Batch, Batches, Drawn

_SLICES_PER_PROCESS = 3
"""Of a batch: about as many as a core draws in the time of a step."""
_PARTS_AHEAD = 4
"""In each process, which now and then stops to build a projector."""


class _Draws(Dataset[Drawn]):
    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    def __getitem__(self, index: int) -> Drawn:
        return self._batches.drawn(index)


def _set_up(_worker: int) -> None:
    keep_freed_memory()


def processes(batches: Batches) -> int:
    """A multiple of the parts where it can be, so that each process meets only one part's slots."""
    if batches.device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    most = min(sum(batches.part_sizes) // _SLICES_PER_PROCESS, (cores or 1) // own_rank()[1] - 1)
    return max(0, most - most % len(batches.part_sizes) or most)


def steps_from(batches: Batches, first: int) -> Generator[tuple[Batch, ...], None, None]:
    parts = len(batches.part_sizes)
    indices = count(first * parts)
    source: Iterable[Batch] = map(batches.__getitem__, indices)
    if workers := processes(batches):
        loader = DataLoader(
            _Draws(batches),
            batch_size=None,
            sampler=indices,
            num_workers=workers,
            pin_memory=batches.device.type == "cuda",
            multiprocessing_context="spawn",
            worker_init_fn=_set_up,
            prefetch_factor=_PARTS_AHEAD,
        )
        source = map(batches.placed, loader)
    yield from batched(source, parts)
