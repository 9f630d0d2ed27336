"""Sorting the images of one series into stacks: repeats, phases and overlapping passes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.dicom_frames import PASS_TAGS, PHASE_TAGS, TIME_TAGS, DicomFrame, Grid
from gloredi.io.dicom_headers import numbers
from gloredi.io.dicom_values import decode

T = TypeVar("T")
_SAME_PLACE_PIXELS = 0.05
_WHEREABOUTS: dict[str, Callable[[DicomFrame], Any]] = {
    "series number": lambda frame: frame.source.number,
    "frame of reference": lambda frame: frame.source.frame_of_reference,
    "file": lambda frame: str(frame.file),
    "folder": lambda frame: str(frame.file.parent),
    "field": lambda frame: str(
        np.round(frame.grid.axes @ frame.position / np.square(frame.grid.spacing_mm[::-1])) + 0.0
    ),
}
"""The last means of telling passes apart. Their values may name a patient, and are never shown."""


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

    @property
    def repeats(self) -> int:
        return len(self.frames) - len(self.places)

    def __str__(self) -> str:
        label = f", {self.label}" if self.label else ""
        images = f"{len(self.frames)} of {self.grid}"
        return f"{self.uid} (series number {self.number or 'none'}{label}, images: {images})"


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def by_grid(frames: Iterable[DicomFrame]) -> list[list[DicomFrame]]:
    groups: dict[Grid, list[DicomFrame]] = {}
    for grid, own in grouped(frames, lambda frame: frame.grid).items():
        groups.setdefault(next(filter(grid.matches, groups), grid), []).extend(own)
    return list(groups.values())


def stacks_of(series: Series) -> list[Series]:
    """One stack for each phase or pass. One that still repeats a position cannot be read."""
    if len(series.places) > 1:
        for name in (*PHASE_TAGS, *PASS_TAGS):
            if parts := _split(series, name):
                return _passes(series, parts, may_join=name not in PHASE_TAGS)
    if not series.repeats:
        return [series]
    series = _without_copies(series)
    if series.repeats and len(series.places) > 1:
        if phases := _in_turn(series):
            return phases
        for name in (*TIME_TAGS, *_WHEREABOUTS, "run"):
            if parts := _split(series, name):
                return _passes(series, parts, may_join=name != "field")
    return [series]


def _split(series: Series, name: str) -> list[Series]:
    """The images by their value of a tag, if that parts images of the same part of the body."""
    if name == "run":
        groups = _runs(series)
    else:
        groups = grouped(series.frames, _WHEREABOUTS.get(name, lambda one: one.tags.get(name, "")))
    if len(groups) < 2:
        return []
    parts = []
    for value in sorted(groups, key=lambda value: (numbers(value), value)):
        label = f"{name} {value or 'none'}" if name not in _WHEREABOUTS else ""
        parts.append(Series(groups[value], label=", ".join(filter(None, [series.label, label]))))
    singles = sum(len(part.places) == 1 for part in parts)
    if series.repeats:
        is_fit = sum(part.repeats for part in parts) < series.repeats
        # A scanner that steps the table may give each slice an acquisition number of its own.
        return parts if is_fit and (name == "acquisition" or not singles) else []
    by_start = sorted(parts, key=lambda part: part.heights[0])
    overlap = any(a.heights[-1] > b.heights[0] for a, b in pairwise(by_start))
    return parts if overlap and not singles and not _interrupt(series, parts) else []


def _interrupt(series: Series, parts: list[Series]) -> bool:
    """Whether the parts take turns in blocks, as when the middle of a scan is cut finer."""
    owner = {frame: place for place, part in enumerate(parts) for frame in part.frames}
    turns = [owner[frame] for frame in series.frames]
    return not any(a == c != b for a, b, c in zip(turns, turns[1:], turns[2:], strict=False))


def _order(frame: DicomFrame) -> tuple[float, int]:
    return frame.instance or 0, frame.number


def _runs(series: Series) -> dict[str, list[DicomFrame]]:
    """In the order of their numbers, the images move one way until the next pass begins."""
    if len({_order(frame) for frame in series.frames}) < len(series.frames):
        return {}
    place = {frame: k for k, same in enumerate(series.places) for frame in same}
    runs: list[list[DicomFrame]] = []
    for frame in sorted(series.frames, key=_order):
        if runs:
            first, last = place[runs[-1][0]], place[runs[-1][-1]]
            if place[frame] != last and (place[frame] - last) * (last - first) >= 0:
                runs[-1].append(frame)
                continue
        runs.append([frame])
    return {str(number): run for number, run in enumerate(runs, 1)}


def _in_turn(series: Series) -> list[Series]:
    """Phases of which only the order is known: every position has its first, its second, ..."""
    if len({len(same) for same in series.places}) > 1:
        return []
    for name in TIME_TAGS:
        times = {frame: numbers(frame.tags.get(name)) for frame in series.frames}
        if all(len({times[one] for one in same} - {()}) == len(same) for same in series.places):
            return _ranked(series, times.__getitem__)
    rank = {order: k for k, order in enumerate(sorted(set(map(_order, series.frames))))}
    spans = [[rank[_order(one)] for one in same] for same in series.places]
    if len(rank) == len(series.frames) and all(max(one) - min(one) < len(one) for one in spans):
        return _ranked(series, _order)
    return []


def _ranked(series: Series, key: Callable[[DicomFrame], Any]) -> list[Series]:
    turns = zip(*(sorted(same, key=key) for same in series.places), strict=True)
    return [
        Series(list(frames), label=f"{series.label} pass {turn}".strip(), notes=series.notes)
        for turn, frames in enumerate(turns, 1)
    ]


def _passes(series: Series, parts: list[Series], may_join: bool) -> list[Series]:
    """Parts that carry on along the body where another ends are one stack."""
    chains: list[list[Series]] = []
    for stack in (stack for part in parts for stack in stacks_of(part)):
        fitting = (
            one for one in chains if may_join and all(_adjoin(stack, other) for other in one)
        )
        if (chain := next(fitting, None)) is None:
            chains.append([stack])
        else:
            chain.append(stack)
    stacks = [chain[0] if len(chain) == 1 else _joined(chain) for chain in chains]
    return [replace(stack, notes=(*series.notes, *stack.notes)) for stack in stacks]


def _adjoin(a: Series, b: Series) -> bool:
    """Whether they share less than half of the shorter one."""
    shared = min(a.heights[-1], b.heights[-1]) - max(a.heights[0], b.heights[0])
    shorter = min(np.ptp(a.heights), np.ptp(b.heights))
    return bool(shared < shorter / 2 - a.tolerance_mm) and not a.repeats and not b.repeats


def _joined(chain: list[Series]) -> Series:
    whole = Series([frame for part in chain for frame in part.frames])
    earlier = {frame: place for place, part in enumerate(chain) for frame in part.frames}
    note = f"The stack was joined from {len(chain)} passes that adjoin or overlap."
    if whole.repeats:
        note += f" At {whole.repeats} positions that two of them share, the earlier one was kept."
    return Series(
        [min(same, key=earlier.__getitem__) for same in whole.places],
        label=" to ".join(filter(None, [chain[0].label, chain[-1].label])),
        notes=(*(own for part in chain for own in part.notes), note),
        parts=chain,
    )


def _without_copies(series: Series) -> Series:
    """Copies are known by their values, since a UID may be new, or the same in every file."""
    suspects = [frame for same in series.places if len(same) > 1 for frame in same]
    content: dict[DicomFrame, Any] = {}
    for own in grouped(suspects, lambda frame: frame.file).values():
        try:
            content |= {one.frame: hash(one.hu.tobytes()) for one in decode(own)}
        except (GloReDiError, OSError):  # reading the series will say why
            return series
    kept: list[DicomFrame] = []
    for same in series.places:
        first = len(kept)
        for frame in same:
            if not any(
                content[frame] == content[other]
                and np.allclose(frame.position, other.position, 0, 2 * series.tolerance_mm)
                for other in kept[first:]
            ):
                kept.append(frame)
    if not (copies := len(series.frames) - len(kept)):
        return series
    note = f"{copies} of the images repeated another exactly, and each was read once."
    return replace(series, frames=kept, notes=(*series.notes, note))
