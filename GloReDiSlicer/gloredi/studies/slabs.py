"""Scanning many single slices, each between its own neighbours, in few runs of the engine."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from gloredi.progress import Progress
from gloredi.settings import STAGGER_REACH, Settings
from gloredi.volume import Stack, Volume

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

_VOXELS = 48 * 512**2
"""Of one run, which bounds the memory."""
_APART_MM = 1000


def slab_of(volume: Volume, engine: "Engine", slices: tuple[int, int], neighbours: int) -> Stack:
    """With up to `neighbours` on each side, if a method reads them."""
    return volume.stack(slices, min(neighbours, engine.margin))


def neighbours_note(settings: Settings, neighbours: int) -> str:
    if not settings.stagger or neighbours == STAGGER_REACH:
        return ""
    return f"Staggered, with {neighbours} neighbours on each side, so approximate. "


def scan_slabs(
    engine: "Engine", slabs: Iterable[Stack], count: int, progress: Progress
) -> Iterator[dict[str, np.ndarray]]:
    """The reference and each method's image of the one wanted slice of each of `count` slabs."""
    waiting: list[Stack] = []
    for number, slab in enumerate(slabs, 1):
        waiting.append(slab)
        if number < count and sum(one.hu.size for one in waiting) < _VOXELS:
            continue

        def report(done: float, total: float, _: str, last: int = number) -> None:
            progress(last - len(waiting) * (1 - done / total), count, "scans")

        images, start = engine.images(_joined(waiting), report), 0
        for one in waiting:
            yield {key: hu[start + one.wanted.start] for key, hu in images.items()}
            start += len(one.hu)
        waiting.clear()


def _joined(slabs: list[Stack]) -> Stack:
    """So far apart that they do not read each other."""
    heights = [0.0]
    for slab in slabs:
        heights += (
            np.subtract(slab.heights_mm, slab.heights_mm[0]) + heights[-1] + _APART_MM
        ).tolist()
    numbers = [number for slab in slabs for number in slab.numbers]
    hu = np.concatenate([slab.hu for slab in slabs], dtype=np.float32)
    lone = [number for slab in slabs for number in slab.lone]
    return Stack(hu, slabs[0].spacing_mm, numbers, heights[1:], lone=lone)
