"""Scans simulated on the fly. A batch depends only on the seed, the step and the rank."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.geometry import Geometry
from gloredi.ct.projector_cache import ProjectorCache
from gloredi.ct.scan import Scan, gaps_between
from gloredi.ct.scanner import Scanner
from gloredi.errors import GloReDiError
from gloredi.methods.model import Model
from gloredi.settings import MAX_VIEWS, MIN_SIZE, PHOTONS, USUAL_VIEWS, Acquisition
from gloredi.training.recipe import Recipe
from gloredi.training.samples import Sample, Samples
from gloredi.training.slice_cache import SliceCache

SLOTS, SLOT_STEPS = 10, 160
"""A projector costs several steps to build, so SLOTS of them take turns for this many steps."""
SLAB_SLICES = 4
"""Two with both neighbours, and two that stand for a volume's ends."""
_SLAB_SHARE, _UNEVEN_SHARE = 0.35, 0.08
_MOST_VIEW_PIXELS = 200 * 512**2
"""A scan with more is trained on a patch, which bounds the memory and the time of a step."""
_KEPT_BYTES = 2 * 2**30
"""Of the matrices of the slots that wait for their turn."""


@dataclass(frozen=True)
class Batch:
    target: Tensor
    scan: Scan
    teacher_scan: Scan | None


class _Slot(NamedTuple):
    generation: int
    whole_size: int
    size: int
    acquisition: Acquisition
    source_widths: float
    angles: int | None
    """The seed of its angles, if they are uneven."""
    projectors: ProjectorCache


class Batches:
    def __init__(
        self,
        cache: SliceCache,
        numbers: np.ndarray,
        model: Model,
        recipe: Recipe,
        device: torch.device,
        rank: int = 0,
    ) -> None:
        self._model, self._recipe, self._rank = model, recipe, rank
        self._slots: dict[int, _Slot] = {}
        # Slices are enlarged only on request, as they then hold no finer detail.
        fitting = [size for size in model.sizes if size <= cache.sides.max()]
        self._sizes = recipe.size or fitting or [min(model.sizes)]
        self._samples = {False: Samples(cache, numbers, 1, device)}
        if recipe.stagger:
            if not len(cache.in_runs(numbers, SLAB_SLICES)):
                raise GloReDiError(
                    f"Staggered views need {SLAB_SLICES} adjacent slices, and no training scan has "
                    "them. Add whole series, and prepare the slices again."
                )
            self._samples[True] = Samples(cache, numbers, SLAB_SLICES, device)

    def __getitem__(self, step: int) -> Batch:
        slot, recipe = self._slot(step), self._recipe
        share, stagger = slot.size / slot.whole_size, slot.acquisition.stagger
        rng = np.random.default_rng([recipe.seed, 0, step, self._rank])
        factors = [1] if recipe.variant == "N" else [1, recipe.teacher_factor]
        count = math.ceil(recipe.batch / SLAB_SLICES) if stagger else recipe.batch
        samples = [self._samples[stagger].draw(slot.size, share, rng) for _ in range(count)]
        acquisitions = [self._exposed(slot.acquisition, share, rng) for _ in samples]
        student, *teacher = (
            Scan.joined(
                [_scan(slot, *pair, factor) for pair in zip(samples, acquisitions, strict=True)]
            )
            for factor in factors
        )
        return Batch(
            torch.cat([one.density for one in samples]), student, next(iter(teacher), None)
        )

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

    def _slot(self, step: int) -> _Slot:
        order = np.random.default_rng([self._recipe.seed, 1, step // SLOTS]).permutation(SLOTS)
        number = int(order[step % SLOTS])
        generation = (step + number * SLOT_STEPS // SLOTS) // SLOT_STEPS
        if number not in self._slots or self._slots[number].generation != generation:
            self._slots[number] = self._new_slot(number, generation)
        waiting = [slot.projectors for at, slot in self._slots.items() if at != number]
        while sum(one.bytes for one in waiting) > _KEPT_BYTES:
            max(waiting, key=lambda one: one.bytes).clear()
        return self._slots[number]

    def _new_slot(self, number: int, generation: int) -> _Slot:
        recipe = self._recipe
        # Sizes and slabs are the same on every rank, so that all have as much to do in a step.
        common = np.random.default_rng([recipe.seed, 3, number, generation])
        stagger = recipe.stagger and (common.random() < _SLAB_SHARE or recipe.links_only)
        whole = self._sizes[(number + generation) % len(self._sizes)]
        size = min(whole, recipe.patch or whole)
        rng = np.random.default_rng([recipe.seed, 2, number, generation, self._rank])
        quantile = (number + rng.random()) / SLOTS
        geometry = str(rng.choice(recipe.geometry or self._model.geometries))
        is_uneven = not (stagger or recipe.views) and rng.random() < _UNEVEN_SHARE
        # Turned and uneven views have fewer symmetries, and so larger matrices.
        cost = (5 if stagger or is_uneven else 1) * (1 if recipe.variant == "N" else 2)
        while True:
            views = self._views(quantile, size / whole, rng)
            if cost * views * size**2 <= _MOST_VIEW_PIXELS or size < 2 * MIN_SIZE:
                break
            size //= 2
        acquisition = Acquisition(views=views, stagger=stagger, geometry=geometry)
        widths, angles = round(math.exp(rng.uniform(0, 1)), 3), int(rng.integers(2**31))
        return _Slot(
            generation,
            whole,
            size,
            acquisition,
            widths,
            angles if is_uneven else None,
            ProjectorCache(),
        )

    def _views(self, quantile: float, share: float, rng: np.random.Generator) -> int:
        """A view count for a patch that is `share` of a slice wide."""
        if listed := sorted(self._recipe.views):
            return max(2, round(listed[int(quantile * len(listed))] * share))
        low, high = self._model.views
        usual = np.clip([0.85 * USUAL_VIEWS[0], 1.1 * USUAL_VIEWS[-1]], low, high)
        logs = np.log([low, *usual, high])
        views = math.exp(np.interp(quantile, [0, 0.05, 0.92, 1], logs)) * share
        # Multiples of four have the most symmetries, and so train fastest.
        multiple = 1 if views < 24 and rng.random() < 0.3 else 2 if views < 24 else 4
        return max(2, multiple * round(views / multiple))


def _scan(slot: _Slot, sample: Sample, acquisition: Acquisition, factor: int) -> Scan:
    """With `factor` times the views, and noise of its own."""
    acquisition = replace(
        acquisition,
        views=min(acquisition.views * factor, MAX_VIEWS),
        source_mm=slot.source_widths * slot.size * sample.pixel_mm,
        seed=acquisition.seed ^ (factor > 1),
    )
    geometry = Scanner(acquisition, slot.size, sample.pixel_mm).geometry
    if slot.angles is not None:
        geometry = _uneven(geometry, np.random.default_rng(slot.angles))
    scanner = Scanner(acquisition, slot.size, sample.pixel_mm, geometry, slot.projectors)
    numbers = np.arange(len(sample.density))
    scan = scanner.simulate(sample.density, (numbers + acquisition.seed // 2).tolist())
    gaps_mm = gaps_between(numbers * sample.gap_mm, sample.density.device)
    return replace(
        scan, gaps_mm=gaps_mm if acquisition.stagger else None, whole_size=slot.whole_size
    )


def _uneven(even: Geometry, rng: np.random.Generator) -> Geometry:
    """Such angles as measured scans have: shaken, golden, random, or over a full turn."""
    counts = np.arange(even.views)
    turns = [
        (counts + rng.uniform(-0.5, 0.5, even.views)) / even.views,
        counts * (math.sqrt(5) - 1) / 2,
        rng.random(even.views),
        counts / even.views * 2 * math.pi / even.period,
    ][rng.integers(4)]
    return replace(even, angles_rad=tuple(((turns + rng.random()) * even.period).tolist()))
