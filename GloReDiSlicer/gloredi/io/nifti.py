"""NIfTI through NiBabel. ITK would turn NaN and a truncated end into zeros, and drop a shear."""

import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from gloredi.errors import GloReDiError
from gloredi.io.shapes import spatial_shape, unreadable
from gloredi.volume import RAS_TO_LPS, Volume

_SCANNER = 1
_MM_PER_UNIT = {1: 1000, 3: 0.001}
"""By the header's codes for metres and micrometres."""


# NiBabel would print its remarks on a header beside our one message.
nibabel.imageglobals.logger.disabled = True


def read_nifti(path: Path) -> Volume:
    try:
        with ImageOpener(str(path)) as file:  # nibabel.load fails on a suffix of mixed case
            is_wide = nibabel.Nifti2Header.may_contain_header(file.read(540))
            file.seek(0)
            kind: Any = nibabel.Nifti2Image if is_wide else nibabel.Nifti1Image
            image = kind.from_file_map(kind.make_file_map({"image": file.fobj}), mmap=False)
            shape = spatial_shape(path, image.shape, len(image.get_data_dtype().names or "1"))
            stored = image.dataobj.get_unscaled().reshape(shape, order="F").T
    except (OSError, EOFError, ValueError, zlib.error, WrapStructError, HeaderDataError) as error:
        raise GloReDiError(unreadable(path)) from error
    if (image.dataobj.slope, image.dataobj.inter) != (1, 0):
        stored = stored.astype(np.float32)
        stored *= image.dataobj.slope
        stored += image.dataobj.inter
    affine = _placement(image.header)
    affine[:3] *= _MM_PER_UNIT.get(int(image.header["xyzt_units"]) & 7, 1)
    return Volume(stored, affine)


def _placement(header: Any) -> np.ndarray:
    """The matrix that ITK, and so Slicer, chooses from the two that a file may hold."""
    if header["sform_code"] == _SCANNER or (header["sform_code"] and not header["qform_code"]):
        return RAS_TO_LPS @ header.get_sform()
    if header["qform_code"]:
        return RAS_TO_LPS @ header.get_qform()
    return np.diag([*(mm or 1.0 for mm in header["pixdim"][1:4].tolist()), 1])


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
