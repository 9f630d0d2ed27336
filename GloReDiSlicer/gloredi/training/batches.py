"""Scans simulated on the fly. A batch depends only on the seed, the step and the rank."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.projector_cache import ProjectorCache
from gloredi.ct.scan import Scan
from gloredi.ct.scanner import Scanner
from gloredi.ct.units import to_density
from gloredi.methods.model import Model
from gloredi.settings import MAX_VIEWS, PHOTONS, USUAL_VIEWS, Acquisition
from gloredi.training.augment import augmented
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache

SLOTS = 16
SLOT_STEPS = 320
"""A projector costs several steps to build, so SLOTS of them take turns for this many steps."""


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
        self._cache, self._numbers, self._chances = cache, numbers, cache.chances(numbers)
        self._model, self._recipe, self._device, self._rank = model, recipe, device, rank
        self._slots: dict[int, _Slot] = {}

    def __getitem__(self, step: int) -> Batch:
        slot, recipe = self._slot(step), self._recipe
        size, share = slot.size, slot.size / slot.whole_size
        rng = np.random.default_rng([recipe.seed, 0, step, self._rank])
        factors = [1] if recipe.variant == "N" else [1, recipe.teacher_factor]
        images, scans = [], []
        for number in rng.choice(self._numbers, recipe.batch, p=self._chances):
            hu, pixel_mm, _ = self._cache[number]
            field = share ** rng.choice([0, rng.random(), 1], p=[0.25, 0.25, 0.5])
            density = to_density(torch.from_numpy(hu).to(self._device).float())
            images.append(augmented(density, size, field, rng))
            # A patch stands for a whole slice: as thick a body, and as much noise in its image.
            pixel_mm *= len(hu) / size * field**0.4
            photons = self._photons(rng)
            for factor in factors:
                acquisition = replace(
                    slot.acquisition,
                    views=min(slot.acquisition.views * factor, MAX_VIEWS),
                    source_mm=slot.source_widths * size * pixel_mm,
                    photons=photons and max(photons * share, PHOTONS.low),
                    seed=int(np.random.default_rng([step, len(images), factor]).integers(2**31)),
                )
                scanner = Scanner(acquisition, size, pixel_mm, projectors=slot.projectors)
                scans.append(scanner.simulate(images[-1][None], [recipe.seed + self._rank]))
        student, *teacher = (
            replace(Scan.joined(scans[at :: len(factors)]), whole_size=slot.whole_size)
            for at in range(len(factors))
        )
        return Batch(torch.stack(images), student, next(iter(teacher), None))

    def _photons(self, rng: np.random.Generator) -> float | None:
        if doses := self._recipe.photons:
            return doses[rng.integers(len(doses))]
        return [1e6, None, 10 ** rng.uniform(4, 7)][rng.choice(3, p=[0.6, 0.15, 0.25])]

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
            widths = round(math.exp(rng.uniform(0, 1)), 3)
            geometry = str(rng.choice(recipe.geometry or self._model.geometries))
            acquisition = Acquisition(views=views, geometry=geometry)
            self._slots[number] = _Slot(
                generation, whole, size, acquisition, widths, ProjectorCache()
            )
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
