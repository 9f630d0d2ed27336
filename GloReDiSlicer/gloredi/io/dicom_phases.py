"""Sorting the images of one series into stacks: repeats, phases and overlapping passes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.dicom_frames import FREE_TAGS, PASS_TAGS, PHASE_TAGS, TIME_TAGS, DicomFrame
from gloredi.io.dicom_headers import numbers
from gloredi.io.dicom_stacks import Series, grouped
from gloredi.io.dicom_values import decode

_WHEREABOUTS: dict[str, Callable[[DicomFrame], Any]] = {
    "series number": lambda frame: frame.source.number,
    "frame of reference": lambda frame: frame.source.frame_of_reference,
    "file": lambda frame: str(frame.file),
    "folder": lambda frame: str(frame.file.parent),
}
"""The last means of telling passes apart. Their values may name a patient, and are never shown."""


def _corner(frame: DicomFrame) -> str:
    """Where an image begins within its plane, in pixels."""
    pixels = frame.grid.axes @ frame.position / np.square(frame.grid.spacing_mm[::-1])
    return str([round(one) for one in pixels])


def stacks_of(series: Series) -> list[Series]:
    """One stack for each phase or pass. One that still repeats a position cannot be read."""
    if phases := _by_tags(series, PHASE_TAGS, may_join=False):
        return phases
    # Finding copies means decoding, which is put off while the repeats may be whole passes.
    if (
        0 < 2 * series.repeats < len(series.places)
        and not (once := _without_copies(series)).repeats
    ):
        return stacks_of(once)
    if passes := _by_tags(series, PASS_TAGS, may_join=True):
        return passes
    if not series.repeats:
        return [_told_if_shuffled(series)]
    if not (series := _without_copies(series)).repeats:
        return stacks_of(series)
    return (
        _in_turn(series)
        or _by_tags(series, TIME_TAGS, may_join=True)
        or _by_tags(series, [*_WHEREABOUTS, *FREE_TAGS], may_join=True)
        or _by_tags(series, ["field"], may_join=False)
        or _by_tags(series, ["run"], may_join=True)
        or [series]
    )


def _by_tags(series: Series, names: Iterable[str], may_join: bool) -> list[Series]:
    splits = (_split(series, name) for name in names if len(series.places) > 1)
    return _passes(series, next(filter(None, splits), []), may_join)


def _split(series: Series, name: str) -> list[Series]:
    """The images by their value of a tag, if that parts images of the same part of the body."""
    if name == "run":
        groups = _runs(series)
    elif name == "field":
        groups = grouped(series.frames, _corner)
    else:
        groups = grouped(series.frames, _WHEREABOUTS.get(name, lambda one: one.tags.get(name, "")))
    if len(groups) < 2:
        return []
    parts = []
    for value in sorted(groups, key=lambda value: (numbers(value), value)):
        label = f"{name} {value or 'none'}" if name in PHASE_TAGS | PASS_TAGS else ""
        parts.append(Series(groups[value], label=", ".join(filter(None, [series.label, label]))))
    singles = sum(len(part.places) == 1 for part in parts)
    if sum(part.repeats for part in parts) < series.repeats:
        # A scanner that steps the table may give each slice an acquisition number of its own.
        return parts if name == "acquisition" or not singles else []
    if series.is_even and any(len(part.frames) > 2 and not part.is_even for part in parts):
        return []  # one scan, along which the tag wavers
    return parts if not singles and _alternate(series, [part.frames for part in parts]) else []


def _alternate(series: Series, parts: Iterable[list[DicomFrame]]) -> bool:
    """Whether parts lie between each other's slices, as passes at offset positions do."""
    owner = {frame: place for place, part in enumerate(parts) for frame in part}
    turns = [owner[same[0]] for same in series.places]
    blocks = [(turn, len(list(run))) for turn, run in groupby(turns)]
    last = {turn: place for place, (turn, _) in enumerate(blocks)}
    return any(
        length == 1 and last[before] > place
        for place, ((before, _), (_, length)) in enumerate(pairwise(blocks))
    )


def _told_if_shuffled(series: Series) -> Series:
    runs = list(_runs(series).values())
    if len(runs) < 2 or min(map(len, runs)) < 3 or not _alternate(series, runs):
        return series
    note = f"By their numbers the slices are {len(runs)} passes, which were merged by position."
    return replace(series, notes=(*series.notes, note))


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
    if len(series.places) == 1 or len({len(same) for same in series.places}) > 1:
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
        fitting = [one for one in chains if may_join and all(_adjoin(stack, part) for part in one)]
        if fitting:  # the shortest is the pass that is under way, or the phase whose turn it is
            min(fitting, key=len).append(stack)
        else:
            chains.append([stack])
    stacks = [chain[0] if len(chain) == 1 else _joined(chain) for chain in chains]
    return [replace(stack, notes=(*series.notes, *stack.notes)) for stack in stacks]


def _adjoin(a: Series, b: Series) -> bool:
    """Whether they share less than half of the shorter one."""
    (a_start, a_end), (b_start, b_end) = a.span_mm, b.span_mm
    shared, shorter = (
        min(a_end, b_end) - max(a_start, b_start),
        min(a_end - a_start, b_end - b_start),
    )
    return shared < shorter / 2 - a.tolerance_mm and not a.repeats and not b.repeats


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
        for frame in sorted(same, key=lambda one: numbers(one.tags.get("acquisition"))):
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
