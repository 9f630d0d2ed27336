"""Finding the CT stacks among files, from their DICOM headers."""

import os
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from gloredi.errors import GloReDiError
from gloredi.io.dicom_frames import DicomFrame, frames_of
from gloredi.io.dicom_headers import Unusable, number, quietly, read_header, text
from gloredi.io.dicom_phases import stacks_of
from gloredi.io.dicom_pixels import frame_count
from gloredi.io.dicom_stacks import Series, by_grid, grouped
from gloredi.io.dicom_values import refusal

_CT_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.2{kind}" for kind in ("", ".1", ".2"))
_MR_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.4{kind}" for kind in ("", ".1", ".3", ".4"))
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")


class Damage(NamedTuple):
    uid: str
    """That of the file's series, or "" if that is lost too."""
    error: GloReDiError


@dataclass
class Survey:
    series: list[Series] = field(default_factory=list)
    frames: list[DicomFrame] = field(default_factory=list)
    """All that were found, repeats included."""
    other_modalities: set[str] = field(default_factory=set)
    damaged: dict[Path, Damage] = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)
    """For each series' UID, how many of its images are no CT slices."""
    strangers: dict[Path, str] = field(default_factory=dict)
    """Files that are not DICOM or cannot be opened, each with its fault were it a slice."""

    def check_whole(self, series: Series | None) -> None:
        """A damaged file may be a slice of `series`, which would then silently lack it."""
        uids = {"", *(frame.source.uid for frame in series.frames)} if series else None
        for damage in self.damaged.values():
            # Where the slices have many UIDs, a further one says nothing.
            if uids is None or damage.uid in uids or len(uids) > 2:
                raise damage.error


@quietly()
def survey(files: Iterable[Path]) -> Survey:
    """Localizers, reports and files that are not DICOM are passed over."""
    found = Survey()
    for file in files:
        _look_at(file, found)
    found.series = sort_into_series(found.frames)
    # A file that is named like the slices beside it is a copy that failed.
    uids = {_pattern(frame.file): frame.source.uid for frame in found.frames}
    for file, fault in list(found.strangers.items()):
        if _pattern(file) in uids:
            found.damaged[file] = Damage(uids[_pattern(file)], refusal(file, fault))
        elif file.suffix.lower() in _DICOM_SUFFIXES and not found.frames:
            found.damaged[file] = Damage("", refusal(file, fault))
        elif file.suffix.lower() in _DICOM_SUFFIXES or fault != str(Unusable()):
            continue
        del found.strangers[file]
    return found


def _look_at(file: Path, found: Survey) -> None:
    uid = ""
    try:
        header = read_header(file)
        if header is None:
            found.strangers[file] = str(Unusable())
            return
        if "PixelData" in header or "Rows" in header:  # else the UID itself may be cut short
            uid = text(header, "SeriesInstanceUID")
        if (modality := _modality(header)) != "CT":
            found.other_modalities.add(modality)
        elif _is_slice(header):
            found.frames += list(frames_of(header, file))
            return
        found.passed_over[uid] += 1
    except GloReDiError as error:
        found.damaged[file] = Damage(uid, error)
    except Exception as error:  # pydicom raises many kinds, and their text can quote the header
        if isinstance(error, OSError) and error.strerror:
            found.strangers[file] = f"cannot be read: {error.strerror}"
        else:
            fault = error if isinstance(error, Unusable) else Unusable()
            found.damaged[file] = Damage(uid, refusal(file, fault))


def has_siblings(frame: DicomFrame) -> bool:
    """Whether the files next to this one, in name order, hold more of its series."""
    try:
        names = sorted(frame.file.parent.iterdir())
    except OSError:
        return False
    at = bisect(names, frame.file)
    nearby = [
        file
        for file in names[max(at - 2, 0) : at + 1]
        if file != frame.file and os.path.isfile(file)
    ]
    return any(
        series_key(one) == series_key(frame) and one.position != frame.position
        for one in survey(nearby).frames
    )


def _pattern(file: Path) -> Path:
    return file.with_name(re.sub(r"[0-9a-fA-F-]{8,}|\d+", "0", file.name))


def storage_class(header: Dataset) -> str:
    return text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID")


def _modality(header: Dataset) -> str:
    kind, stated = storage_class(header), text(header, "Modality").upper()
    if kind in _MR_CLASSES:
        return "MR"
    is_vague = stated == "OT" or "PixelData" not in header
    return "CT" if not stated or (is_vague and kind in _CT_CLASSES) else stated


def _is_slice(header: Dataset) -> bool:
    if "LOCALIZER" in text(header, "ImageType").upper() or number(header, "SamplesPerPixel", 1) > 1:
        return False
    kind = storage_class(header)
    if kind in _CT_CLASSES:
        return True
    if "PixelData" not in header and "Rows" not in header:  # it may end inside its class's UID
        return _CT_CLASSES[0].startswith(kind) and "DirectoryRecordSequence" not in header
    placed = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
    return placed or (frame_count(header) > 1 and "PixelSpacing" in header)


@quietly()
def sort_into_series(frames: Iterable[DicomFrame]) -> list[Series]:
    found = []
    for own, notes in _regrouped(list(grouped(frames, series_key).values())):
        stacks = [one for same in by_grid(own) for one in stacks_of(Series(same, notes=notes))]
        found += stacks
        _doubt_strays(stacks)
        for stack in stacks:
            stack.uid = own[0].source.uid or "none"
    for uid, stacks in grouped(found, lambda stack: stack.uid).items():
        named = stacks if len(stacks) > 1 else stacks[0].parts
        for place, stack in enumerate(named, 1):
            stack.uid = f"{uid}#{place}"
    return found


def series_key(frame: DicomFrame) -> tuple[str, ...]:
    """Anonymisers blank UIDs, or give every patient the same ones."""
    source = frame.source
    return (source.uid, source.patient, *(() if source.uid else (source.study, source.number)))


def _regrouped(
    groups: list[list[DicomFrame]],
) -> list[tuple[list[DicomFrame], tuple[str, ...]]]:
    """Finds the stacks of images that each have a series UID of their own."""
    whole = [list(own) for own in groups if len(own) > 1]
    sizes = [len(own) for own in whole]
    strays: list[DicomFrame] = []
    for frame in (own[0] for own in groups if len(own) == 1):
        home = next((own for own in whole if _fills_a_gap(frame, own)), strays)
        home.append(frame)
    for same in (
        same
        for own in grouped(strays, lambda one: one.source.patient).values()
        for same in by_grid(own)
    ):
        alike = list(grouped(same, lambda frame: frame.source[2:]).values())
        for own in [same] if len(alike) == len(same) and Series(same).is_even else alike:
            is_stack = any(own[0].source[2:]) or Series(own).is_even
            for part in [own] if is_stack else [[frame] for frame in own]:
                whole.append(part)
                sizes.append(1)
    note = "Slices with different series UIDs, or a blank ID, fit together and were read as one."
    return [
        (own, (note,) if len(own) > size else ()) for own, size in zip(whole, sizes, strict=True)
    ]


def _fills_a_gap(frame: DicomFrame, others: list[DicomFrame]) -> bool:
    own, other = frame.source, others[0].source
    is_related = own.uid == other.uid or (own.study and own.number and own[2:4] == other[2:4])
    if not is_related or (own.patient and own.patient != other.patient):
        return False
    same = [one for one in others if one.grid.matches(frame.grid)]
    return bool(same) and len(Series([*same, frame]).places) > len(Series(same).places)


def _doubt_strays(stacks: list[Series]) -> None:
    """A lone image on another grid, where its stack has no slice, is one of that stack's slices."""
    lone = [stack.frames[0] for stack in stacks if len(stack.places) == 1]
    for stack in (stack for stack in stacks if len(stack.places) > 1):
        for frame in lone:
            is_parallel = abs(frame.grid.normal @ stack.grid.normal) > 0.9
            distance = np.abs(stack.heights - stack.grid.normal @ frame.position).min()
            if is_parallel and distance > stack.tolerance_mm and not frame.grid.matches(stack.grid):
                has = f"has {frame.grid}, and the other slices have {stack.grid}"
                if frame.grid._replace(orientation=stack.grid.orientation).matches(stack.grid):
                    has = "is turned against the other slices"
                stack.doubt = f"The DICOM file {frame.file} {has}."
