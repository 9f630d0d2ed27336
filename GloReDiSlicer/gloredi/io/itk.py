"""Volume files through SimpleITK: NRRD and MetaImage."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gloredi.errors import GloReDiError
from gloredi.io.shapes import spatial_shape, unreadable
from gloredi.volume import Volume


@contextmanager
def itk_errors(message: str, fatal: tuple[bytes, ...] = ()) -> Iterator[None]:
    """Refuse with `message` if ITK raises, or prints one of the `fatal` words.

    Its libraries print straight to standard error, and some report a failure only there.
    """
    sys.stderr.flush()
    with tempfile.TemporaryFile() as printed:
        original = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        except RuntimeError as error:
            raise GloReDiError(message) from error
        finally:
            os.dup2(original, 2)
            os.close(original)
        printed.seek(0)
        text = printed.read().lower()
    if any(word in text for word in fatal):
        raise GloReDiError(message)


def itk_name(path: Path) -> str:
    """SimpleITK ends the whole process when given a name that is not valid text."""
    try:
        return str(path).encode().decode()
    except UnicodeEncodeError:
        raise GloReDiError(f"The name {str(path)!a} is not valid UTF-8. Rename it.") from None


def read_itk(path: Path, image_io: str) -> Volume:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(itk_name(path))
    with itk_errors(unreadable(path), fatal=(b"fail", b"not read")):
        reader.ReadImageInformation()
        shape = spatial_shape(path, reader.GetSize(), reader.GetNumberOfComponents())
        image = reader.Execute()
    used = min(image.GetDimension(), 3)
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))
    affine = np.eye(4)
    affine[:used, :used] = (direction * image.GetSpacing())[:used, :used]
    affine[:used, 3] = image.GetOrigin()[:used]
    return Volume(sitk.GetArrayFromImage(image).reshape(shape[::-1]), affine)


def write_nrrd(volume: Volume, path: Path) -> None:
    image = sitk.GetImageFromArray(
        volume.voxels.astype(volume.voxels.dtype.newbyteorder("="), copy=False)
    )
    spacing = volume.spacing_mm[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetDirection((volume.affine[:3, :3] / spacing).flatten().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    try:
        sitk.WriteImage(image, itk_name(path))
    except RuntimeError as error:
        raise OSError("the NRRD writer failed") from error
    if path.stat().st_size <= volume.voxels.nbytes:  # the writer misses a failure to flush
        raise OSError("the file was cut short")
