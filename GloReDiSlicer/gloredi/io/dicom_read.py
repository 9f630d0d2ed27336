"""A DICOM series as a volume, with every slice where its header puts it."""

from collections import defaultdict

import numpy as np
import SimpleITK as sitk

from gloredi.errors import GloReDiError
from gloredi.io.dicom_series import Frame, Series
from gloredi.io.itk import itk_errors, itk_name
from gloredi.volume import Volume, check_shape


def read_series(series: Series) -> Volume:
    grid, frames = series.grid, series.frames
    check_shape((len(frames), grid.rows, grid.columns))
    if series.is_inverted:
        raise GloReDiError(
            "The series is stored inverted (MONOCHROME1). Export it again as MONOCHROME2."
        )
    if series.repeats_a_position:
        raise GloReDiError(
            "The series has several images at one position, and nothing tells them apart. "
            "Put the files of one pass in a folder of their own."
        )
    positions = np.array([frame.position for frame in frames])
    axes = np.reshape(grid.orientation, (2, 3)) * np.array(grid.spacing_mm)[::-1, None]
    return Volume.placed(_voxels(series), axes, positions, series.thickness_mm, frames[0].file)


def _voxels(series: Series) -> np.ndarray:
    """As int16 unless some value needs more."""
    plane = series.grid.rows, series.grid.columns
    voxels: np.ndarray = np.empty((len(series.frames), *plane), np.int16)
    by_file: dict[object, list[tuple[int, Frame]]] = defaultdict(list)
    for k, frame in enumerate(series.frames):
        by_file[frame.file].append((k, frame))
    for file in series.files:
        with itk_errors(f"The DICOM file {file} cannot be decoded. Copy or export it again."):
            image = sitk.ReadImage(itk_name(file), imageIO="GDCMImageIO")
        decoded = sitk.GetArrayViewFromImage(image).reshape(-1, *plane)
        for k, frame in by_file[file]:
            hu = decoded[frame.number]
            if frame.rescale != frame.first_rescale:  # GDCM applies the first frame's to all
                stored = (hu - frame.first_rescale[1]) / frame.first_rescale[0]
                hu = stored * frame.rescale[0] + frame.rescale[1]
            if voxels.dtype == np.int16 and (hu.astype(np.int16) != hu).any():
                voxels = voxels.astype(np.float32)
            voxels[k] = hu
    return voxels
