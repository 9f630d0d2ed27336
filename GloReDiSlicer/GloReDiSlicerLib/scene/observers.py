"""A set of VTK observers that are removed together."""

from collections.abc import Callable
from typing import Any


class Observers:
    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add(
        self, subject: Any, event: int | str, callback: Callable[[], None], priority: float = 0
    ) -> None:
        self._tags.append((subject, subject.AddObserver(event, lambda *_: callback(), priority)))

    def clear(self) -> None:
        while self._tags:
            subject, tag = self._tags.pop()
            subject.RemoveObserver(tag)
