"""Where a lesion test puts its lesions: at the marked point, and all over its organ or segment."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.studies.grid import Grid
from gloredi.studies.observer import LEAST_PLACES, PATCH_RADII
from gloredi.studies.places import Group, closed, groups_in, off_vessels, organ_around, room_mm
from gloredi.studies.regions import labels_at
from gloredi.volume import Volume

_SLICES = 5
_STEP_MM = (4, 12)
"""Between slices: a lesion's diameter, within these. Closer ones share anatomy and noise."""
_FURTHEST_MM = 50
_LEAST_STEP_PIXELS = 3
APART_DIAMETERS = (1, 0.75)
"""The second serves a small organ. Places that lie closer would not be independent."""


class Sites(NamedTuple):
    marked: Group
    """The one place that is pictured."""
    groups: list[Group]
    """Empty if too few places have room for an observer."""

    @property
    def place_count(self) -> int:
        return sum(len(group.places) for group in self.groups)


class Segment(NamedTuple):
    labels: Volume
    label: int | None
    """None stands for all but 0."""

    def mask(self, volume: Volume, index: int) -> np.ndarray:
        """In an axial slice of `volume`, as its stack has it."""
        part = volume.part((index, index))
        k, j, i = np.ogrid[tuple(map(slice, part.voxels.shape))]
        steps = sum(
            count[..., None] * part.affine[:3, axis] for axis, count in enumerate((i, j, k))
        )
        found = labels_at(self.labels, steps + part.affine[:3, 3])
        inside = found > 0 if self.label is None else found == self.label
        return Volume(inside.view(np.uint8), part.affine).stack().hu[0] > 0

    def slices(self, volume: Volume) -> list[int]:
        """The axial slices of `volume` that lie between its ends."""
        voxels = self.labels.voxels
        ends = []
        for plane, origin in zip(voxels, self.labels.slice_origins(), strict=True):
            j, i = np.nonzero(plane > 0 if self.label is None else plane == self.label)
            if len(j):
                points = origin + np.c_[i, j] @ self.labels.affine[:3, :2].T
                along = volume.indices(points)[:, volume.axial_axis]
                ends += [along.min(), along.max()]
        first, last = (round(end(ends, default=-1)) for end in (min, max))
        return list(range(max(first, 0), min(last + 1, volume.slice_count)))


def find_sites(
    volume: Volume,
    grid: Grid,
    point_lps: np.ndarray | None,
    segment: Segment | None,
    diameter_mm: float,
    wanted: int,
) -> Sites:
    """Without a point, the marked place is the deepest one in the segment."""
    step_mm = float(np.clip(diameter_mm, *_STEP_MM))
    heights = np.array(volume.in_stored_order(volume.stack().heights_mm))
    if point_lps is not None:
        index, *stored = volume.locate(point_lps)
        place = grid.from_stored(np.array(stored)).round().astype(int)
        place = place.clip(0, np.subtract(grid.shape, 1))
    if segment is None:
        near = np.flatnonzero(np.abs(heights - heights[index]) <= _FURTHEST_MM)
        masks = _organ(volume, grid, _spaced(near, heights, index, step_mm), place)
        masks = {one: closed(mask, grid.spacing_mm, diameter_mm / 2) for one, mask in masks.items()}
    else:
        inside = segment.slices(volume) or [0]
        step_mm = max(step_mm, np.ptp(heights[inside]) / (_SLICES + 1))
        chosen = _spaced(inside, heights, inside[len(inside) // 2], step_mm)
        masks = {one: grid.resampled(segment.mask(volume, one)) for one in chosen}
        if not any(mask.any() for mask in masks.values()):
            raise GloReDiError(
                "The segment is empty, or lies outside the volume. Check that it is of this scan."
            )
    rooms = {one: room_mm(mask, grid.spacing_mm) for one, mask in masks.items()}
    if point_lps is None:
        index = max(rooms, key=lambda one: rooms[one].max())
        place = np.array(np.unravel_index(rooms[index].argmax(), grid.shape))
    fits = {}
    for one, room in rooms.items():
        hu = grid.resampled(volume.stack((one, one)).hu[0])
        fits[one] = off_vessels(
            room > PATCH_RADII * diameter_mm / 2, hu, grid.spacing_mm, diameter_mm
        )
    for diameters in APART_DIAMETERS:
        apart_mm = max(diameters * diameter_mm, _LEAST_STEP_PIXELS * min(grid.spacing_mm))
        sites = Sites(Group(index, place[None]), groups_in(fits, grid.spacing_mm, apart_mm, wanted))
        if sites.place_count >= wanted / 2:
            break
    return sites if sites.place_count >= LEAST_PLACES else sites._replace(groups=[])


def _spaced(indices: Iterable[int], heights: np.ndarray, first: int, step_mm: float) -> list[int]:
    """`first` and the slices nearest to it that keep `step_mm` from each other."""
    chosen = [first]
    for index in sorted(indices, key=lambda index: (abs(index - first), heights[index])):
        if (
            len(chosen) < _SLICES
            and np.abs(heights[chosen] - heights[index]).min() > step_mm - 1e-3
        ):
            chosen.append(int(index))
    return chosen


def _organ(
    volume: Volume, grid: Grid, chosen: list[int], place: np.ndarray
) -> dict[int, np.ndarray]:
    """Followed upwards and downwards from the first of the `chosen` slices."""
    row, column = grid.to_stored(place).round().astype(int)
    spacing_mm = volume.stack().spacing_mm
    masks: dict[int, np.ndarray] = {}
    for sign in (1, -1):
        way = [one for one in chosen if sign * (one - chosen[0]) >= 0]
        slices = (volume.stack((one, one)).hu[0] for one in way)
        masks |= zip(
            way, map(grid.resampled, organ_around(slices, spacing_mm, row, column)), strict=True
        )
    return {one: masks[one] for one in chosen}
