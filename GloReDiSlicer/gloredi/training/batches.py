"""Scans simulated on the fly. They depend only on the seed, the step, the rank and the device.

A large batch comes in parts, each with a geometry of its own. The CPU draws and scans them.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.projector import Projector
from gloredi.ct.projector_cache import ProjectorCache
from gloredi.ct.scan import Scan, gaps_between
from gloredi.ct.scanner import Scanner
from gloredi.errors import GloReDiError
from gloredi.methods.model import Model
from gloredi.settings import PHOTONS, Acquisition
from gloredi.training.recipe import Recipe
from gloredi.training.samples import Samples
from gloredi.training.slice_cache import SliceCache
from gloredi.training.slots import Slot, Slots

PART_SLICES = 12
SLAB_SLICES, _LONG_SLAB_SLICES = 4, 6
"""Two of a slab's slices stand for a volume's ends. Long slabs serve parts that they divide."""
_KEPT_BYTES = 2 * 2**30
"""Of the matrices of the slots that wait for their turn. A GPU gives them a third of its memory."""
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Batch:
    target: Tensor
    scan: Scan
    teacher_scan: Scan | None


class Drawn(NamedTuple):
    """A part without its projectors, so that it can pass between processes."""

    slot: Slot
    target: Tensor
    gaps_mm: Tensor
    measured: list[Tensor]
    """The sinograms and their variance, stacked: the student's, and the teacher's if any."""


class _Kept:
    """A slot's projectors on one device."""

    def __init__(self, slot: Slot, device: torch.device) -> None:
        self.slot, self._device, self.cache = slot, device, ProjectorCache()
        self._projectors: dict[int, Projector] = {}

    def projector(self, factor: int, slices: int) -> Projector:
        """Of a whole part, with `factor` times the views. It is the very same one each time."""
        if factor not in self._projectors:
            scanner = self.slot.scanner(factor, self.cache)
            numbers = self.slot.slice_numbers(slices)
            self._projectors[factor] = scanner.projector(numbers, self._device)
        return self._projectors[factor]


class Batches:
    """Its items are parts: those of step 0, then those of step 1."""

    def __init__(
        self,
        cache: SliceCache,
        numbers: np.ndarray,
        model: Model,
        recipe: Recipe,
        device: torch.device,
        rank: int = 0,
    ) -> None:
        self._recipe, self._rank, self.device = recipe, rank, device
        self._slots = Slots(model, recipe, cache.sides.max(), device, rank)
        self._kept: dict[torch.device, dict[int, _Kept]] = {}
        self._factors = [1] if recipe.variant == "N" else [1, recipe.teacher_factor]
        parts = np.array_split(np.arange(recipe.batch), math.ceil(recipe.batch / PART_SLICES))
        self.part_sizes = [len(part) for part in parts]
        self._samples = {False: Samples(cache, numbers, 1)}
        if recipe.stagger:
            if not len(cache.in_runs(numbers, SLAB_SLICES)):
                raise GloReDiError(
                    f"Staggered views need {SLAB_SLICES} adjacent slices, and no training scan has "
                    "them. Add whole series, and prepare the slices again."
                )
            fits = not any(size % _LONG_SLAB_SLICES for size in self.part_sizes)
            is_long = fits and len(cache.in_runs(numbers, _LONG_SLAB_SLICES))
            length = _LONG_SLAB_SLICES if is_long else SLAB_SLICES
            self._samples[True] = Samples(cache, numbers, length)

    def __getitem__(self, index: int) -> Batch:
        return self.placed(self.drawn(index))

    def drawn(self, index: int) -> Drawn:
        parts = len(self.part_sizes)
        step, part = divmod(index, parts)
        slot = self._slots.at(step, part)
        share, source = slot.size / slot.whole_size, self._samples[slot.acquisition.stagger]
        rng = np.random.default_rng([self._recipe.seed, 0, step, self._rank * parts + part])
        count = math.ceil(self.part_sizes[part] / source.length)
        samples = [source.draw(slot.size, share, rng) for _ in range(count)]
        exposures = [self._exposed(slot.acquisition, share, rng) for _ in samples]
        target, kept = torch.cat([one.density for one in samples]), self._keep(slot, _CPU)
        numbers, measured = list(batched(slot.slice_numbers(len(target)), source.length)), []
        for factor in self._factors:
            projector, scans = kept.projector(factor, len(target)), []
            slabs = projector.trace(target).split(source.length)
            for one, exposure, slab, own in zip(samples, exposures, slabs, numbers, strict=True):
                seeded = replace(exposure, seed=exposure.seed ^ (factor > 1))  # a teacher's own
                scanner = Scanner(seeded, slot.size, one.pixel_mm, projector.geometry)
                noise = exposure.photons, exposure.electronic_noise
                scan = Scan.measured(projector, scanner.exposed(slab, own), one.pixel_mm, *noise)
                scans.append(torch.stack([scan.sinograms, scan.variance]))
            measured.append(torch.cat(scans, 1))
        gaps = [gaps_between(np.arange(source.length) * one.gap_mm, _CPU) for one in samples]
        return Drawn(slot, target, torch.cat(gaps), measured)

    def placed(self, drawn: Drawn) -> Batch:
        """On the device."""
        slot, kept = drawn.slot, self._keep(drawn.slot, self.device)
        target, gaps_mm, *measured = (
            one.to(self.device, non_blocking=True)
            for one in (drawn.target, drawn.gaps_mm, *drawn.measured)
        )
        gaps = gaps_mm if slot.acquisition.stagger else None
        student, *teacher = (
            Scan(kept.projector(factor, len(target)), sinograms, variance, gaps, slot.whole_size)
            for factor, (sinograms, variance) in zip(self._factors, measured, strict=True)
        )
        return Batch(target, student, next(iter(teacher), None))

    def _exposed(self, scan: Acquisition, share: float, rng: np.random.Generator) -> Acquisition:
        """With a dose and a seed. A patch gets its share of the photons."""
        electronic = 0.0
        if doses := self._recipe.photons:
            photons = doses[rng.integers(len(doses))]
        else:
            photons = [1e6, None, 10 ** rng.uniform(4, 7)][rng.choice(3, p=[0.6, 0.12, 0.28])]
        if photons and rng.random() < (0.5 if photons < 1e6 else 0.05):
            electronic = share * 10 ** rng.uniform(0.3, 1.5)
        photons = photons and max(photons * share, PHOTONS.low)
        return replace(
            scan, photons=photons, electronic_noise=electronic, seed=int(rng.integers(2**31 - 1))
        )

    def _keep(self, slot: Slot, device: torch.device) -> _Kept:
        kept = self._kept.setdefault(device, {})
        own = kept.pop(slot.number, None)
        most = _KEPT_BYTES if device == _CPU else _card_bytes(device) / 3
        while sum(one.cache.bytes for one in kept.values()) > most:
            del kept[max(kept, key=lambda number: kept[number].cache.bytes)]
        kept[slot.number] = own if own and own.slot == slot else _Kept(slot, device)
        return kept[slot.number]


@lru_cache
def _card_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[1]
