"""The score that decides which weights are kept."""

from itertools import cycle

import numpy as np
import torch

from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.ct.units import to_density, to_hu
from gloredi.methods.model import Model
from gloredi.pipeline.metrics import psnr, windowed
from gloredi.settings import USUAL_VIEWS
from gloredi.training.batches import source_widths
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache

CASES, SLICES_PER_CASE = 4, 4


class Validation:
    """Fixed scans of up to 16 whole slices, across the run's views, sizes and geometries."""

    def __init__(
        self,
        cache: SliceCache,
        numbers: np.ndarray,
        model: Model,
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        count = min(len(numbers), CASES * SLICES_PER_CASE)
        rng = np.random.default_rng(0)
        chosen = np.resize(
            rng.choice(numbers, count, replace=False, p=cache.chances(numbers)), max(count, CASES)
        )
        usual = sorted(recipe.views) or np.clip(USUAL_VIEWS, *model.views).tolist()
        views = [usual[round(at)] for at in np.linspace(0, len(usual) - 1, CASES)]
        settings = zip(
            views, cycle(model.sizes), cycle(model.geometries), cycle(recipe.photons or [1e6])
        )
        self._cases = []
        for case, (view_count, size, geometry, photons) in enumerate(settings):
            slices = [cache[number] for number in chosen[case::CASES]]
            images = [to_density(torch.from_numpy(one.hu).float())[None] for one in slices]
            target = torch.cat([resize(image, size, size) for image in images]).to(device)
            pixel_mm = target.new_tensor([one.pixel_mm * len(one.hu) / size for one in slices])
            source = size * source_widths(geometry)
            projector = Projector(Geometry.covering(size, view_count, source), device)
            sinograms = projector.project(target, Kernel.EXACT)
            seeds = [[case, number] for number in range(len(slices))]
            scan = Scan.simulated(projector, sinograms, pixel_mm[:, None, None], photons, seeds)
            self._cases.append((scan, windowed(to_hu(target), "wide")))

    @torch.no_grad()
    def psnr_db(self, network: torch.nn.Module) -> float:
        network.eval()
        scores = [
            psnr(windowed(to_hu(network(scan)), "wide"), truth) for scan, truth in self._cases
        ]
        return torch.cat(scores).mean().item()
