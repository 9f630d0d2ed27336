"""A stack of DICOM images, and the positions that it covers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gloredi.io.dicom_frames import DicomFrame, Grid

_SAME_PLACE_PIXELS = 0.05


@dataclass
class Series:
    """Parallel CT images on one grid, in order along their normal."""

    frames: list[DicomFrame]
    uid: str = ""
    """The series' UID, followed by #1, #2, ... if it holds several stacks."""
    label: str = ""
    """What sets it apart from the series' other stacks, as "cardiac phase 75"."""
    notes: tuple[str, ...] = ()
    """What was left out or joined."""
    parts: list["Series"] = field(default_factory=list)
    """The overlapping passes that it was joined from, which can be chosen one by one."""
    doubt: str | None = None
    """Why it is refused unless it is chosen by name."""

    def __post_init__(self) -> None:
        normal = self.grid.normal
        self.frames = sorted(self.frames, key=lambda frame: float(normal @ frame.position))

    @cached_property
    def grid(self) -> Grid:
        return Counter(frame.grid for frame in self.frames).most_common(1)[0][0]

    @property
    def number(self) -> str:
        return self.frames[0].source.number

    @property
    def patient(self) -> str:
        return next((one.source.patient for one in self.frames if one.source.patient), "")

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(frame.file for frame in self.frames))

    @cached_property
    def heights(self) -> np.ndarray:
        return np.array([frame.position for frame in self.frames]) @ self.grid.normal

    @cached_property
    def tolerance_mm(self) -> float:
        """Within this, two positions are one. Slices may be much thinner than a pixel is wide."""
        pixel, steps = min(self.grid.spacing_mm), np.diff(self.heights)
        steps = steps[steps > 1e-3 * pixel]
        return min(_SAME_PLACE_PIXELS * pixel, 0.2 * steps.mean() if len(steps) else pixel)

    @cached_property
    def places(self) -> list[list[DicomFrame]]:
        """The frames at each position."""
        starts = np.flatnonzero(np.diff(self.heights) > self.tolerance_mm) + 1
        return [self.frames[a:b] for a, b in pairwise([0, *starts, len(self.frames)])]

    @cached_property
    def span_mm(self) -> tuple[float, float]:
        return float(self.heights[0]), float(self.heights[-1])

    @cached_property
    def repeats(self) -> int:
        return len(self.frames) - len(self.places)

    @cached_property
    def is_even(self) -> bool:
        """Whether it has three slices or more, a like step apart."""
        steps = np.diff([frame.position for frame in self.frames], axis=0)
        if len(steps) < 2 or self.repeats:
            return False
        return bool(np.ptp(steps, axis=0).max() < 0.2 * np.linalg.norm(steps[0]))

    def __str__(self) -> str:
        label = f", {self.label}" if self.label else ""
        images = f"{len(self.frames)} of {self.grid}"
        return f"{self.uid} (series number {self.number or 'none'}{label}, images: {images})"


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def by_grid(frames: Iterable[DicomFrame]) -> list[list[DicomFrame]]:
    groups: dict[Grid, list[DicomFrame]] = {}
    for grid, own in grouped(frames, lambda frame: frame.grid).items():
        groups.setdefault(next(filter(grid.matches, groups), grid), []).extend(own)
    return list(groups.values())
