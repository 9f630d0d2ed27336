"""The images of one DICOM file: where each lies, what its values mean, and what it belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset

from gloredi.io.dicom_headers import Unusable, number, numbers, text, value
from gloredi.io.dicom_pixels import check_complete, frame_count

PHASE_TAGS = {
    "cardiac phase": ("CardiacSynchronizationSequence", "NominalPercentageOfCardiacPhase"),
    "trigger delay": ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
    "respiratory phase": (
        "RespiratorySynchronizationSequence",
        "NominalPercentageOfRespiratoryPhase",
    ),
    "time point": ("FrameContentSequence", "TemporalPositionIndex"),
    "temporal position": ("", "TemporalPositionIdentifier"),
    "phase": ("", "PhaseNumber"),
    "keV": ("MultienergyCTCharacteristicsSequence", "MonoenergeticEnergyEquivalent"),
    "kernel": ("CTReconstructionSequence", "ConvolutionKernel"),
    "kVp": ("CTXRayDetailsSequence", "KVP"),
}
"""Images of one place that differ in these are never one stack. Each has its functional group."""
PASS_TAGS = {
    "acquisition": ("", "AcquisitionNumber"),
    "frame acquisition": ("FrameContentSequence", "FrameAcquisitionNumber"),
    "stack": ("FrameContentSequence", "StackID"),
    "image type": ("CTImageFrameTypeSequence", "ImageType"),
    "thickness": ("PixelMeasuresSequence", "SliceThickness"),
}
"""These also change from one part of the body to the next."""
TIME_TAGS = {
    "trigger time": ("", "TriggerTime"),
    "acquisition time": ("", "AcquisitionTime"),
    "frame time": ("FrameContentSequence", "FrameAcquisitionDateTime"),
    "content time": ("", "ContentTime"),
}
"""These may change with every slice."""
FREE_TAGS = {
    "description": ("", "SeriesDescription"),
    "comment": ("", "ImageComments"),
    "scan options": ("", "ScanOptions"),
}
"""Some makers name the phase only here. Free text may name a patient, and is never shown."""
_RESCALE = "PixelValueTransformationSequence"


class Grid(NamedTuple):
    rows: int
    columns: int
    spacing_mm: tuple[float, ...]
    """Between rows, and between columns."""
    orientation: tuple[float, ...]

    def matches(self, other: "Grid") -> bool:
        """Whether they differ by no more than rounding."""
        if self == other or self[:2] != other[:2]:
            return self == other
        scales = [*self.spacing_mm, *[1] * 6]
        return all(
            abs(a - b) <= 2e-3 * scale
            or (
                abs(a - b) <= 1e-2 * scale
                and any(round(a, n) == b or round(b, n) == a for n in (2, 3, 4))
            )
            for a, b, scale in zip(self._numbers, other._numbers, scales, strict=True)
        )

    @property
    def _numbers(self) -> tuple[float, ...]:
        return (*self.spacing_mm, *self.orientation)

    @property
    def axes(self) -> np.ndarray:
        """One step along a row, and one down a column."""
        directions = np.reshape(self.orientation, (2, 3))
        lengths = np.linalg.norm(directions, axis=1) / self.spacing_mm[::-1]
        return directions / lengths[:, None]

    @property
    def normal(self) -> np.ndarray:
        across = np.cross(self.orientation[:3], self.orientation[3:])
        return across / np.linalg.norm(across)

    def __str__(self) -> str:
        mm = " x ".join(f"{one:g}" for one in dict.fromkeys(self.spacing_mm[::-1]))
        return f"{self.columns}x{self.rows} pixels of {mm} mm"


class Source(NamedTuple):
    """The series that an image says it belongs to."""

    uid: str
    patient: str
    study: str
    number: str
    frame_of_reference: str


@dataclass(frozen=True, eq=False)
class DicomFrame:
    """One image of a file."""

    file: Path
    number: int
    source: Source
    grid: Grid
    position: tuple[float, ...]
    thickness_mm: float
    rescale: tuple[float, float] | None
    """Slope and intercept, if it has them."""
    unit: str
    instance: float | None
    tags: dict[str, str]
    """By their names in `PHASE_TAGS` and the tables after it, where they have a value."""
    assumed: str | None
    """What the header left to be guessed."""


class _Tags:
    """A frame's values: its own, else those shared by the file's frames, else the file's."""

    def __init__(self, header: Dataset, own: Dataset | None) -> None:
        self._header, self._own = header, [] if own is None else [own]
        self._shared = list(value(header, "SharedFunctionalGroupsSequence") or [])

    def get(self, group: str, keyword: str, own_only: bool = False) -> Any:
        holders = self._own if own_only else self._own + self._shared
        items = [item for one in holders if group for item in (value(one, group) or [])[:1]]
        found = (value(one, keyword) for one in (items if own_only else [*items, self._header]))
        return next((one for one in found if one is not None), None)

    def needed(self, group: str, keyword: str, count: int, name: str) -> tuple[float, ...]:
        found = numbers(self.get(group, keyword))
        if keyword == "PixelSpacing":
            found = (found * 2)[:2] if found and min(found) > 0 and len(found) <= 2 else ()
        if len(found) != count:
            raise Unusable(f"lacks its {name}: {keyword} is missing or not valid")
        return found


def frames_of(header: Dataset, file: Path) -> Iterator[DicomFrame]:
    check_complete(header, file)
    count = frame_count(header)
    groups = value(header, "PerFrameFunctionalGroupsSequence") or [None] * count
    if len(groups) != count:
        raise Unusable(f"holds {count} frames, but describes {len(groups)}")
    keywords = "SeriesInstanceUID PatientID StudyInstanceUID SeriesNumber FrameOfReferenceUID"
    source = Source(*(text(header, keyword) for keyword in keywords.split()))
    every = [_Tags(header, own) for own in groups]
    where = "PlanePositionSequence", "ImagePositionPatient"
    placed = [tags.get(*where, own_only=True) is not None for tags in every]
    if any(placed) and not all(placed):
        raise Unusable(f"lacks the position of its frame {placed.index(False) + 1}")
    offsets, assumed = ([0.0] * count, None) if any(placed) else _offsets(header, every[0], count)
    for index, (tags, offset) in enumerate(zip(every, offsets, strict=True)):
        grid = _grid(header, tags)
        is_adrift = assumed is not None and tags.get(*where) is None
        position = (0.0,) * 3 if is_adrift else tags.needed(*where, 3, "position")
        if offset:
            position = tuple((position + offset * grid.normal).tolist())
        thickness = numbers(tags.get("PixelMeasuresSequence", "SliceThickness"))
        named = (PHASE_TAGS | PASS_TAGS | TIME_TAGS | FREE_TAGS).items()
        yield DicomFrame(
            file,
            index,
            source,
            grid,
            position,
            abs(thickness[0]) if any(thickness) else 1,  # it matters only to a lone slice
            _rescale(tags),
            str(tags.get(_RESCALE, "RescaleType") or ""),
            number(header, "InstanceNumber"),
            {name: _word(found) for name, tag in named if (found := tags.get(*tag)) is not None},
            assumed,
        )


def _word(found: Any) -> str:
    """The same for 40 and 40.0."""
    return " ".join(f"{one:.15g}" for one in numbers(found)) or str(found)


def _grid(header: Dataset, tags: _Tags) -> Grid:
    spacing = tags.needed("PixelMeasuresSequence", "PixelSpacing", 2, "pixel spacing")
    way = tags.needed("PlaneOrientationSequence", "ImageOrientationPatient", 6, "orientation")
    a, b = way[:3], way[3:]
    if sum((a[i - 1] * b[i] - a[i] * b[i - 1]) ** 2 for i in range(3)) < 0.01:
        raise Unusable("lacks its orientation: ImageOrientationPatient spans no plane")
    return Grid(int(header.Rows), int(header.Columns), spacing, way)


def _rescale(tags: _Tags) -> tuple[float, float] | None:
    stated = [tags.get(_RESCALE, keyword) for keyword in ("RescaleSlope", "RescaleIntercept")]
    if any(one is not None and not numbers(one) for one in stated):
        raise Unusable("has a RescaleSlope or RescaleIntercept that is no number")
    slope, intercept = ((numbers(one) or [None])[0] for one in stated)
    return None if intercept is None and slope in (None, 1) else (slope or 1, intercept or 0)


def _offsets(header: Dataset, tags: _Tags, count: int) -> tuple[list[float], str | None]:
    """How far along the normal each frame lies from the first, where none has a position."""
    if count == 1:
        return [0.0], None
    note = "The frames have no positions of their own, and were stacked in order by their {}."
    for keyword in ("GridFrameOffsetVector", "SliceLocationVector"):
        if len(found := numbers(value(header, keyword))) == count:
            return [one - found[0] for one in found], note.format(keyword)
    for keyword in ("SpacingBetweenSlices", "SliceThickness"):
        if any(found := numbers(tags.get("PixelMeasuresSequence", keyword))):
            return [index * found[0] for index in range(count)], note.format(keyword)
    raise Unusable(f"holds {count} frames, and gives neither their positions nor their spacing")
