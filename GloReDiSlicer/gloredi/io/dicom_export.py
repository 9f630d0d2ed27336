"""A volume as a new, derived CT series in its source's study."""

import math
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset, validate_file_meta
from pydicom.sequence import Sequence
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import PersonName, format_number_as_ds

from gloredi import __version__
from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU
from gloredi.io.archives import closing_archives, is_file
from gloredi.io.dicom_headers import quietly, read_header, value
from gloredi.report import NOTICE
from gloredi.volume import Volume

_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    "PositionReferenceIndicator",
)
"""Present in every export, though they may be empty."""
_OPTIONAL = (
    *("StudyInstanceUID", "FrameOfReferenceUID", "StudyDescription", "IssuerOfPatientID"),
    *("PatientAge", "BodyPartExamined", "Laterality", "PatientIdentityRemoved"),
    *("DeidentificationMethod", "DeidentificationMethodCodeSequence"),
)


@quietly()
@closing_archives()
def study_of(source: Path | None, moved: bool = False) -> Dataset:
    """The patient, study and frame of reference of a DICOM file; new and nameless for None.

    A volume that has been `moved` since it was loaded is in a frame of its own.
    """
    study = Dataset()
    study.SpecificCharacterSet = "ISO_IR 192"
    study.StudyInstanceUID, study.FrameOfReferenceUID = generate_uid(), generate_uid()
    header = Dataset() if source is None else read_header(source) if is_file(source) else None
    if header is None:
        raise GloReDiError("The source's DICOM file is no longer there. Load the series again.")
    for keyword in (*_REQUIRED, *_OPTIONAL):
        found = _decoded(header, keyword)
        if found is not None or keyword in _REQUIRED:
            setattr(study, keyword, found)
    if moved:
        study.FrameOfReferenceUID = generate_uid()
    if "BodyPartExamined" not in study and "Laterality" not in study:
        study.Laterality = None
    return study


def _decoded(header: Dataset, keyword: str) -> Any:
    """A tag's value, no longer tied to its file's character set. None if it is malformed."""
    found = value(header, keyword)
    if isinstance(found, Sequence):
        return [_decoded_item(item) for item in found]
    return str(found) if isinstance(found, PersonName) else found


def _decoded_item(item: Dataset) -> Dataset:
    copy = Dataset()
    for keyword in item.dir():
        setattr(copy, keyword, _decoded(item, keyword))
    return copy


def write_dicom(
    volume: Volume, folder: Path, study: Dataset, title: str, number: int, notice: str = NOTICE
) -> None:
    """One file for each axial slice, in whole HU. Values past 16 bits get a coarser step."""
    axis = volume.axial_axis
    rows, columns = (other for other in range(3) if other != axis)
    steps = volume.affine[:3, 2::-1].T
    origins = volume.slice_origins()
    if axis != 0:
        origins = origins[0] + np.arange(volume.slice_count)[:, None] * steps[axis]
    directions = steps / volume.spacing_mm[:, None]

    image = _series(study, title, number, notice)
    slope, intercept = _rescale(volume.voxels, keep_fractions=notice != NOTICE)
    image.RescaleSlope, image.RescaleIntercept = map(format_number_as_ds, (slope, intercept))
    image.Rows, image.Columns = volume.voxels.shape[rows], volume.voxels.shape[columns]
    image.PixelSpacing = _decimals(volume.spacing_mm[[rows, columns]])
    image.ImageOrientationPatient = _decimals(directions[[columns, rows]])
    normal = np.cross(directions[columns], directions[rows])
    image.SliceThickness = _decimals(abs(steps[axis] @ normal))[0]
    folder.mkdir()
    for index, (hu, origin) in enumerate(
        zip(np.moveaxis(volume.voxels, axis, 0), origins, strict=True), 1
    ):
        image.SOPInstanceUID = generate_uid()
        image.InstanceNumber = index
        image.ImagePositionPatient = _decimals(origin)
        image.PixelData = ((hu.astype(float) - intercept) / slope).round().astype("<i2").tobytes()
        _save(image, folder / f"{index:05d}.dcm")


def _rescale(voxels: np.ndarray, keep_fractions: bool) -> tuple[float, float]:
    """The slope and intercept that fit `voxels` into 16 bits."""
    low, high = float(voxels.min()), float(voxels.max())
    if keep_fractions and voxels.dtype.kind == "f":  # a faint sample may span less than one HU
        middle = round((low + high) / 2)
        return float(f"{max(high - middle, middle - low, 1) / (MAX_HU - 1):.8g}"), float(middle)
    return float(max(math.ceil(high / MAX_HU), math.ceil(-low / (MAX_HU + 1)), 1)), 0.0


def _save(image: Dataset, path: Path) -> None:
    """With its file header spelled out, since pydicom 2 and 3 are asked for one differently."""
    meta = image.file_meta = FileMetaDataset()
    meta.FileMetaInformationGroupLength = 0
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    meta.MediaStorageSOPClassUID = image.SOPClassUID
    meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    validate_file_meta(meta)
    image.preamble = bytes(128)
    image.save_as(path)


def _decimals(values: np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(value), 9)) for value in np.ravel(values)]


def _series(study: Dataset, title: str, number: int, notice: str) -> Dataset:
    image = Dataset()
    image.update(study)
    now = datetime.now()
    image.SeriesDate = image.ContentDate = now.strftime("%Y%m%d")
    image.SeriesTime = image.ContentTime = now.strftime("%H%M%S")
    image.SOPClassUID, image.Modality = CTImageStorage, "CT"
    image.SeriesInstanceUID, image.SeriesNumber = generate_uid(), number
    image.ImageType = ["DERIVED", "SECONDARY", "AXIAL"]
    title = title.replace("\\", " ")
    short_title = title.encode()[:31].decode(errors="ignore")  # the field takes 64 bytes
    origin = "simulated" if notice == NOTICE else "for research"
    image.SeriesDescription = f"{short_title}, {origin}, not for diagnosis"
    image.DerivationDescription = image.ImageComments = f"{title}. {notice}"
    image.Manufacturer, image.SoftwareVersions = "GloReDi", __version__
    image.KVP = image.AcquisitionNumber = None
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = 16, 16, 15, 1
    image.RescaleType = "HU"
    image.WindowCenter, image.WindowWidth = 50, 500
    return image
