"""Scans simulated on the fly. A batch depends only on the seed, the step and the rank."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.scan import Scan
from gloredi.ct.units import to_density
from gloredi.methods.model import Model
from gloredi.settings import PAPER_SOURCE_WIDTHS, USUAL_VIEWS
from gloredi.training.augment import augmented
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache

SLOTS = 16
SLOT_STEPS = 320
"""A projector costs several steps to build, so SLOTS of them take turns for this many steps."""
NOISE_FREE = 1e12


@dataclass(frozen=True)
class Batch:
    target: Tensor
    scan: Scan
    teacher_scan: Scan | None


class _Slot(NamedTuple):
    generation: int
    whole_size: int
    projectors: list[Projector]


def source_widths(geometry: str, fan: float = 1.6) -> float:
    """The source's distance in image widths; `fan` is that of the fan geometry."""
    return {"parallel": math.inf, "fan": fan, "paper": PAPER_SOURCE_WIDTHS}[geometry]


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
        self._cache, self._numbers, self._chances = cache, numbers, cache.chances(numbers)
        self._model, self._recipe, self._device, self._rank = model, recipe, device, rank
        self._slots: dict[int, _Slot] = {}

    def __getitem__(self, step: int) -> Batch:
        slot = self._slot(step)
        size = slot.projectors[0].geometry.size
        share = size / slot.whole_size
        rng = np.random.default_rng([self._recipe.seed, 0, step, self._rank])
        images, pixels_mm, photons = [], [], []
        for number in rng.choice(self._numbers, self._recipe.batch, p=self._chances):
            hu, pixel_mm, _ = self._cache[number]
            field = share ** rng.choice([0, rng.random(), 1], p=[0.25, 0.25, 0.5])
            density = to_density(torch.from_numpy(hu).to(self._device).float())
            images.append(augmented(density, size, field, rng))
            # A patch stands for a whole slice: as thick a body, and as much noise in its image.
            pixels_mm.append(pixel_mm * len(hu) / size * field**0.4)
            photons.append(self._photons(rng) * share)
        target = torch.stack(images)
        pixels, dose = (target.new_tensor(v)[:, None, None] for v in (pixels_mm, photons))
        scans = []
        for projector in slot.projectors:
            sinograms = projector.project(target, Kernel.EXACT)
            seeds = rng.integers(2**31, size=(len(target), 1)).tolist()
            scan = Scan.simulated(projector, sinograms, pixels, dose, seeds)
            scans.append(replace(scan, whole_size=slot.whole_size))
        return Batch(target, scans[0], scans[1] if len(scans) > 1 else None)

    def _photons(self, rng: np.random.Generator) -> float:
        if doses := self._recipe.photons:
            return doses[rng.integers(len(doses))] or NOISE_FREE
        return rng.choice([1e6, NOISE_FREE, 10 ** rng.uniform(4, 7)], p=[0.6, 0.15, 0.25])

    def _slot(self, step: int) -> _Slot:
        recipe = self._recipe
        number = int(
            np.random.default_rng([recipe.seed, 1, step // SLOTS]).permutation(SLOTS)[step % SLOTS]
        )
        generation = (step + number * SLOT_STEPS // SLOTS) // SLOT_STEPS
        if number not in self._slots or self._slots[number].generation != generation:
            rng = np.random.default_rng([recipe.seed, 2, number, generation, self._rank])
            # Sizes go round with the slots, so that all ranks have as much to do in a step.
            sizes = recipe.size or self._model.sizes
            whole = sizes[(number + generation) % len(sizes)]
            size = min(whole, recipe.patch or whole)
            views = self._views((number + rng.random()) / SLOTS, size / whole, rng)
            fan = math.exp(rng.uniform(0, 1))
            source = size * source_widths(
                rng.choice(recipe.geometry or self._model.geometries), fan
            )
            factors = [1] if recipe.variant == "N" else [1, recipe.teacher_factor]
            geometries = [Geometry.covering(size, views * factor, source) for factor in factors]
            projectors = [Projector(geometry, self._device) for geometry in geometries]
            self._slots[number] = _Slot(generation, whole, projectors)
        return self._slots[number]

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
