"""Reading any supported input as a `Volume`."""

import os
from collections.abc import Iterator
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.settings import SERIES
from gloredi.volume import Volume

SAMPLE = Path(__file__).parents[1] / "sample" / "abdomen.nrrd"
_ITK_READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
_SUFFIXES = (*_ITK_READERS, ".nii", ".nii.gz")


def volume_suffix(path: Path) -> str | None:
    return next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)


def folders_under(
    root: Path, skip: Path | None = None, closed: list[Path] | None = None
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, in name order, without hidden ones or anything under `skip`.

    A folder that cannot be read is refused, or added to `closed` if that is given.
    """

    def cannot_read(error: OSError) -> None:
        if closed is None:
            raise GloReDiError(f"Cannot read the folder {error.filename}: {error.strerror}.")
        closed.append(Path(error.filename))

    visited = {skip.resolve()} if skip else set()
    for parent, folders, names in os.walk(root, onerror=cannot_read, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        yield Path(parent), [file for file in files if file.is_file() or not file.exists()]


def read_volume(path: str | Path, series: str | None = None) -> Volume:
    """A NRRD, NIfTI or MetaImage file, one DICOM file, or a folder of DICOM files."""
    # Each format's library is imported on use, since together they take a second to load.
    path = Path(path).expanduser()
    if not path.exists():
        raise GloReDiError(f"{path} does not exist.")
    suffix = volume_suffix(path) if path.is_file() else None
    if suffix is None:
        from gloredi.io.dicom_read import read_series
        from gloredi.io.dicom_series import choose, survey

        files = [path] if path.is_file() else [f for _, some in folders_under(path) for f in some]
        found = survey(files)
        if not found.series and (volumes := [file for file in files if volume_suffix(file)]):
            raise GloReDiError(
                f"{path} is a folder without DICOM CT. Give one of its files, such as "
                f"{volumes[0]}, or use gloredi batch."
            )
        return read_series(choose(found, series, path))
    if series is not None:
        raise GloReDiError(
            f"{SERIES.mention()} applies to DICOM, and {path} is a single volume. Leave it out."
        )
    if suffix in _ITK_READERS:
        from gloredi.io.itk import read_itk

        return read_itk(path, _ITK_READERS[suffix])
    from gloredi.io.nifti import read_nifti

    return read_nifti(path)
