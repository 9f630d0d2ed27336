"""Reading any supported input as a `Volume`."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gloredi.errors import GloReDiError, by_interface
from gloredi.io.archives import closing_archives, is_file, open_file
from gloredi.io.listing import check_exists, folders_under, why_not_opened
from gloredi.io.text_headers import read_text_header
from gloredi.runtime.files import user_path
from gloredi.settings import SERIES
from gloredi.volume import Volume

SAMPLE = Path(__file__).parents[1] / "sample" / "abdomen.nrrd"
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
_PAIR_SUFFIXES = (".hdr", ".hdr.gz")
_SUFFIXES = (*ITK_SUFFIXES, ".nii", ".nii.gz", *_PAIR_SUFFIXES)

log = logging.getLogger("gloredi")
"""Tells what a reader left out or assumed. Unless a program says otherwise, on standard error."""


def volume_suffix(path: Path) -> str | None:
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
    return None if suffix in _PAIR_SUFFIXES and not _heads_a_pair(path) else suffix


def _heads_a_pair(path: Path) -> bool:
    """Other programs call their text headers .hdr too. NIfTI's begins with its length."""
    try:
        with open_file(path) as stream:
            start = stream.read(4)
    except (OSError, GloReDiError):
        return True
    return start[:2] == b"\x1f\x8b" or start.strip(b"\0") in (
        b"",
        b"\\\1",
        b"\1\\",
        b"\x1c\2",
        b"\2\x1c",
    )


def _sibling(path: Path, *endings: str) -> Path:
    """The file of the same name with one of `endings`; if there is none, its usual name."""
    stem = re.sub(r"(?i)\.[a-z]+(\.gz)?$", "", path.name)
    spellings = [spell(one) for one in endings for spell in (str.lower, str.upper, str.title)]
    named = [path.with_name(stem + ending) for ending in spellings]
    return next(filter(is_file, named), named[0])


def data_files(path: Path) -> list[Path]:
    """The further files that hold a header's voxels, whether or not they exist."""
    suffix = volume_suffix(path)
    if suffix in _PAIR_SUFFIXES:
        return [_sibling(path, ".img", ".img.gz")]
    try:
        return read_text_header(path).data_files if suffix in ITK_SUFFIXES else []
    except (OSError, GloReDiError):  # reading the volume will say why
        return []


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a forbidden or vanished file into a refusal that names it."""
    try:
        with closing_archives():
            yield
    except OSError as error:
        raise GloReDiError(
            f"Cannot read {error.filename or path}: {error.strerror or error}."
        ) from error


def read_volume(path: str | Path, series: str | None = None) -> Volume:
    """A NRRD, NIfTI or MetaImage file; or DICOM as a file, a folder, a DICOMDIR or a zip archive.

    Whatever was left out or assumed is in the volume's `notes`, and is logged as a warning.
    """
    path = user_path(path)
    with reading(path):
        volume = read_silently(path, series)
    for note in volume.notes:
        log.warning("Note: %s", note)
    return volume


def read_silently(path: Path, series: str | None = None) -> Volume:
    # Each format's library is imported on use, since together they take a second to load.
    check_exists(path)
    if path.is_dir():
        return _read_among(path, series)
    if not volume_suffix(path):
        header = _sibling(path, *_PAIR_SUFFIXES, ".nhdr", ".mhd")
        if not is_file(header) or path not in data_files(header):
            return _read_among(path, series)
        path = header
    if series is not None:
        raise GloReDiError(
            f"{SERIES.mention()} applies to DICOM, and {path} is a single volume. Leave it out."
        )
    if volume_suffix(path) in ITK_SUFFIXES:
        from gloredi.io.itk import read_itk

        return read_itk(path)
    from gloredi.io.nifti import read_nifti

    return read_nifti(path, *data_files(path))


def _read_among(path: Path, series: str | None) -> Volume:
    from gloredi.io.dicom_choice import choose
    from gloredi.io.dicom_disc import is_dicomdir, survey_disc
    from gloredi.io.dicom_read import read_series
    from gloredi.io.dicom_series import has_siblings, survey

    files = [file for _, some in folders_under(path) for file in some]
    found = survey_disc(path) if is_dicomdir(path) else survey(files)
    if not found.series and not found.damaged:
        volumes = [file for file in files if volume_suffix(file)]
        if len(volumes) == 1 and not path.is_dir():
            return read_silently(volumes[0], series)
        if volumes:
            every = by_interface("gloredi batch", "gloredi.io.cases.find_cases", "a batch")
            raise GloReDiError(
                f"{path} is a folder without DICOM CT. Give one of its files, such as "
                f"{volumes[0]}, or use {every}."
            )
        for file in files:
            if why := why_not_opened(file):
                raise GloReDiError(f"{file} {why}")
    chosen = choose(found, series, path)
    if chosen.files == [path] and has_siblings(chosen.frames[0]):
        chosen.notes += ("This file is one of a series. Give its folder to read all its slices.",)
    return read_series(chosen)
