"""The CT scans in a tree of folders."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.archives import closing_archives, is_archive, is_file, on_disk, open_file
from gloredi.io.dicom_choice import checked, choose, main_stacks
from gloredi.io.dicom_disc import is_dicomdir, survey_disc
from gloredi.io.dicom_read import read_series
from gloredi.io.dicom_series import Survey, series_key, sort_into_series, survey
from gloredi.io.dicom_stacks import Series, grouped
from gloredi.io.listing import check_exists, folders_under, why_not_opened
from gloredi.io.results import earlier_files
from gloredi.io.volumes import data_files, log, read_silently, reading, volume_suffix
from gloredi.volume import Volume

_NOT_SCANS = {"DOC", "KO", "OT", "PR", "REG", "RTDOSE", "RTPLAN", "RTSTRUCT", "SEG", "SR"}
"""Modalities that accompany a scan. A folder of nothing else is no case."""
_GROUPINGS = {
    *("train", "training", "test", "testing", "val", "valid", "validation"),
    *("images", "imagestr", "imagests", "labels", "labelstr", "labelsts", "masks", "volumes"),
    *("native", "plain", "arterial", "portal", "venous", "delayed", "pre", "post"),
}
"""Folders that sort the scans of many patients by purpose or phase."""


@dataclass(frozen=True)
class Case:
    name: str
    """Its place under the root, with / between folders. No two cases share one."""
    patient: str
    sources: list[Path]
    """Its volume file or its DICOM files, which may lie in an archive."""
    reader: Callable[[], Volume]

    def read(self) -> Volume:
        """A case that cannot be used is listed all the same, and this raises with the cause."""
        with reading(self.sources[0]):
            volume = self.reader()
        for note in volume.notes:
            log.warning("Note on %s: %s", self.name, note)
        return volume

    @property
    @closing_archives()
    def files(self) -> list[Path]:
        """Every file on disk that it is read from: headers, their data files, and archives."""
        return list(dict.fromkeys(map(on_disk, self._contents())))

    def _contents(self) -> list[Path]:
        return [file for source in self.sources for file in (source, *data_files(source))]

    @closing_archives()
    def fingerprint(self) -> str:
        """Changes when the content of a file does, and only then. It reads them all."""
        whole = hashlib.sha256()
        for file in self._contents():
            own = hashlib.sha256()
            with suppress(OSError, GloReDiError):  # `read` says why
                if is_file(file):
                    with open_file(file) as stream:
                        while piece := stream.read(2**20):
                            own.update(piece)
            whole.update(own.digest())
        return whole.hexdigest()

    def stamp(self) -> str:
        """Of the sources' sizes and times. Prepared slices and checkpoints may carry it."""
        found = [file.stat() for file in map(on_disk, self.sources) if os.path.exists(file)]
        stamps = sorted((status.st_size, status.st_mtime_ns) for status in found)
        return hashlib.sha256(repr(stamps).encode()).hexdigest()


@closing_archives()
def find_cases(root: Path, skip: Path | None = None) -> list[Case]:
    """Every volume file and CT stack under `root`, but none under `skip` and no result of ours."""
    check_exists(root)
    base = root if root.is_dir() else root.parent
    if is_dicomdir(root):
        cases = _dicom_cases(survey_disc(root), base, base)
    else:
        cases = _cases_under(root, base, skip)
    if not cases:
        raise GloReDiError(f"{root} holds no CT in DICOM, NRRD, NIfTI or MetaImage.")
    return _told_apart(_with_patients(sorted(cases, key=lambda case: case.name.split("/"))))


def _cases_under(root: Path, base: Path, skip: Path | None) -> list[Case]:
    closed: list[Path] = []
    listing = list(folders_under(root, skip, closed))
    cases = [_file_case(_name(base, one), one) for one in closed]
    surveys: dict[Path, Survey] = {}
    results: set[Path] = set()
    for folder, files in listing:
        if root.is_dir():
            results |= {folder / name for name in earlier_files(folder)}
        files = [file for file in files if not {file, folder} & results]
        taken: set[Path] = set()
        unopened: dict[str, Path] = {}
        for file in files:
            if suffix := volume_suffix(file):
                cases.append(_file_case(_name(base, file)[: -len(suffix)], file))
                taken |= {file, *data_files(file)}
            elif is_archive(file):  # one that cannot be opened
                cases.append(_file_case(_name(base, file), file))
            elif why := why_not_opened(file):
                unopened.setdefault(why, file)
        for why, file in unopened.items():
            log.warning("Left out %s, and any like it there: it %s", _name(base, file), why)
        surveys[folder] = survey(file for file in files if file not in taken)
    cases += _scattered_cases(surveys, base)
    return cases + [one for at, found in surveys.items() for one in _dicom_cases(found, base, at)]


def _file_case(name: str, file: Path) -> Case:
    return Case(name, "", [file], partial(read_silently, file))


def _name(base: Path, path: Path) -> str:
    if path == base:
        return base.resolve().name or "case"
    name = path.relative_to(base).as_posix()
    return re.sub(r"(?i)\.zip(?=/|$)", "", name) if is_archive(on_disk(path)) else name


def _scattered_cases(surveys: dict[Path, Survey], base: Path) -> list[Case]:
    """Takes each series whose slices are spread over several folders out of their surveys."""
    cases = []
    for key in (_by_uid, _as_lone_image):
        parts = [(folder, series) for folder, found in surveys.items() for series in found.series]
        for name, own in grouped(parts, lambda part: key(part[1])).items():  # noqa: B023
            folders = list(dict.fromkeys(folder for folder, _ in own))
            if name is None or len(folders) == 1:
                continue
            frames = [frame for _, series in own for frame in series.frames]
            held = [
                {f.position for at, one in own if at == folder for f in one.frames}
                for folder in folders
            ]
            # Folders that share half of their positions are copies or phases, and stay apart.
            if 2 * (sum(map(len, held)) - len(set().union(*held))) > min(map(len, held)) * (
                len(held) - 1
            ):
                continue
            whole = Survey(sort_into_series(frames), frames)
            if len(whole.series) >= len(own):
                continue
            for folder, series in own:
                surveys[folder].series = [
                    one for one in surveys[folder].series if one is not series
                ]
                whole.damaged |= surveys[folder].damaged
                whole.strangers |= surveys[folder].strangers
            uids = {frame.source.uid for frame in frames}
            for found in surveys.values():
                whole.damaged |= {
                    f: one for f, one in found.damaged.items() if one.uid in uids - {""}
                }
            for found in surveys.values():
                found.damaged = {
                    f: one for f, one in found.damaged.items() if one.uid not in uids - {""}
                }
            cases += _dicom_cases(whole, base, Path(os.path.commonpath(folders)))
    return cases


def _by_uid(series: Series) -> tuple[str, ...] | None:
    return series_key(series.frames[0]) if series.frames[0].source.uid else None


def _as_lone_image(series: Series) -> tuple[str, ...] | None:
    """An export that gives each slice a series UID may give it a folder too."""
    source = series.frames[0].source
    return source[1:] if len(series.frames) == 1 and source.study else None


def _dicom_cases(found: Survey, base: Path, folder: Path) -> list[Case]:
    stacks = main_stacks(found.series)
    if not stacks:
        is_case = found.damaged or found.other_modalities - _NOT_SCANS
        failing = Case(_name(base, folder), "", [folder], partial(_read_chosen, found, folder))
        return [failing] if is_case else []
    cases = []
    for series in stacks:
        own = series.files[0].stem if len(series.files) == 1 else f"series-{series.number}"
        own = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "-", own)
        name = _name(base, folder if len(stacks) == 1 else folder / own)
        cases.append(Case(name, series.patient, series.files, partial(_read_whole, found, series)))
    known = {frame.source.uid for frame in found.frames}
    for file, damage in found.damaged.items():
        if damage.uid and damage.uid not in known:
            known.add(damage.uid)
            cases.append(_file_case(_name(base, file), file))
    return cases


def _read_chosen(found: Survey, folder: Path) -> Volume:
    return read_series(choose(found, None, folder))


def _read_whole(found: Survey, series: Series) -> Volume:
    return read_series(checked(found, series))


def _told_apart(cases: list[Case]) -> list[Case]:
    """Number the cases whose names would be one folder, on any file system."""
    taken: Counter[str] = Counter()
    named = []
    for case in cases:
        name = case.name
        while taken[name.casefold()]:
            taken[case.name.casefold()] += 1
            name = f"{case.name}-{taken[case.name.casefold()]}"
        taken[name.casefold()] += 1
        named.append(replace(case, name=name))
    return named


def _with_patients(cases: list[Case]) -> list[Case]:
    """Without a DICOM patient ID, the patient is the first folder or file in which cases differ."""
    paths = [case.name.split("/") for case in cases]
    parts = [[*(f for f in folders if f.lower() not in _GROUPINGS), own] for *folders, own in paths]
    differs = [len(set(names)) > 1 for names in zip(*parts, strict=False)]
    depth = [*differs[:-1], True].index(True)
    return [
        case if case.patient else replace(case, patient=f"/{names[depth]}")
        for case, names in zip(cases, parts, strict=True)
    ]
