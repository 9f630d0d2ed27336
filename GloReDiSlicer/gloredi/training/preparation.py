"""From a folder of scans to the prepared slices that the trainer reads."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from gloredi.ct.frame import Frame
from gloredi.ct.units import to_density, to_hu
from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU, check_values
from gloredi.io.cases import Case, find_cases
from gloredi.progress import Progress, silent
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
    resume: bool = False,
) -> list[str]:
    """Write the slices of `folder` to `path`, unless it holds them already.

    A run of few `draws` gets few slices. Returns a line for each scan that could not be used.
    """
    cases = find_cases(folder)
    stamps = repr([(case.name, case.fingerprint()) for case in cases])
    scans = hashlib.sha256(stamps.encode()).hexdigest()
    wanted = min(2 * draws if draws else math.inf, MOST_SLICES_PER_SCAN * len(cases))
    if path.exists() and (resume or not overwrite):
        with closing(SliceCache(path)) as cache:
            its_scans, _, its_slices = cache.fingerprint.partition(" ")
        if its_scans == scans and int(its_slices) >= wanted:
            return []
        if not resume:
            raise GloReDiError(f"{path} holds other slices. Move it, or use {OVERWRITE.mention()}.")
        cause = (
            "took few slices, for a smaller budget" if its_scans == scans else "was of other scans"
        )
        raise GloReDiError(
            f"The stopped run {cause}. Use {Recipe.mention('init')} to start anew from its model."
        )
    per_scan = math.ceil(wanted / len(cases))
    if (most := 16 + int(wanted)) < len(cases):
        cases = [cases[round(at)] for at in np.linspace(0, len(cases) - 1, most)]
    skipped: list[str] = []
    write_cache(path, _slices(cases, per_scan, skipped, progress), f"{scans} {wanted}")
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
        count = min(per_scan, len(stack.hu))
        for index in ((np.arange(count) + 0.5) * len(stack.hu) / count).astype(int):
            hu = torch.from_numpy(np.array(stack.hu[index], np.float32, order="C"))
            square = to_hu(frame.enter(to_density(hu[None])))[0].round().clamp(max=MAX_HU)
            yield Slice(square.short().numpy(), frame.pixel_mm, patient)
    if not patients:
        raise GloReDiError(f"None of the scans can be trained on. The first, {skipped[0]}")
