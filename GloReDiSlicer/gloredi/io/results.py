"""A result on disk: its volumes, `comparison.png` and `report.json`."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU
from gloredi.io.comparison import comparison_png
from gloredi.io.folders import check_destination, claimed, restore, staged, write_json
from gloredi.io.sinograms import ANGLES, DATA, RECORD
from gloredi.io.volumes import read_silently, reading
from gloredi.report import FBP, REFERENCE, STUDENT, Report, Result, stored_report, titles
from gloredi.runtime.files import files_in, user_path
from gloredi.settings import FORMAT
from gloredi.volume import Volume

REPORT, PICTURE = "report.json", "comparison.png"
_ENDINGS = {"nrrd": ".nrrd", "nifti": ".nii.gz", "dicom": "-dicom"}
_ATTACHMENTS = DATA, ANGLES, RECORD
"""A report's word is not enough to have any other file replaced."""

type Attachments = Mapping[str, Callable[[Path], None]]
"""Further files of a result: for each name, what writes it."""


def format_for(volume: Volume, requested: str | None) -> str:
    """NRRD unless asked otherwise, or unless only DICOM can say where the slices are."""
    if requested is None:
        return "nrrd" if volume.origins is None else "dicom"
    if FORMAT.check(requested) != "dicom" and volume.origins is not None:
        raise GloReDiError(
            f"The slices are unevenly spaced, and a {requested} file would misplace them. "
            f"Use {FORMAT.mention('dicom')}, which keeps each slice's position."
        )
    return requested


def format_note(is_dicom: bool, requested: str | None) -> str:
    """What to tell a user whose volumes come in a format that they did not ask for."""
    if requested is not None or not is_dicom:
        return ""
    return (
        "The volumes are DICOM, which alone can hold unevenly spaced slices. They name no patient; "
        f"to put them in the source's study, use {FORMAT.mention('dicom')}."
    )


def _names(format: str, images: Iterable[str]) -> list[str]:
    return [*(image + _ENDINGS[format] for image in images), PICTURE, REPORT]


def earlier_files(folder: Path) -> list[str]:
    """The names of the result that `folder` holds, if it holds one, however damaged."""
    try:
        content = json.loads((folder / REPORT).read_bytes())
        listed = dict(content["files"]) if "format_version" in content else {}
        names = [name for image, name in listed.items() if _is_volume_name(name, image)]
        names += [name for name in content.get("attachments", ()) if name in _ATTACHMENTS]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []
    return [*names, PICTURE] if names else []


def _is_volume_name(name: Any, image: str) -> bool:
    return Path(image).name == image and name in [image + end for end in _ENDINGS.values()]


@contextmanager
def claimed_result(
    folder: Path,
    format: str,
    overwrite: bool,
    inputs: Iterable[Path | None],
    images: Iterable[str],
    attachments: Iterable[str] = (),
) -> Iterator[None]:
    """Holds `folder` for one result, from before its work until it is written."""
    with claimed(folder, [REPORT], overwrite=True):
        names = [*_names(format, images), *attachments, *earlier_files(folder)]
        check_destination(folder, names, overwrite, inputs)
        yield


def write_result(
    result: Result,
    folder: str | Path,
    format: str | None = None,
    overwrite: bool = False,
    picture: bool = True,
    attachments: Attachments | None = None,
) -> list[str]:
    """Returns the names of what it wrote. An earlier result there goes whole, in any format.

    Only DICOM that is asked for by name carries the source's patient and study.
    """
    study_file = result.fbp.dicom_file if format == "dicom" else None
    folder, format = user_path(folder), format_for(result.fbp, format)
    volumes, attachments = result.volumes(), attachments or {}
    files = {image: image + _ENDINGS[format] for image in volumes}
    names = [*files.values(), *attachments, *[PICTURE] * picture, REPORT]
    with (
        claimed_result(folder, format, overwrite, [result.fbp.dicom_file], volumes, attachments),
        staged(folder, names, earlier_files(folder)) as stage,
    ):
        paths = {image: stage / name for image, name in files.items()}
        if format == "dicom":
            _write_series(result, paths, study_file)
        else:
            _write_files(result, paths, format)
        if picture:
            (stage / PICTURE).write_bytes(comparison_png(result))
        for name, write in attachments.items():
            write(stage / name)
        stored = {
            "files": files,
            "attachments": list(attachments),
            "checksums": {name: _checksum(stage / name) for name in files.values()},
            "slice_count": result.fbp.slice_count,
        }
        write_json(stage / REPORT, result.report | stored)
    return names


def _write_series(result: Result, paths: dict[str, Path], study_file: Path | None) -> None:
    from gloredi.io.dicom_export import study_of, write_dicom

    study, named = study_of(study_file, result.fbp.moved), titles(result.report)
    for number, (image, volume) in enumerate(result.volumes().items(), 9001):
        if image == REFERENCE and volume.voxels.min() < -MAX_HU - 1:  # padding, scanned as air
            volume = replace(volume, voxels=np.maximum(volume.voxels, -MAX_HU - 1))
        write_dicom(volume, paths[image], study, named[image], number, result.report["notice"])


def _write_files(result: Result, paths: dict[str, Path], format: str) -> None:
    if format == "nifti":
        from gloredi.io.nifti import write_nifti as write
    else:
        from gloredi.io.itk import write_nrrd as write
    for image, volume in result.volumes().items():
        write(volume, paths[image])


def _checksum(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's files one after the other."""
    digest = hashlib.sha256()
    for file in files_in(path):
        with file.open("rb") as stream:
            while piece := stream.read(2**20):
                digest.update(piece)
    return digest.hexdigest()


def changed_file(folder: Path, report: Report) -> str | None:
    """The first volume that is not as it was written, or that the report has no checksum of."""
    for name in report["files"].values():
        try:
            if _checksum(folder / name) != report["checksums"][name]:
                return name
        except (OSError, KeyError, TypeError):
            return name
    return None


def read_report(folder: Path) -> Report:
    path = folder / REPORT
    restore(folder, REPORT)
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        cause = "is cut short or damaged" if isinstance(error, ValueError) else "cannot be read"
        raise GloReDiError(
            f"{path} {cause}, so there is no whole result. Give a folder that a run has finished."
        ) from error
    report = stored_report(content, path)
    if not _lists_volumes(report):
        raise GloReDiError(f"{path} does not list the result's volumes. Make the result again.")
    return report


def _lists_volumes(report: Report) -> bool:
    files, needed = report.get("files"), {FBP, STUDENT, *[REFERENCE] * ("metrics" in report)}
    return (
        isinstance(files, dict)
        and needed <= files.keys() <= {REFERENCE, *report["methods"]}
        and all(_is_volume_name(name, image) for image, name in files.items())
    )


def read_result(folder: str | Path) -> Result:
    """Refuses one whose volumes do not fit its report, or each other."""
    folder = user_path(folder)
    report = read_report(folder)
    volumes = {}
    for image, name in report["files"].items():
        with reading(folder / name):
            volumes[image] = read_silently(folder / name)
    if read_report(folder).get("checksums") != report.get("checksums"):
        raise GloReDiError(f"Another run replaced {folder} while it was read. Try again.")
    _check_fit(folder, report, volumes)
    return Result(volumes.pop(REFERENCE, None), volumes, report)


def _check_fit(folder: Path, report: Report, volumes: dict[str, Volume]) -> None:
    listed = report.get("per_slice", {}).get("slice")
    count = report.get("slice_count") or (len(listed) if listed else report["input"]["shape"][1])
    for image, volume in volumes.items():
        if volume.slice_count != count:
            cause = f"has {volume.slice_count} slices, and its report says {count}"
        elif volumes[FBP].slice_count == count and not _same_grid(volume, volumes[FBP]):
            cause = f"is not on the grid of {report['files'][FBP]}"
        else:
            continue
        raise GloReDiError(
            f"{folder / report['files'][image]} {cause}. Copy the result again, or make it again."
        )


def _same_grid(one: Volume, other: Volume) -> bool:
    tolerance_mm = 0.05 * one.spacing_mm.min()
    return one.voxels.shape == other.voxels.shape and np.allclose(
        one.affine, other.affine, atol=tolerance_mm
    )
