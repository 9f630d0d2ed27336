"""The scores that decide which weights are kept."""

from collections import defaultdict
from dataclasses import replace
from itertools import cycle
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.projector_cache import ProjectorCache
from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan, gaps_between
from gloredi.ct.scanner import Scanner
from gloredi.ct.units import to_density, to_hu
from gloredi.methods.model import Model
from gloredi.pipeline.metrics import psnr, windowed
from gloredi.runtime.arrays import to_tensor
from gloredi.settings import USUAL_VIEWS, Acquisition
from gloredi.training.batches import SLAB_SLICES
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache

CASES, SLICES_PER_CASE = 4, 3
SOURCE_WIDTHS = 1.6
"""A fan's source, in widths of the image from its centre."""
DOSES = (1e6, 1e4, None)
"""The usual one, and the ends of the range that a model is trained for by default."""


class Validation:
    """Fixed scans of held-out slices, in a group for each size and dose that the model serves.

    A fine-tuned model still serves what its start did, whatever this run trains on.
    """

    def __init__(
        self,
        cache: SliceCache,
        numbers: np.ndarray,
        model: Model,
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        self._cache, self._device, self._rng = cache, device, np.random.default_rng(0)
        self._cases: list[tuple[str, Acquisition, int, list[int]]] = []
        largest = max(cache.sides[numbers].max(), *recipe.size, 0)
        sizes = sorted({min(size, int(largest)) for size in model.sizes})
        doses = list(
            dict.fromkeys([*recipe.photons, *DOSES] if recipe.init else recipe.photons or DOSES)
        )
        usual = sorted(recipe.views) or np.clip(USUAL_VIEWS, *model.views).tolist()
        views = [usual[round(at)] for at in np.linspace(0, len(usual) - 1, CASES)]
        scans = [
            Acquisition(views=count, geometry=geometry, photons=doses[0])
            for count, geometry in zip(views, cycle(model.geometries))
        ]
        for size in sizes:
            for scan in scans:
                self._add(f"{size} pixels", scan, size, self._drawn(numbers, SLICES_PER_CASE))
        for photons in doses[1:]:
            group = f"{photons:g} photons" if photons else "a noise-free dose"
            scan = replace(scans[2], photons=photons)
            self._add(group, scan, sizes[-1], self._drawn(numbers, SLICES_PER_CASE))
        slabs = cache.in_runs(numbers, SLAB_SLICES)
        if len(slabs) and model.network.options.get("linked"):
            for scan, number in zip(scans[:3], self._drawn(slabs, 3), strict=False):
                first = min(number, cache.run_of(number).stop - SLAB_SLICES)
                slab = list(range(first, first + SLAB_SLICES))
                self._add("staggered views", replace(scan, stagger=True), sizes[-1], slab)

    def _drawn(self, numbers: np.ndarray, count: int) -> list[int]:
        chances = self._cache.chances(numbers)
        return self._rng.choice(numbers, min(count, len(numbers)), False, chances).tolist()

    def _add(self, group: str, acquisition: Acquisition, size: int, numbers: list[int]) -> None:
        self._cases.append((group, replace(acquisition, seed=len(self._cases)), size, numbers))

    def _scan(self, acquisition: Acquisition, size: int, numbers: list[int]) -> tuple[Scan, Tensor]:
        """Made anew each time, so that no matrices are held between validations."""
        slices, projectors = [self._cache[number] for number in numbers], ProjectorCache()
        images = [to_density(to_tensor(one.hu).float())[None] for one in slices]
        target = torch.cat([resize(image, size, size) for image in images]).to(self._device)
        scans = []
        for at, one in enumerate(slices):
            field_mm = one.pixel_mm * len(one.hu)
            own = replace(acquisition, source_mm=SOURCE_WIDTHS * field_mm)
            scanner = Scanner(own, size, field_mm / size, projectors=projectors)
            scans.append(scanner.simulate(target[at, None], [at]))
        scan = Scan.joined(scans)
        if acquisition.stagger:
            heights_mm = np.cumsum([one.gap_mm for one in slices])
            scan = replace(scan, gaps_mm=gaps_between(heights_mm, self._device))
        return scan, target

    @torch.no_grad()
    def psnr_db(self, network: torch.nn.Module) -> dict[str, float]:
        """For each group."""
        network.eval()
        scores: dict[str, list[float]] = defaultdict(list)
        for group, acquisition, size, numbers in self._cases:
            scan, target = self._scan(acquisition, size, numbers)
            image, truth = (windowed(to_hu(one), "wide") for one in (network(scan), target))
            scores[group] += psnr(image, truth).tolist()
        return {group: fmean(own) for group, own in scores.items()}
