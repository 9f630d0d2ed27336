"""NIfTI through NiBabel. ITK would turn NaN and a truncated end into zeros, and drop a shear."""

import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from gloredi.errors import GloReDiError
from gloredi.io.shapes import spatial_shape, unreadable
from gloredi.volume import RAS_TO_LPS, Volume

_MM_PER_UNIT = {"meter": 1000, "micron": 0.001}


def read_nifti(path: Path) -> Volume:
    try:
        image: Any = nibabel.load(path, mmap=False)
        shape = spatial_shape(path, image.shape, len(image.get_data_dtype().names or "1"))
        stored = image.dataobj.get_unscaled().reshape(shape, order="F").T
    except (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError) as error:
        raise GloReDiError(unreadable(path)) from error
    if (image.dataobj.slope, image.dataobj.inter) != (1, 0):
        stored = stored.astype(np.float32)
        stored *= image.dataobj.slope
        stored += image.dataobj.inter
    affine = RAS_TO_LPS @ image.affine
    affine[:3] *= _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1)
    return Volume(stored, affine)


def write_nifti(volume: Volume, path: Path) -> None:
    affine = RAS_TO_LPS @ volume.affine
    image = nibabel.Nifti1Image(volume.voxels.T, affine, dtype=volume.voxels.dtype)
    image.header.set_xyzt_units("mm")
    image.set_sform(affine, "scanner")
    # A qform cannot hold a shear, and a reader that prefers it would misplace the slices.
    image.set_qform(
        None if volume.is_sheared else affine, "unknown" if volume.is_sheared else "scanner"
    )
    nibabel.save(image, path)
