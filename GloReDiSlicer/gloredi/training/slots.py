"""Which size and geometry each training step scans.

A projector costs several steps to build, so a few slots, each with one, take turns.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from gloredi.ct.geometry import Geometry
from gloredi.ct.projector_cache import ProjectorCache
from gloredi.ct.scanner import Scanner
from gloredi.methods.model import Model
from gloredi.settings import MAX_VIEWS, MIN_SIZE, STAGGER_PERIOD, USUAL_VIEWS, Acquisition
from gloredi.training.recipe import Recipe

SLOTS = 10
"""For each part of a step."""
_SLAB_SHARE, _UNEVEN_SHARE = 0.4, 0.12


class Pace(NamedTuple):
    steps: int
    """After this many, a slot gets another geometry."""
    view_pixels: int
    """A scan with more is trained on a patch, which bounds the memory and the time of a step."""


PACES = {"cpu": Pace(160, 200 * 512**2), "cuda": Pace(2000, 400 * 512**2)}


class Slot(NamedTuple):
    number: int
    generation: int
    whole_size: int
    size: int
    acquisition: Acquisition
    source_widths: float
    angles: int | None
    """The seed of its angles, if they are uneven."""

    def scanner(self, factor: int, projectors: ProjectorCache) -> Scanner:
        """With `factor` times the views, for pixels of a millimetre."""
        acquisition = replace(
            self.acquisition,
            views=min(self.acquisition.views * factor, MAX_VIEWS),
            source_mm=self.source_widths * self.size,
        )
        geometry = Scanner(acquisition, self.size, 1).geometry
        if self.angles is not None:
            geometry = _uneven(geometry, np.random.default_rng(self.angles))
        return Scanner(acquisition, self.size, 1, geometry, projectors)

    def slice_numbers(self, count: int) -> range:
        """They decide how a part's slices are turned."""
        first = (self.number + self.generation) % STAGGER_PERIOD
        return range(first, first + count)


class Slots:
    def __init__(
        self, model: Model, recipe: Recipe, largest_side: int, device: torch.device, rank: int
    ) -> None:
        self._recipe, self._rank, self._pace = recipe, rank, PACES[device.type]
        self._served_views, self._geometries = model.views, recipe.geometry or model.geometries
        # Slices are enlarged only on request, as they then hold no finer detail.
        fitting = [size for size in model.sizes if size <= largest_side]
        self._sizes = recipe.size or fitting or [min(model.sizes)]

    def at(self, step: int, part: int) -> Slot:
        recipe, steps = self._recipe, self._pace.steps
        order = np.random.default_rng([recipe.seed, 1, step // SLOTS, part]).permutation(SLOTS)
        place = int(order[step % SLOTS])
        number, generation = part * SLOTS + place, (step + place * steps // SLOTS) // steps
        # Sizes and slabs are the same on every rank, so that all have as much to do in a step.
        common = np.random.default_rng([recipe.seed, 3, number, generation])
        stagger = recipe.stagger and (common.random() < _SLAB_SHARE or recipe.links_only)
        whole = self._sizes[(number + generation) % len(self._sizes)]
        size = min(whole, recipe.patch or whole)
        rng = np.random.default_rng([recipe.seed, 2, number, generation, self._rank])
        quantile = (place + rng.random()) / SLOTS
        geometry = str(rng.choice(self._geometries))
        is_uneven = not (stagger or recipe.views) and rng.random() < _UNEVEN_SHARE
        # Turned and uneven views have fewer symmetries, and so larger matrices.
        cost = (5 if stagger or is_uneven else 1) * (1 if recipe.variant == "N" else 2)
        while True:
            views = self._views(quantile, size / whole, rng)
            if cost * views * size**2 <= self._pace.view_pixels or size < 2 * MIN_SIZE:
                break
            size //= 2
        acquisition = Acquisition(views=views, stagger=stagger, geometry=geometry)
        widths, angles = round(math.exp(rng.uniform(0, 1)), 3), int(rng.integers(2**31))
        return Slot(
            number, generation, whole, size, acquisition, widths, angles if is_uneven else None
        )

    def _views(self, quantile: float, share: float, rng: np.random.Generator) -> int:
        """A view count for a patch that is `share` of a slice wide."""
        if listed := sorted(self._recipe.views):
            return max(2, round(listed[int(quantile * len(listed))] * share))
        low, high = self._served_views
        usual = np.clip([0.85 * USUAL_VIEWS[0], 1.1 * USUAL_VIEWS[-1]], low, high)
        logs = np.log([low, *usual, high])
        views = math.exp(np.interp(quantile, [0, 0.05, 0.92, 1], logs)) * share
        # Multiples of four have the most symmetries, and so train fastest.
        multiple = 1 if views < 24 and rng.random() < 0.3 else 2 if views < 24 else 4
        return max(2, multiple * round(views / multiple))


def _uneven(even: Geometry, rng: np.random.Generator) -> Geometry:
    """Such angles as measured scans have: shaken, golden, random, a full turn or a short arc."""
    counts = np.arange(even.views)
    turns = [
        (counts + rng.uniform(-0.5, 0.5, even.views)) / even.views,
        counts * (math.sqrt(5) - 1) / 2,
        rng.random(even.views),
        counts / even.views * 2 * math.pi / even.period,
        counts / even.views * rng.uniform(0.7, 0.95),
    ][rng.integers(5)]
    return replace(even, angles_rad=tuple(((turns + rng.random()) * even.period).tolist()))
