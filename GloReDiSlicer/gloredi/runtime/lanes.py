"""Working on two chunks at once, each with half of the CPU's threads.

Threads that share one chunk wait for each other after every operation, and for Python between them.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

P = TypeVar("P")
T = TypeVar("T")

LANES = 2
"""Each holds at least one slice's memory, so their number does not follow the cores."""


def threads_divide() -> bool:
    return torch.get_num_threads() % LANES == 0


def in_lanes(work: Callable[[P], T], parts: Sequence[P]) -> Iterator[tuple[P, T]]:
    """Each part with its result, in order. An early end waits only for the parts under way."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(
        LANES, initializer=torch.set_num_threads, initargs=(threads // LANES,)
    )
    try:
        yield from zip(parts, pool.map(work, parts), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # a lane's count also becomes that of any later thread
