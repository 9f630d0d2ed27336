"""The score that decides which weights are kept."""

from itertools import cycle

import numpy as np
import torch

from gloredi.ct.projector_cache import ProjectorCache
from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.ct.scanner import Scanner
from gloredi.ct.units import to_density, to_hu
from gloredi.methods.model import Model
from gloredi.pipeline.metrics import psnr, windowed
from gloredi.settings import USUAL_VIEWS, Acquisition
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache

CASES, SLICES_PER_CASE = 4, 4
SOURCE_WIDTHS = 1.6
"""A fan's source, in widths of the image from its centre."""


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
        self._cases, projectors = [], ProjectorCache()
        for case, (view_count, size, geometry, photons) in enumerate(settings):
            slices = [cache[number] for number in chosen[case::CASES]]
            images = [to_density(torch.from_numpy(one.hu).float())[None] for one in slices]
            target = torch.cat([resize(image, size, size) for image in images]).to(device)
            scans = []
            for number, one in enumerate(slices):
                field_mm = one.pixel_mm * len(one.hu)
                acquisition = Acquisition(
                    view_count,
                    geometry=geometry,
                    source_mm=SOURCE_WIDTHS * field_mm,
                    photons=photons,
                    seed=case,
                )
                scanner = Scanner(acquisition, size, field_mm / size, projectors=projectors)
                scans.append(scanner.simulate(target[number, None], [number]))
            self._cases.append((Scan.joined(scans), windowed(to_hu(target), "wide")))

    @torch.no_grad()
    def psnr_db(self, network: torch.nn.Module) -> float:
        network.eval()
        scores = [
            psnr(windowed(to_hu(network(scan)), "wide"), truth) for scan, truth in self._cases
        ]
        return torch.cat(scores).mean().item()
