"""From a DICOM file's stored values to Hounsfield units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.io.dicom_frames import DicomFrame, frames_of
from gloredi.io.dicom_headers import Unusable, number, quietly, read_header, text, value
from gloredi.io.dicom_pixels import stored_frames, without_spare_bits
from gloredi.volume import Volume


class Decoded(NamedTuple):
    frame: DicomFrame
    hu: np.ndarray
    like_padding: int
    """How many pixels have the padding's value, but lie inside the field and were kept."""
    is_inverted: bool


def refusal(file: Path, fault: object) -> GloReDiError:
    return GloReDiError(f"The DICOM file {file} {fault}. Export it again, or remove it.")


def decode(frames: Sequence[DicomFrame]) -> Iterator[Decoded]:
    """Frames of one file, with its declared padding turned into air."""
    file, by_number = frames[0].file, {frame.number: frame for frame in frames}
    try:
        header = read_header(file)
        if header is None:
            raise Unusable
        is_inverted = text(header, "PhotometricInterpretation") == "MONOCHROME1"
        for index, words in stored_frames(header, by_number):
            stored = without_spare_bits(words, header)
            hu, kept = _hu(stored, by_number[index], header), 0
            # Values stored 1024 too high have their air at 0, and must still be seen to.
            if (limits := _padding_range(header)) is not None and (limits[0] or hu.min() < 0):
                kept = _pad_with_air(hu, _within(words, limits) | _within(stored, limits))
            yield Decoded(by_number[index], hu, kept, is_inverted)
    except (GloReDiError, MemoryError, OSError):
        raise
    except Exception as error:  # pydicom raises many kinds, and their text can quote the header
        raise refusal(file, error if isinstance(error, Unusable) else Unusable()) from error


@quietly()
def without_padding(volume: Volume, file: Path | None) -> Volume:
    """For a volume that another reader, such as Slicer's, made from the series of `file`."""
    try:
        if file is None or (header := read_header(file)) is None:
            return volume
        limits, frame = _padding_range(header), next(frames_of(header, file))
    except (OSError, Unusable):  # that reader has coped, and there is no more to learn
        return volume
    if limits is None or (ends := np.sort(_hu(np.array(limits), frame, header)))[1] <= AIR_HU:
        return volume
    voxels = volume.voxels.astype(np.promote_types(volume.voxels.dtype, np.int16))
    for hu in voxels:
        _pad_with_air(hu, _within(hu, ends.tolist()))
    return replace(volume, voxels=voxels)


def _hu(stored: np.ndarray, frame: DicomFrame, header: Dataset) -> np.ndarray:
    if frame.rescale is None and (tables := value(header, "ModalityLUTSequence")):
        table, first = tables[0].LUTData, int(tables[0].LUTDescriptor[1])
        table = np.frombuffer(table, "<u2") if isinstance(table, bytes) else np.array(table)
        return table.take(stored.astype(np.intp) - first, mode="clip").astype(np.float32)
    slope, intercept = frame.rescale or (1, 0)
    if slope % 1 or intercept % 1 or stored.itemsize > 2:
        return (stored * float(slope) + intercept).astype(np.float32)
    return stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)


def _padding_range(header: Dataset) -> tuple[int, int] | None:
    """The least and the greatest stored value that the file declares to be padding."""
    ends = []
    for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit"):
        if (end := number(header, keyword)) is not None:
            # Files often give it as unsigned for signed pixels, or the reverse.
            shift = 2**15 if number(header, "PixelRepresentation") else 0
            ends.append((int(end) + shift) % 2**16 - shift)
        elif not ends:
            return None
    return min(ends), max(ends)


def _within(values: np.ndarray, limits: Sequence[float]) -> np.ndarray:
    return (values >= limits[0]) & (values <= limits[1])


def _pad_with_air(hu: np.ndarray, declared: np.ndarray) -> int:
    """Padding reaches in from a slice's edge. Metal that saturates at the same value does not.

    Changes `hu` in place, and returns the number of `declared` pixels that it kept.
    """
    bright = declared & (hu > AIR_HU)
    if not bright.any():
        return 0
    views = [declared, declared[::-1], declared.T, declared.T[::-1]]
    edge = np.concatenate([view[0] for view in views])
    in_corner = any(view[0, :3].all() or view[0, -3:].all() for view in views)
    if edge.mean() < 0.1 and not in_corner:  # then a noisy pixel at the edge has it by chance
        return int(bright.sum())
    outside = np.zeros_like(declared)
    for view, found in zip(
        views, [outside, outside[::-1], outside.T, outside.T[::-1]], strict=True
    ):
        found |= np.logical_and.accumulate(view)
    hu[outside & bright] = AIR_HU
    return int((bright & ~outside).sum())
