"""From a folder of scans to the prepared slices that the trainer reads."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from gloredi.ct.frame import Frame
from gloredi.ct.units import to_density, to_hu
from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU, check_values
from gloredi.io.cases import Case, find_cases
from gloredi.io.folders import claimed
from gloredi.methods.neighbours import NEAR_MM
from gloredi.progress import Progress, silent
from gloredi.runtime.arrays import to_array, to_tensor
from gloredi.settings import OVERWRITE
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import Slice, SliceCache, write_cache

MOST_SLICES_PER_SCAN = 256


def prepare(
    folder: Path,
    path: Path,
    draws: int | None = None,
    progress: Progress = silent,
    overwrite: bool = True,
) -> list[str]:
    """Write the slices of `folder` to `path`, unless it holds them already.

    A run of few `draws` gets few slices. Returns a line for each scan that could not be used.
    """
    with claimed(path.parent, [path.name], overwrite=True):
        cases = find_cases(folder)
        scans, wanted = _content_hash(cases, progress), _wanted(cases, draws)
        if path.exists() and not overwrite:
            with closing(SliceCache(path)) as cache:
                its_scans, _, its_slices = cache.fingerprint.partition(" ")
            if its_scans == scans and int(its_slices) >= wanted:
                return []
            raise GloReDiError(f"{path} holds other slices. Move it, or use {OVERWRITE.mention()}.")
        return _write(path, cases, wanted, f"{scans} {wanted}", progress)


def prepare_to_resume(
    folder: Path,
    path: Path,
    fingerprint: str,
    validation_share: float,
    draws: int | None,
    progress: Progress = silent,
) -> list[str]:
    """Like `prepare`, for a run that began on slices with this `fingerprint`.

    A budget that has outgrown them gets more slices of the training patients. The held-out ones
    stay as they were, so that scores before and after can be compared.
    """
    cases, (scans, _, began_with) = find_cases(folder), fingerprint.partition(" ")
    # Release 0.3.0 knew scans by their files' sizes and times.
    is_stamped = scans == _hash((case.name, case.stamp()) for case in cases)
    if not is_stamped and scans != _content_hash(cases, progress):
        raise GloReDiError(
            f"The stopped run was of other scans. Use {Recipe.mention('init')} to start anew from "
            "its model."
        )
    skipped = [] if path.exists() else _write(path, cases, int(began_with), fingerprint, progress)
    wanted, chosen = _wanted(cases, draws), _chosen(cases, int(began_with))
    with closing(SliceCache(path)) as cache:
        if wanted <= max(int(began_with), 2 * len(cache)) or cache.fingerprint != fingerprint:
            return skipped
    skipped = []
    fresh = _slices(chosen, math.ceil(wanted / len(chosen)), skipped, progress)
    with suppress(_OtherPatients):
        write_cache(path, _beside_held_out(fresh, path, validation_share), fingerprint)
    if unused := len(cases) - len(chosen):
        skipped.append(
            f"{unused} scans, as the run began too short for them, and its patients are fixed. "
            f"Use {Recipe.mention('init')} to start a run on all of them from its model."
        )
    return skipped


class _OtherPatients(Exception):
    """Another release found other scans usable, so a patient's number may not be the same."""


def _beside_held_out(fresh: Iterable[Slice], path: Path, share: float) -> Iterator[Slice]:
    """The held-out slices of `path`, and the `fresh` ones of its other patients."""
    with closing(SliceCache(path)) as cache:
        held_out, patients = cache.split(share)[1], set(cache.patients)
        kept, found = set(cache.patients[held_out]), set()
        yield from (cache[number] for number in held_out)
    for one in fresh:
        found.add(one.patient)
        if one.patient not in kept:
            yield one
    if found != patients:
        raise _OtherPatients


def _hash(cases: Iterable[tuple[str, str]]) -> str:
    return hashlib.sha256(repr(list(cases)).encode()).hexdigest()


def _content_hash(cases: list[Case], progress: Progress) -> str:
    named = []
    for done, case in enumerate(cases):
        progress(done, len(cases), "scans checked")
        named.append((case.name, case.fingerprint()))
    return _hash(named)


def _wanted(cases: list[Case], draws: int | None) -> int:
    most = MOST_SLICES_PER_SCAN * len(cases)
    return min(2 * draws, most) if draws else most


def _chosen(cases: list[Case], wanted: int) -> list[Case]:
    count = min(16 + wanted, len(cases))
    return [cases[round(at)] for at in np.linspace(0, len(cases) - 1, count)]


def _write(
    path: Path, cases: list[Case], wanted: int, fingerprint: str, progress: Progress
) -> list[str]:
    skipped: list[str] = []
    per_scan = math.ceil(wanted / len(cases))
    write_cache(path, _slices(_chosen(cases, wanted), per_scan, skipped, progress), fingerprint)
    return skipped


def _slices(
    cases: list[Case], per_scan: int, skipped: list[str], progress: Progress
) -> Iterator[Slice]:
    patients: dict[str, int] = {}
    for done, case in enumerate(cases):
        progress(done, len(cases), "scans read")
        try:
            volume = case.read()
            check_values(volume)
            stack = volume.stack()
            frame = Frame.around(stack.hu.shape[1:], stack.spacing_mm, None)
        except GloReDiError as error:
            skipped.append(f"{case.name}: {error}")
            continue
        patient = patients.setdefault(case.patient, len(patients))
        last = None
        for index in _runs(len(stack.hu), per_scan):
            hu = to_tensor(np.array(stack.hu[index], np.float32, order="C"))
            square = to_hu(frame.enter(to_density(hu[None])))[0].round().clamp(max=MAX_HU)
            gap_mm = abs(stack.heights_mm[index] - stack.heights_mm[index - 1])
            is_next = last == index - 1 and gap_mm <= NEAR_MM
            yield Slice(to_array(square.short()), frame.pixel_mm, patient, gap_mm * is_next)
            last = index
    if not patients:
        raise GloReDiError(f"None of the scans can be trained on. The first, {skipped[0]}")


def _runs(available: int, wanted: int) -> list[int]:
    """Runs of adjacent slices, which staggered views need, spread evenly along a scan."""
    if wanted >= available:
        return list(range(available))
    length = min(wanted, 4 if wanted < 64 else 16)
    runs = wanted // length
    firsts = ((np.arange(runs) + 0.5) * available / runs - length / 2).astype(int)
    return [first + at for first in firsts.tolist() for at in range(length)]
