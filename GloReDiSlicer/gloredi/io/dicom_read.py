"""A DICOM series as a volume, with every slice where its header puts it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.dicom_frames import DicomFrame
from gloredi.io.dicom_headers import quietly
from gloredi.io.dicom_stacks import Series
from gloredi.io.dicom_values import decode, refusal
from gloredi.volume import Volume, check_shape

_OTHER_UNITS = re.compile(r"(?i)^(OD|EDW?|PCT|%|Z|MGML)$|Z.?EFF|EFF.*Z|G/(ML|CM|CC)")
"""Optical and electron density, per cent, effective atomic number, and concentrations."""


@quietly()
def read_series(series: Series) -> Volume:
    grid, frames = series.grid, series.frames
    check_shape((len(frames), grid.rows, grid.columns))
    if len(frames) > len(series.places) == 1:
        raise GloReDiError(
            f"All {len(frames)} images of the series give one position (ImagePositionPatient), so "
            "they make no volume. Give a single file, or export the series again."
        )
    if repeated := next((same for same in series.places if len(same) > 1), None):
        names = " and ".join(dict.fromkeys(frame.file.name for frame in repeated[:2]))
        raise GloReDiError(
            f"The series has several images at one position (in {names}). They differ, and no "
            "tag tells them apart. Put the files of one pass in a folder of their own."
        )
    _check_units(frames)
    voxels, notes = _voxels(series)
    positions = np.array([frame.position for frame in frames])
    volume = Volume.placed(voxels, grid.axes, positions, frames[0].thickness_mm, frames[0].file)
    notes += dict.fromkeys(frame.assumed for frame in frames if frame.assumed)
    return replace(volume, notes=(*series.notes, *notes, *_misfits(series), *_gaps(volume)))


def _check_units(frames: list[DicomFrame]) -> None:
    if unit := next((one.unit for one in frames if _OTHER_UNITS.search(one.unit)), None):
        raise GloReDiError(
            f"The series' values are in {unit}, not in Hounsfield units, as in a material map. "
            "Choose the conventional CT series."
        )
    bare = [frame for frame in frames if frame.rescale is None]
    if bare and any(frame.rescale not in (None, (1, 0)) for frame in frames):
        raise refusal(bare[0].file, "lacks the RescaleIntercept that the other slices have")


def _voxels(series: Series) -> tuple[np.ndarray, list[str]]:
    """As int16 unless some value needs more."""
    places = {frame: k for k, frame in enumerate(series.frames)}
    by_file: dict[Path, list[DicomFrame]] = defaultdict(list)
    for frame in series.frames:
        by_file[frame.file].append(frame)
    voxels, kept = np.empty(0, np.int16), 0
    for frame, hu, like_padding, is_inverted in (
        one for own in by_file.values() for one in decode(own)
    ):
        if not voxels.size:  # only now has the header's claim been borne out
            voxels = np.empty((len(places), *hu.shape), np.int16)
        # MONOCHROME1 asks a viewer to invert the greys, and some exporters invert the values too.
        if is_inverted and np.median([hu[0], hu[-1]]) > -500:
            raise GloReDiError(
                "The series is stored inverted (MONOCHROME1). Export it again as MONOCHROME2."
            )
        if voxels.dtype == np.int16 and (hu.clip(-32768, 32767).astype(np.int16) != hu).any():
            voxels = voxels.astype(np.float32)
        voxels[places[frame]] = hu
        kept += like_padding
    note = f"{kept} voxels inside the field have the value declared as padding, and were kept."
    return voxels, [note] if kept else []


def _misfits(series: Series) -> list[str]:
    """Slices whose rounded spacing or orientation moves their far corner noticeably."""
    grid = series.grid
    reach = np.array([grid.columns, grid.rows]) / min(grid.spacing_mm)
    others = [frame.grid for frame in series.frames if frame.grid != grid]
    worst = max(
        (reach @ np.linalg.norm(one.axes - grid.axes, axis=1) for one in set(others)), default=0
    )
    note = (
        f"The pixel spacing or orientation of {len(others)} of the slices differs slightly. They "
        f"were put on the others' grid, which moves a corner by up to {worst:.1f} pixels."
    )
    return [note] if worst >= 0.25 else []


def _gaps(volume: Volume) -> list[str]:
    if volume.origins is None:
        return []
    steps = np.linalg.norm(np.diff(volume.origins, axis=0), axis=1)
    note = f"The slices are unevenly spaced, {steps.min():.3g} to {steps.max():.3g} mm apart."
    if steps.max() > 1.5 * np.sort(steps)[(len(steps) - 1) // 2]:
        note += f" Some may be missing after slice {steps.argmax()}."
    return [note]
