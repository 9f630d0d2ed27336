"""The stored values of a DICOM file. Only the tags that describe its pixels take part."""

import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, encaps
from pydicom.dataset import FileMetaDataset
from pydicom.uid import UID, CTImageStorage, ExplicitVRBigEndian

from gloredi.errors import GloReDiError
from gloredi.io.archives import size_of
from gloredi.io.dicom_headers import Unusable, number, text, value
from gloredi.io.itk_calls import ascii_folder, itk_errors
from gloredi.settings import MAX_SLICES

_PIXEL_DATA = 0x7FE00010
_UNDEFINED_LENGTH = 0xFFFFFFFF
_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
"""The markers of JPEG and JPEG-LS that give an image's size."""


def frame_count(header: Dataset) -> int:
    stated = int(number(header, "NumberOfFrames", 0))
    return stated if stated > 0 else len(value(header, "PerFrameFunctionalGroupsSequence") or "1")


def _syntax(header: Dataset) -> UID:
    return UID(text(header.file_meta, "TransferSyntaxUID"))


def _pixels(header: Dataset) -> Any:
    """The element as it was found, with its value still on disk."""
    return next((raw for raw in header.values() if raw.tag == _PIXEL_DATA), None)


def check_complete(header: Dataset, file: Path) -> None:
    """Pydicom drops compressed pixels that lack an end, and accepts plain ones of any length."""
    if (pixels := _pixels(header)) is None:
        raise Unusable("is truncated or damaged: it has no pixels")
    for keyword in ("Rows", "Columns", "BitsAllocated"):
        if not number(header, keyword):
            raise Unusable(f"is damaged: {keyword} is missing")
    if header.BitsAllocated not in (8, 16, 32):
        raise Unusable(f"has {header.BitsAllocated} bits to a pixel, not 8, 16 or 32")
    if (count := frame_count(header)) > MAX_SLICES:
        raise Unusable(f"claims {count} frames, and the limit is {MAX_SLICES}")
    if pixels.length == _UNDEFINED_LENGTH:
        return
    available = pixels.length
    if pixels.value is not None:
        available = len(pixels.value)
    elif not _syntax(header).name.startswith("Deflated"):
        available = min(available, size_of(file) - pixels.value_tell)
    held = available // (header.Rows * header.Columns * header.BitsAllocated // 8)
    if held < count:
        raise Unusable
    if held > count:
        raise Unusable(f"holds the pixels of {held} frames, but its header says {count}")


def stored_frames(header: Dataset, wanted: Collection[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Each wanted frame, by its number, with all the bits of its words."""
    kind = "i" if number(header, "PixelRepresentation") else "u"
    order = ">" if _syntax(header) == ExplicitVRBigEndian else "<"
    dtype = np.dtype(f"{order}{kind}{header.BitsAllocated // 8}")
    shape, count = (header.Rows, header.Columns), frame_count(header)
    if _pixels(header).length != _UNDEFINED_LENGTH:
        size = shape[0] * shape[1]
        words = np.frombuffer(header.PixelData, dtype, count * size).reshape(count, *shape)
        yield from ((index, words[index]) for index in sorted(wanted))
        return
    if hasattr(encaps, "generate_frames"):
        packed = list(encaps.generate_frames(header.PixelData, number_of_frames=count))
    else:  # pydicom 2
        packed = list(getattr(encaps, "generate_pixel_data_frame")(header.PixelData, count))  # noqa: B009
    if len(packed) != count:
        raise Unusable(f"holds the pixels of {len(packed)} frames, but its header says {count}")
    with ascii_folder() as folder:
        for index in sorted(wanted):
            if _coded_shape(packed[index]) not in (None, shape):
                raise Unusable("holds an image of another size than its header says")
            decoded = _decoded(header, packed[index], folder / "frame.dcm")
            yield index, decoded.reshape(shape).astype(dtype, copy=False)


def _coded_shape(packed: bytes) -> tuple[int, ...] | None:
    """The rows and columns that a JPEG stream claims, for which its decoder would allocate."""
    if packed.startswith(b"\xff\xd8"):
        at = 2
        while packed[at] == 0xFF and packed[at + 1] not in _START_OF_FRAME:
            at += 1 if packed[at + 1] == 0xFF else 2 + struct.unpack_from(">H", packed, at + 2)[0]
        return struct.unpack_from(">HH", packed, at + 5) if packed[at] == 0xFF else None
    is_jpeg_2000 = packed.startswith((b"\xff\x4f", b"\0\0\0\x0cjP"))
    if is_jpeg_2000 and (at := packed.find(b"\xff\x4f\xff\x51")) >= 0:
        right, bottom, left, top = struct.unpack_from(">4I", packed, at + 8)
        return bottom - top, right - left
    return None


def _decoded(header: Dataset, packed: bytes, path: Path) -> np.ndarray:
    """GDCM gets a file of nothing but the pixels: other tags make it fail, or change the values."""
    import SimpleITK as sitk

    bare = Dataset()
    bare.preamble, bare.file_meta = bytes(128), FileMetaDataset()
    bare.file_meta.FileMetaInformationGroupLength = 0
    bare.file_meta.MediaStorageSOPClassUID = bare.SOPClassUID = CTImageStorage
    bare.file_meta.TransferSyntaxUID = _syntax(header)
    bare.SamplesPerPixel, bare.PhotometricInterpretation = 1, "MONOCHROME2"
    bare.Rows, bare.Columns, bare.BitsAllocated = header.Rows, header.Columns, header.BitsAllocated
    bare.BitsStored, bare.HighBit = bits_stored(header), bits_stored(header) - 1
    bare.PixelRepresentation = int(bool(number(header, "PixelRepresentation")))
    bare.add_new(_PIXEL_DATA, "OB", encaps.encapsulate([packed]))
    bare[_PIXEL_DATA].is_undefined_length = True
    bare.save_as(path)
    try:
        with itk_errors(""):
            return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
    except GloReDiError as error:
        raise Unusable(
            f"is damaged, or its compression ({_syntax(header).name}) is not read"
        ) from error


def bits_stored(header: Dataset) -> int:
    stated = int(number(header, "BitsStored", 0))
    return stated if 0 < stated <= header.BitsAllocated else header.BitsAllocated


def without_spare_bits(words: np.ndarray, header: Dataset) -> np.ndarray:
    """Old files keep overlays in the bits above the value."""
    spare = header.BitsAllocated - bits_stored(header)
    return (words << spare) >> spare if spare else words
