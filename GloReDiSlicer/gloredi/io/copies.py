"""Saving a corrected copy of a scan, without its patient's name."""

import tempfile
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.runtime.files import atomic_file, writing
from gloredi.volume import Volume


def save_copy(volume: Volume, path: Path) -> Path:
    """As the NRRD file `path`; uneven slices, which that would misplace, as a DICOM folder."""
    path = path if volume.origins is None else path.with_name(f"{path.stem}-dicom")
    if path.exists():
        raise GloReDiError(f"{path} exists. Choose another name.")
    if volume.origins is None:
        from gloredi.io.itk import write_nrrd

        with atomic_file(path) as partial:
            write_nrrd(volume, partial)
        return path
    from gloredi.io.dicom_export import study_of, write_dicom

    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as stage:
            write_dicom(volume, Path(stage, "series"), study_of(None), "Copy in HU", 1)
            Path(stage, "series").rename(path)
    return path
