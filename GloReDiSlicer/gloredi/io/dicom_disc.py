"""The files that a DICOMDIR lists."""

import re
from collections.abc import Iterable
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.dicom_headers import quietly, read_header, text, value
from gloredi.io.dicom_series import Damage, Survey, survey
from gloredi.io.listing import folders_under


def is_dicomdir(path: Path) -> bool:
    return _plain([path.name]).startswith("dicomdir") and path.is_file()


def _plain(parts: Iterable[str]) -> str:
    """A disc's names change their case when it is mounted, and may gain a version."""
    return "/".join(re.sub(r"\.?(;1)?$", "", part).casefold() for part in parts)


@quietly()
def survey_disc(path: Path) -> Survey:
    """A listed slice that is not there counts as a damaged one."""
    try:
        records = list(value(read_header(path), "DirectoryRecordSequence"))
    except Exception as error:  # pydicom raises many kinds, and their text can quote the header
        raise GloReDiError(f"{path} lists no files, or is damaged. Give its folder.") from error
    present = {
        _plain(file.relative_to(path.parent).parts): file
        for _, files in folders_under(path.parent, closed=[])
        for file in files
    }
    files, missing, uid, modality = [], {}, "", ""
    for record in records:
        if text(record, "DirectoryRecordType") == "SERIES":
            uid, modality = text(record, "SeriesInstanceUID"), text(record, "Modality")
        if parts := value(record, "ReferencedFileID"):
            parts = [parts] if isinstance(parts, str) else list(parts)
            if file := present.get(_plain(parts)):
                files.append(file)
            elif modality == "CT":
                message = (
                    f"{path} lists the slice {'/'.join(parts)}, which is missing. Copy the disc "
                    "again, or give its folder to read what is there."
                )
                missing[path.parent.joinpath(*parts)] = Damage(uid, GloReDiError(message))
    found = survey(files)
    found.damaged |= missing
    return found
