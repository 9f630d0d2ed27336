"""Finding the CT stacks among files, from their DICOM headers."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.misc import is_dicom

from gloredi.errors import GloReDiError
from gloredi.settings import SERIES

_UNDEFINED_LENGTH = 0xFFFFFFFF
_CT_CLASSES = (
    "1.2.840.10008.5.1.4.1.1.2",
    "1.2.840.10008.5.1.4.1.1.2.1",
    "1.2.840.10008.5.1.4.1.1.2.2",
)
_PIXEL_DATA = 0x7FE00010
_PREAMBLE_BYTES = 132
_SAME_PLACE_MM = 1e-3


@contextmanager
def quietly() -> Iterator[None]:
    """Pydicom warns of every irregular value, and quotes it, whether or not it names a person."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class Frame(NamedTuple):
    """One image of a file."""

    file: Path
    number: int
    position: tuple[float, ...]
    rescale: tuple[float, float]
    """Slope and intercept."""
    first_rescale: tuple[float, float]
    acquisition: str


class Grid(NamedTuple):
    rows: int
    columns: int
    spacing_mm: tuple[float, ...]
    """Between rows, and between columns."""
    orientation: tuple[float, ...]

    def matches(self, other: "Grid") -> bool:
        return np.allclose(np.hstack(self), np.hstack(other), rtol=0, atol=1e-3)

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.orientation[:3], self.orientation[3:])


@dataclass
class Series:
    """Parallel CT images on one grid, in order along their normal."""

    uid: str
    """The series' UID, followed by #1, #2, ... if it holds several stacks."""
    grid: Grid
    thickness_mm: float
    number: str
    patient: str
    is_inverted: bool
    frames: list[Frame] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(frame.file for frame in self.frames))

    @property
    def repeats_a_position(self) -> bool:
        heights = np.array([frame.position for frame in self.frames]) @ self.grid.normal
        return bool((np.diff(heights) < _SAME_PLACE_MM).any())

    def __str__(self) -> str:
        images = f"{len(self.frames)} of {self.grid.columns}x{self.grid.rows}"
        return f"{self.uid} (series number {self.number or 'none'}, images: {images})"


@dataclass
class Survey:
    series: list[Series] = field(default_factory=list)
    other_modalities: set[str] = field(default_factory=set)
    damaged: dict[Path, str] = field(default_factory=dict)
    """Files that cannot be used, each with the UID of its series, or "" if that is lost too."""
    unplaced: set[Path] = field(default_factory=set)
    """Those of them that are whole, but do not say where their pixels lie."""

    def check_whole(self, series: Series | None) -> None:
        """A damaged file may be a slice of `series`, which would then silently lack it."""
        for file, uid in self.damaged.items():
            if series is None or uid in ("", series.uid.partition("#")[0]):
                fault = "is truncated or damaged"
                if file in self.unplaced:
                    fault = "lacks its pixel spacing, orientation or position"
                raise GloReDiError(f"The DICOM file {file} {fault}. Export it again, or remove it.")


@quietly()
def survey(files: Iterable[Path]) -> Survey:
    """Localizers, reports, repeated copies and files that are not DICOM are passed over."""
    found = Survey()
    by_uid: dict[str, list[Series]] = defaultdict(list)
    seen, stubs = set(), []
    for file in files:
        uid, is_whole = "", False
        try:
            header = read_header(file)
            if header is None:
                if file.stat().st_size < _PREAMBLE_BYTES and not any(file.read_bytes()[:128]):
                    stubs.append(file)
                continue
            if (header.get("Modality") or "CT") != "CT":
                found.other_modalities.add(str(header.Modality))
                continue
            if not _is_ct_image(header):
                continue
            if "PixelData" in header or "Rows" in header:  # else the UID itself may be cut short
                uid = str(header.get("SeriesInstanceUID", ""))
            _check_complete(header, file)
            is_whole = True
            for frame, grid, thickness_mm in _frames(header, file):
                identity = uid, header.get("SOPInstanceUID") or file, frame.number, frame.position
                if identity in seen:
                    continue
                seen.add(identity)
                series = next((one for one in by_uid[uid] if one.grid.matches(grid)), None)
                if series is None:
                    number, patient = (
                        str(header.get(k) or "") for k in ("SeriesNumber", "PatientID")
                    )
                    inverted = header.get("PhotometricInterpretation") == "MONOCHROME1"
                    series = Series(uid, grid, thickness_mm, number, patient, inverted)
                    by_uid[uid].append(series)
                series.frames.append(frame)
        except Exception:  # pydicom raises many kinds, and their text can quote the header
            found.damaged[file] = uid
            if is_whole:
                found.unplaced.add(file)
    for candidates in by_uid.values():
        stacks = [stack for series in candidates for stack in _phases(series)]
        for place, stack in enumerate(stacks, 1):
            stack.uid += f"#{place}" if len(stacks) > 1 else ""
        found.series += stacks
    # An empty file that is named like the slices beside it is a copy that failed.
    uids = {_pattern(file): one.uid.partition("#")[0] for one in found.series for file in one.files}
    found.damaged |= {file: uids[_pattern(file)] for file in stubs if _pattern(file) in uids}
    return found


def _pattern(file: Path) -> Path:
    return file.with_name(re.sub(r"\d+", "0", file.name))


def read_header(file: Path) -> pydicom.Dataset | None:
    """None if the file is not DICOM. Pixels stay on disk."""
    if not is_dicom(file):
        # Older exports have no preamble, and begin with an element of group 2 or 8.
        with file.open("rb") as stream:
            if stream.read(2) not in (b"\x02\x00", b"\x08\x00"):
                return None
    header = pydicom.dcmread(file, defer_size=1024, force=True)
    return header if header.preamble is not None or "SOPClassUID" in header else None


def _is_ct_image(header: pydicom.Dataset) -> bool:
    if "LOCALIZER" in header.get("ImageType", ()):
        return False
    kind = header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
    placed = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
    cut_short = (
        "Modality" not in header
        and "PixelData" not in header
        and "DirectoryRecordSequence" not in header
    )
    return header.get("SamplesPerPixel", 1) == 1 and (kind in _CT_CLASSES or placed or cut_short)


def _check_complete(header: pydicom.Dataset, file: Path) -> None:
    """GDCM would fill a gap with zeros. Pydicom drops compressed pixels that lack an end."""
    pixels: Any = next(raw for raw in header.values() if raw.tag == _PIXEL_DATA)  # still on disk
    deflated = getattr(header.file_meta.get("TransferSyntaxUID"), "name", "").startswith("Deflated")
    if pixels.length != _UNDEFINED_LENGTH and not deflated:
        needed = header.Rows * header.Columns * int(header.get("NumberOfFrames") or 1)
        available = min(pixels.length, file.stat().st_size - pixels.value_tell)
        if available < needed * header.BitsAllocated // 8:
            raise EOFError


def _frames(header: pydicom.Dataset, file: Path) -> Iterable[tuple[Frame, Grid, float]]:
    first_rescale = None
    shared = list(header.get("SharedFunctionalGroupsSequence", []))
    for number, own in enumerate(header.get("PerFrameFunctionalGroupsSequence") or [None]):
        groups = shared if own is None else [own, *shared]

        def value(group: str, keyword: str, groups: list[Any] = groups) -> Any:
            holders = [*(g[group][0] for g in groups if g.get(group)), header]
            return next((h.get(keyword) for h in holders if h.get(keyword) not in (None, "")), None)

        grid = Grid(
            int(header.Rows),
            int(header.Columns),
            tuple(map(float, value("PixelMeasuresSequence", "PixelSpacing"))),
            tuple(map(float, value("PlaneOrientationSequence", "ImageOrientationPatient"))),
        )
        slope = value("PixelValueTransformationSequence", "RescaleSlope")
        intercept = value("PixelValueTransformationSequence", "RescaleIntercept")
        rescale = float(slope or 1), float(intercept or 0)
        first_rescale = first_rescale or rescale
        frame = Frame(
            file,
            number,
            tuple(map(float, value("PlanePositionSequence", "ImagePositionPatient"))),
            rescale,
            first_rescale,
            str(
                value("FrameContentSequence", "TemporalPositionIndex")
                or header.get("AcquisitionNumber")
            ),
        )
        numbers = np.hstack([*grid.spacing_mm, *grid.orientation, *frame.position])
        if len(numbers) != 11 or len(frame.position) != 3 or not np.isfinite(numbers).all():
            raise ValueError
        try:
            thickness_mm = abs(float(value("PixelMeasuresSequence", "SliceThickness")))
        except (TypeError, ValueError):  # it matters only to a lone slice
            thickness_mm = 1
        yield frame, grid, thickness_mm or 1


def _phases(series: Series) -> list[Series]:
    """Several passes over the same positions, as of contrast phases, are separate stacks."""
    normal = series.grid.normal
    series.frames.sort(key=lambda frame: float(normal @ frame.position))
    phases: dict[str, list[Frame]] = defaultdict(list)
    for frame in series.frames:
        phases[frame.acquisition].append(frame)
    changes = sum(a.acquisition != b.acquisition for a, b in pairwise(series.frames))
    # Acquisitions that follow each other along the body change over once each, and are one stack.
    interleaved = changes > max(len(phases), len(series.frames) / 2)
    if (series.repeats_a_position or interleaved) and min(map(len, phases.values())) > 1:
        return [replace(series, frames=phases[name]) for name in sorted(phases)]
    return [series]


def main_stacks(series: list[Series]) -> list[Series]:
    """Beside a real stack, a patient's single images are previews or bolus tracking."""
    scanned = {one.patient for one in series if len(one.frames) > 1}
    return [one for one in series if len(one.frames) > 1 or one.patient not in scanned]


def choose(found: Survey, uid: str | None, place: Path) -> Series:
    candidates = main_stacks(found.series)
    if uid is not None:
        candidates = [one for one in found.series if uid in (one.uid, one.uid.partition("#")[0])]
        candidates = main_stacks(candidates)
    if len(candidates) == 1:
        found.check_whole(candidates[0])
        return candidates[0]
    if found.series:
        problem = "several CT series" if candidates else f"no CT series {uid}"
        listing = "".join(f"\n  {one}" for one in candidates or found.series)
        raise GloReDiError(
            f"{place} holds {problem}. Use {SERIES.mention()} to choose one:{listing}"
        )
    found.check_whole(None)
    if found.other_modalities:
        modalities = ", ".join(sorted(found.other_modalities))
        raise GloReDiError(f"{place} holds DICOM of the modality {modalities}, but no CT slices.")
    raise GloReDiError(
        f"{place} holds no CT slices. Give a NRRD, NIfTI or MetaImage file, or CT in DICOM that "
        "is more than a localizer."
    )
