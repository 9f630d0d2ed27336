"""A result on disk: its volumes, `comparison.png` and `report.json`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.comparison import comparison_png
from gloredi.io.folders import check_destination, claimed, staged, write_json
from gloredi.io.volumes import read_volume
from gloredi.report import REFERENCE, Report, Result, stored_report, titles
from gloredi.settings import FORMAT, FORMATS
from gloredi.volume import Volume

REPORT, PICTURE = "report.json", "comparison.png"
_ENDINGS = {"nrrd": ".nrrd", "nifti": ".nii.gz", "dicom": "-dicom"}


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


def _names(format: str, images: Iterable[str]) -> list[str]:
    return [*(image + _ENDINGS[format] for image in images), PICTURE, REPORT]


def earlier_files(folder: Path) -> list[str]:
    """The names of the result that `folder` holds, if it holds one."""
    try:
        listed = read_report(folder)["files"]
    except GloReDiError:
        return []
    ours = {
        name for format in FORMATS for name in _names(format, listed) if Path(name).name == name
    }
    return [*(name for name in listed.values() if name in ours), PICTURE]


def check_result_folder(
    folder: Path,
    format: str,
    overwrite: bool,
    inputs: Iterable[Path | None],
    images: Iterable[str],
) -> None:
    check_destination(folder, [*_names(format, images), *earlier_files(folder)], overwrite, inputs)


@contextmanager
def claimed_result(
    folder: Path,
    format: str,
    overwrite: bool,
    inputs: Iterable[Path | None],
    images: Iterable[str],
) -> Iterator[None]:
    """Holds `folder` for one result, from before its work until it is written."""
    with claimed(folder, [REPORT], overwrite=True):
        check_result_folder(folder, format, overwrite, inputs, images)
        yield


def write_result(
    result: Result,
    folder: str | Path,
    format: str | None = None,
    overwrite: bool = False,
    picture: bool = True,
) -> list[str]:
    """Returns the names of what it wrote. An earlier result there goes whole, in any format."""
    folder, format = Path(folder), format_for(result.fbp, format)
    volumes = result.volumes()
    names = [name for name in _names(format, volumes) if picture or name != PICTURE]
    files = dict(zip(volumes, names, strict=False))
    with (
        claimed_result(folder, format, overwrite, [result.fbp.dicom_file], volumes),
        staged(folder, names, earlier_files(folder)) as stage,
    ):
        _write_volumes(result, {image: stage / name for image, name in files.items()}, format)
        if picture:
            (stage / PICTURE).write_bytes(comparison_png(result))
        write_json(stage / REPORT, result.report | {"files": files})
    return names


def _write_volumes(result: Result, paths: dict[str, Path], format: str) -> None:
    volumes = result.volumes()
    if format == "dicom":
        from gloredi.io.dicom_export import study_of, write_dicom

        study, named = (
            study_of(result.fbp.dicom_file, result.fbp.moved),
            titles(result.report),
        )
        for number, (image, path) in enumerate(paths.items(), 9001):
            write_dicom(volumes[image], path, study, named[image], number)
        return
    if format == "nifti":
        from gloredi.io.nifti import write_nifti as write
    else:
        from gloredi.io.itk import write_nrrd as write
    for image, path in paths.items():
        write(volumes[image], path)


def read_report(folder: Path) -> Report:
    path = folder / REPORT
    try:
        report = stored_report(json.loads(path.read_bytes()), path)
        report["files"].values()
    except (OSError, ValueError, KeyError, AttributeError) as error:
        raise GloReDiError(f"{path} is missing, or is not a report of GloReDi.") from error
    return report


def read_result(folder: str | Path) -> Result:
    report = read_report(Path(folder))
    volumes = {image: read_volume(Path(folder, name)) for image, name in report["files"].items()}
    return Result(volumes.pop(REFERENCE, None), volumes, report)
