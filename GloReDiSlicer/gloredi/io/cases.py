"""The CT scans in a tree of folders."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.dicom_read import read_series
from gloredi.io.dicom_series import Series, Survey, choose, main_stacks, survey
from gloredi.io.results import earlier_files
from gloredi.io.volumes import folders_under, read_volume, volume_suffix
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
    files: list[Path]
    read: Callable[[], Volume]
    """A case that cannot be used is listed all the same, and this raises with the cause."""

    def fingerprint(self) -> str:
        """Changes when a file does, without reading it."""
        found = [file.stat() for file in self.files if file.exists()]
        stamps = sorted((status.st_size, status.st_mtime_ns) for status in found)
        return hashlib.sha256(repr(stamps).encode()).hexdigest()


def find_cases(root: Path, skip: Path | None = None) -> list[Case]:
    """Every volume file and CT stack under `root`, but none under `skip` and no result of ours."""
    if not root.exists():
        raise GloReDiError(f"{root} does not exist.")
    closed: list[Path] = []
    listing = list(folders_under(root, skip, closed)) if root.is_dir() else [(root.parent, [root])]
    base = root if root.is_dir() else root.parent
    cases = [Case(_name(base, one), "", [one], partial(read_volume, one)) for one in closed]
    surveys: dict[Path, Survey] = {}
    results: set[Path] = set()
    for folder, files in listing:
        if root.is_dir():
            results |= {folder / name for name in earlier_files(folder)}
        files = [file for file in files if not {file, folder} & results]
        for file in files:
            if suffix := volume_suffix(file):
                name = _name(base, file)[: -len(suffix)]
                cases.append(Case(name, "", [file], partial(read_volume, file)))
        surveys[folder] = survey(file for file in files if not volume_suffix(file))
    cases += _scattered_cases(surveys, base)
    for folder, found in surveys.items():
        cases += _dicom_cases(found, base, folder)
    if not cases:
        raise GloReDiError(f"{root} holds no CT in DICOM, NRRD, NIfTI or MetaImage.")
    return _told_apart(_with_patients(sorted(cases, key=lambda case: case.name.split("/"))))


def _name(base: Path, path: Path) -> str:
    return path.relative_to(base).as_posix() if path != base else base.resolve().name or "case"


def _scattered_cases(surveys: dict[Path, Survey], base: Path) -> list[Case]:
    """Takes each series whose slices are spread over several folders out of their surveys."""
    parts: dict[str, list[tuple[Path, Series]]] = defaultdict(list)
    for folder, found in surveys.items():
        for series in found.series:
            parts[series.uid].append((folder, series))
    cases = []
    for uid, own in parts.items():
        positions = [frame.position for _, series in own for frame in series.frames]
        if uid and len(own) > 1 and len(set(positions)) == len(positions):  # else they are copies
            whole = survey(file for _, series in own for file in series.files)
            for folder, series in own:
                surveys[folder].series.remove(series)
                whole.damaged |= surveys[folder].damaged
            common = Path(os.path.commonpath([folder for folder, _ in own]))
            cases += _dicom_cases(whole, base, common)
    return cases


def _dicom_cases(found: Survey, base: Path, folder: Path) -> list[Case]:
    stacks = main_stacks(found.series)
    if not stacks:
        is_case = found.damaged or found.other_modalities - _NOT_SCANS
        failing = Case(_name(base, folder), "", [folder], partial(_read_chosen, found, folder))
        return [failing] if is_case else []
    cases = []
    for series in stacks:
        own = series.files[0].stem if len(series.files) == 1 else f"series-{series.number}"
        name = _name(base, folder if len(stacks) == 1 else folder / own.replace("/", "-"))
        cases.append(Case(name, series.patient, series.files, partial(_read_whole, found, series)))
    known = {series.uid.partition("#")[0] for series in found.series}
    for file, uid in found.damaged.items():
        if uid and uid not in known:
            known.add(uid)
            cases.append(Case(_name(base, file), "", [file], partial(read_volume, file)))
    return cases


def _read_chosen(found: Survey, folder: Path) -> Volume:
    return read_series(choose(found, None, folder))


def _read_whole(found: Survey, series: Series) -> Volume:
    found.check_whole(series)
    return read_series(series)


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
    depth = min(len(os.path.commonprefix(parts)), min(map(len, parts)) - 1)
    return [
        case if case.patient else replace(case, patient=f"/{names[depth]}")
        for case, names in zip(cases, parts, strict=True)
    ]
