"""NIfTI through NiBabel. ITK would turn NaN and a truncated end into zeros, and drop a shear."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from gloredi.errors import GloReDiError
from gloredi.io import shapes
from gloredi.io.archives import is_file, open_file, size_of
from gloredi.volume import RAS_TO_LPS, Volume

_SCANNER = 1
_TRUSTED_BYTES, _TRUSTED_RATIO = 2**26, 8
"""Packed data are counted before they are read only if they claim more than both."""
_MM_PER_UNIT = {1: 1000, 3: 0.001}
"""By the header's codes for metres and micrometres."""


def read_nifti(path: Path, data: Path | None = None) -> Volume:
    """`data` is the second file of a pair."""
    if data is not None and not is_file(data):
        raise shapes.missing_data(path, data)
    try:
        header = _read_header(path)
        dtype, (slope, intercept) = header.get_data_dtype(), header.get_slope_inter()
        shape = shapes.spatial_shape(path, header.get_data_shape(), len(dtype.names or "1"))
        start = header.get_data_offset() or (0 if data else header.single_vox_offset)
        stored = _read_voxels(data or path, start, shape, dtype)
        affine = _placement(header)
    except (
        EOFError,
        ValueError,
        KeyError,
        zlib.error,
        gzip.BadGzipFile,
        WrapStructError,
        HeaderDataError,
    ) as error:
        raise GloReDiError(shapes.unreadable(path)) from error
    if slope is not None and (slope, intercept) != (1, 0):
        stored = stored.astype(np.float32)
        stored *= slope
        stored += intercept
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1)
    is_sized = header["sform_code"] or header["pixdim"][1:3].all()
    return Volume(stored, affine, notes=() if is_sized else (shapes.NO_SPACING,))


def _is_packed(path: Path) -> bool:
    """By its content, since browsers unpack downloads and keep their names."""
    with open_file(path) as stream:
        return stream.read(3) == b"\x1f\x8b\x08"


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    with open_file(path) as stream:
        yield gzip.GzipFile(fileobj=stream) if _is_packed(path) else stream


def _read_header(path: Path) -> Any:
    """Without its extensions, which hold nothing that is needed."""
    with _unpacked(path) as stream:
        block = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kind: Any
    for kind in (nibabel.Nifti2Header, nibabel.Nifti1Header):
        if kind.may_contain_header(block):
            header = kind(block[: kind.sizeof_hdr], check=False)
            if header["pixdim"][0] not in (-1, 1):
                header["pixdim"][0] = 1
            header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
            header["scl_inter"] = np.nan_to_num(header["scl_inter"])
            return header
    if nibabel.AnalyzeHeader.may_contain_header(block):
        raise GloReDiError(
            f"{path} is in the Analyze format, which does not say reliably where left and front "
            "are. Load it in Slicer, check its orientation, and save it as NRRD."
        )
    raise EOFError


def _read_voxels(path: Path, start: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    needed, found = math.prod(shape) * dtype.itemsize, size_of(path)
    if not needed:
        raise ValueError
    if not _is_packed(path):
        shapes.check_length(path, shape, needed, found - start)
    elif needed > max(_TRUSTED_BYTES, _TRUSTED_RATIO * found):
        found = shapes.inflated_size(path, [path], 0, start + 2 * needed)
        shapes.check_length(path, shape, needed, found - start)
    voxels = np.empty(shape[::-1], dtype)
    with _unpacked(path) as stream:
        stream.seek(start)
        found = sum(stream.readinto(plane.reshape(-1).view(np.uint8)) for plane in voxels)
        found += len(stream.read(voxels[0].nbytes))  # at its end, gzip tests its checksum
    shapes.check_length(path, shape, needed, found)
    return voxels


def _placement(header: Any) -> np.ndarray:
    """The matrix that ITK, and so Slicer, chooses from the two that a file may hold."""
    has_sform = header["sform_code"] and header.get_sform()[:3, :3].any()
    if has_sform and (header["sform_code"] == _SCANNER or not header["qform_code"]):
        return RAS_TO_LPS @ header.get_sform()
    header = header.copy()
    header["pixdim"][1:4] = [mm or 1 for mm in header["pixdim"][1:4]]
    if header["qform_code"]:
        return RAS_TO_LPS @ header.get_qform()
    return np.diag([*header["pixdim"][1:4].tolist(), 1.0])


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
