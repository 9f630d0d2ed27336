"""The CT scans in a tree of folders."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.dicom_read import read_series
from gloredi.io.dicom_series import Series, Survey, main_stacks, survey
from gloredi.io.volumes import folders_under, read_volume, volume_suffix
from gloredi.volume import Volume


@dataclass(frozen=True)
class Case:
    name: str
    """Its place under the root, with / between folders. No two cases share one."""
    patient: str
    files: list[Path]
    read: Callable[[], Volume]

    def fingerprint(self) -> str:
        """Changes when a file does, without reading it."""
        stamps = sorted((status.st_size, status.st_mtime_ns) for status in map(os.stat, self.files))
        return hashlib.sha256(repr(stamps).encode()).hexdigest()


def find_cases(root: Path, skip: Path | None = None) -> list[Case]:
    """Every volume file, and every CT stack of each folder, under `root` but not under `skip`."""
    if not root.exists():
        raise GloReDiError(f"{root} does not exist.")
    listing = list(folders_under(root, skip)) if root.is_dir() else [(root.parent, [root])]
    base = listing[0][0]
    cases = []
    for folder, files in listing:
        place = folder.relative_to(base)
        for file in files:
            if suffix := volume_suffix(file):
                name = (place / file.name[: -len(suffix)]).as_posix()
                cases.append(Case(name, "", [file], partial(read_volume, file)))
        found = survey(file for file in files if not volume_suffix(file))
        cases += _dicom_cases(found, place, folder)
    if not cases:
        raise GloReDiError(f"{root} holds no CT in DICOM, NRRD, NIfTI or MetaImage.")
    return _with_patients(_told_apart(cases))


def _dicom_cases(found: Survey, place: Path, folder: Path) -> list[Case]:
    whole = place.as_posix() if place.parts else folder.resolve().name or "case"
    stacks = main_stacks(found.series)
    if not stacks:
        # It stays a case, so that its fault is reported and not passed over.
        failing = partial(read_volume, folder)
        return [Case(whole, "", list(found.damaged), failing)] if found.damaged else []
    cases = []
    for series in stacks:
        own = series.files[0].stem if len(series.files) == 1 else f"series-{series.number}"
        name = whole if len(stacks) == 1 else (place / own.replace("/", "-")).as_posix()
        cases.append(Case(name, series.patient, series.files, partial(_read_whole, found, series)))
    known = {series.uid.partition("#")[0] for series in found.series}
    for file, uid in found.damaged.items():
        if uid and uid not in known:
            known.add(uid)
            cases.append(
                Case((place / file.stem).as_posix(), "", [file], partial(read_volume, file))
            )
    return cases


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
    parts = [case.name.split("/") for case in cases]
    depth = min(len(os.path.commonprefix(parts)), min(map(len, parts)) - 1)
    return [
        case if case.patient else replace(case, patient=f"/{names[depth]}")
        for case, names in zip(cases, parts, strict=True)
    ]
