"""DICOM series as a scanner writes them."""

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

NAME, PATIENT_ID = "Müller^Zoë", "ID-48151623"


def write_series(folder, volume, origins=None, prefix="im", **changes):
    """Returns the files, whose names are not in the order of the slices."""
    folder.mkdir(parents=True, exist_ok=True)
    spacing = np.linalg.norm(volume.affine[:3, :2], axis=0)
    image = Dataset()
    image.SpecificCharacterSet = "ISO_IR 100"
    image.SOPClassUID, image.Modality, image.ImageType = (
        CTImageStorage,
        "CT",
        ["ORIGINAL", "PRIMARY", "AXIAL"],
    )
    image.PatientName, image.PatientID, image.PatientPosition = NAME, PATIENT_ID, "HFS"
    image.StudyInstanceUID, image.SeriesInstanceUID, image.FrameOfReferenceUID = (
        generate_uid() for _ in range(3)
    )
    image.SeriesNumber, image.AcquisitionNumber, image.SliceThickness = 2, 1, 5
    image.Rows, image.Columns = volume.voxels.shape[1:]
    image.PixelSpacing = [f"{mm:.6f}" for mm in spacing[::-1]]
    image.ImageOrientationPatient = [f"{v:.7f}" for v in (volume.affine[:3, :2] / spacing).T.flat]
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = 16, 16, 15, 0
    image.RescaleSlope, image.RescaleIntercept = 1, -1024
    image.update(changes)
    files = []
    for k, origin in enumerate(volume.slice_origins() if origins is None else origins):
        image.SOPInstanceUID = generate_uid()
        image.ImagePositionPatient = [f"{mm:.4f}" for mm in origin]
        image.PixelData = (volume.voxels[k] + 1024).astype("<u2").tobytes()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        files.append(folder / f"{prefix}{(k * 7 + 3) % 1009}")
        image.save_as(files[-1], enforce_file_format=True)
    return files


RADIUS = np.hypot(*np.mgrid[:24, :24] - 11.5)


def disc_hu(tissue):
    """A slice that is known by the value of its disc."""
    return np.where(RADIUS < 9, tissue, -1000)


def tissues(volume):
    return volume.voxels[:, 12, 12].tolist()


def item(**tags):
    dataset = Dataset()
    dataset.update({keyword: value for keyword, value in tags.items() if value is not None})
    return dataset


def ct_image(z, hu=None, **tags):
    """A disc of `z` HU at `z` mm, unless `hu` is another value or an array. None removes a tag."""
    hu = round(z) if hu is None else hu
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    stored = (hu if np.ndim(hu) else disc_hu(hu)) + 1024
    image.set_pixel_data(stored.astype("u2"), "MONOCHROME2", 12)
    usual = {
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "PatientID": "0",
        "StudyInstanceUID": "1.1",
        "SeriesInstanceUID": "1.2",
        "SeriesNumber": 2,
        "ImagePositionPatient": [0, 0, z],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [2, 2],
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    image.update(item(**usual | tags))
    return image


def write_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        image.save_as(folder / f"I{number:02}", enforce_file_format=True)
    return folder
