"""Scanning a lesion's places with and without it, and the figures of each image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.progress import Progress
from gloredi.report import REFERENCE
from gloredi.settings import MAX_SLICES, STAGGER_PERIOD
from gloredi.studies.grid import CORE, RING, Grid
from gloredi.studies.observer import PATCH_RADII, Detectability, channels, detectability
from gloredi.studies.places import Group
from gloredi.studies.rows import Row
from gloredi.studies.sites import Sites
from gloredi.studies.slabs import scan_slabs, slab_of
from gloredi.studies.spheres import Sphere, slice_thickness_mm, with_spheres
from gloredi.volume import Stack, Volume

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

_NEXT_DRAW = STAGGER_PERIOD * MAX_SLICES
"""Added to a slice's number, this gives it noise that no other has, and leaves its angles."""


class Outcome(NamedTuple):
    figures: Row
    close_up: np.ndarray
    """Of the lesion at the marked place."""


@dataclass(frozen=True)
class Trials:
    volume: Volume
    grid: Grid
    sites: Sites
    diameter_mm: float
    contrast_hu: float
    repeats: int
    neighbours: int

    def run(self, engine: "Engine", progress: Progress) -> dict[str, Outcome]:
        """For the reference and each method.

        A scan with lesions has the same noise as the one without, so they differ by those alone.
        """
        plan = list(self._plan())
        slabs = (self._slab(engine, *one) for one in plan)
        shown = self.grid.close_up(self.sites.marked.places[0], self.diameter_mm)
        keys = [REFERENCE, *engine.titles]
        close_ups: dict[str, np.ndarray] = {}
        patches: dict[str, list[list[np.ndarray]]] = {
            key: [[] for _ in range(self.repeats)] for key in keys
        }
        scans = scan_slabs(engine, slabs, len(plan), progress)
        for (_, repeat, group), images in zip(plan, scans, strict=True):
            if group is None:
                absent = images
                continue
            if group is self.sites.marked and not close_ups:
                close_ups = {key: hu[shown].copy() for key, hu in images.items()}
            if group is not self.sites.marked or not self.sites.groups:
                for key in keys:
                    pair = [self._patches(one[key], group.places) for one in (images, absent)]
                    patches[key][repeat].append(np.stack(pair))
        whole = {
            key: np.stack([np.concatenate(groups, 1) for groups in repeats], 2)
            for key, repeats in patches.items()
        }
        inserted = self._contrasts(*whole[REFERENCE]).mean()
        return {key: Outcome(self._figures(whole[key], inserted), close_ups[key]) for key in keys}

    def check_marked_place(self) -> None:
        """Refuses one where the lesion cannot be made or measured."""
        index, (place,) = self.sites.marked
        radii = self.grid.distances_mm(place) / (self.diameter_mm / 2)
        if ((radii >= RING[0]) & (radii <= RING[1])).sum() < 2:
            raise GloReDiError("The lesion does not fit in the slice. Move it, or make it smaller.")
        above_air = self.grid.resampled(self.volume.stack((index, index)).hu[0]) + 1000.0
        if above_air[radii <= CORE].clip(0, abs(self.contrast_hu)).mean() < -self.contrast_hu / 2:
            raise GloReDiError(
                "The point lies in air, where nothing can be darker. Move it into tissue."
            )

    def _plan(self) -> Iterator[tuple[int, int, Group | None]]:
        """A slice and a draw of the noise, without lesions, and then with each of its groups."""
        marked = self.sites.marked
        for repeat in range(self.repeats):
            groups = [marked] * (repeat == 0 or not self.sites.groups) + self.sites.groups
            groups.sort(key=lambda group: group.slice_index)
            for index, own in groupby(groups, lambda group: group.slice_index):
                yield from ((index, repeat, group) for group in (None, *own))

    def _slab(self, engine: "Engine", index: int, repeat: int, group: Group | None) -> Stack:
        slab = slab_of(self.volume, engine, (index, index), self.neighbours)
        numbers, lone = (
            [number + repeat * _NEXT_DRAW for number in own] for own in (slab.numbers, slab.lone)
        )
        slab = replace(slab, numbers=numbers, lone=lone)
        spheres = [
            Sphere(slab.wanted.start, row, column, self.diameter_mm, self.contrast_hu)
            for row, column in ([] if group is None else self.grid.to_stored(group.places))
        ]
        return with_spheres(slab, spheres, self.thickness_mm)

    @cached_property
    def thickness_mm(self) -> float:
        return slice_thickness_mm(self.volume)

    @cached_property
    def _patch(self) -> tuple[np.ndarray, np.ndarray]:
        """Its pixels' rows and columns from its centre, and their distances in lesion radii."""
        steps = np.divide(self.grid.spacing_mm, self.diameter_mm / 2)
        reach = np.minimum(PATCH_RADII / steps, self.grid.shape).astype(int)
        offsets = np.argwhere(np.ones(2 * reach + 1, bool)) - reach
        radii = np.hypot(*(offsets * steps).T)
        used = radii <= PATCH_RADII
        if not self.sites.groups:  # the marked place may lie at the slice's edge
            pixels = offsets + self.sites.marked.places
            used &= ((pixels >= 0) & (pixels < self.grid.shape)).all(1)
        return offsets[used], radii[used]

    def _patches(self, hu: np.ndarray, places: np.ndarray) -> np.ndarray:
        pixels = places[:, None] + self._patch[0]
        return hu[pixels[..., 0], pixels[..., 1]]

    def _contrasts(self, present: np.ndarray, absent: np.ndarray) -> np.ndarray:
        return (present - absent)[..., self._patch[1] <= CORE].mean(-1, dtype=float)

    def _figures(self, patches: np.ndarray, inserted: float) -> Row:
        """From those with and without the lesion, (2, places, repeats, pixels)."""
        from gloredi.pipeline.statistics import mean_interval

        (present, absent), radii = patches, self._patch[1]
        kept, interval = mean_interval(self._contrasts(present, absent).mean(1) / inserted)
        noise = float(np.median(present[..., radii >= RING[0]].std(-1)))
        figures = {
            "contrast_kept": kept,
            "contrast_kept_interval": interval,
            "contrast_hu": float(kept * inserted),
            "noise_hu": noise,
            "cnr": float(kept * abs(inserted) / noise) if noise else None,
        }
        if not self.sites.groups:
            return figures | dict.fromkeys(Detectability._fields)
        templates = channels(radii)
        return figures | detectability(present @ templates, absent @ templates)._asdict()
