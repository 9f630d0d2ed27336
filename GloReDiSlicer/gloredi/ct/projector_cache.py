"""Projectors kept for reuse, since their matrices take longer to build than to apply."""

from threading import Lock

import torch

from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector

_MOST_PROJECTORS = 8
_MOST_VIEW_PIXELS = 300 * 512**2
"""Of all that are kept together: those of the four usual view counts fit."""


class ProjectorCache:
    def __init__(self) -> None:
        self._kept: dict[tuple[Geometry, torch.device], Projector] = {}
        self._lock = Lock()

    def get(self, geometry: Geometry, device: torch.device) -> Projector:
        key, kept = (geometry, device), self._kept
        with self._lock:
            kept[key] = kept.pop(key) if key in kept else Projector(*key)
            while len(kept) > 1 and (
                len(kept) > _MOST_PROJECTORS
                or sum(one.views * one.size**2 for one, _ in kept) > _MOST_VIEW_PIXELS
            ):
                del kept[next(iter(kept))]
            return kept[key]

    @property
    def bytes(self) -> int:
        return sum(projector.bytes for projector in self._kept.values())

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()


SHARED = ProjectorCache()
