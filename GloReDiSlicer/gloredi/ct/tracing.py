"""Projection by following each ray through the rows of pixels, which needs no matrix.

In a row, a steep ray meets at most two pixels; a flat one is followed through the columns instead.
Only one ray of each set that the symmetries exchange is followed, with a column for each copy.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from gloredi.ct.geometry import Geometry
from gloredi.ct.symmetries import first_places, symmetry_maps

_CPU = torch.device("cpu")
_STRIP_ROWS = 128
_SAMPLES_AT_ONCE = {"cpu": 2**19, "cuda": 2**24}
"""A CPU takes as many as stay in its cache."""


class _Strip(NamedTuple):
    """Some rows of the image, or some columns, and the rays that cross them."""

    pixels: Tensor
    """For each copy, (rows * columns, copies), with air on both sides of each row."""
    rays: Tensor
    places: Tensor
    """Where each ray crosses the middle of the first row, from that row's edge: (rays, 1)."""
    slopes: Tensor


class Tracer:
    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        self._geometry = geometry
        # Rays along pixel boundaries go to one side only, which no mirror preserves.
        has_ties = not geometry.is_fan and (geometry.centre - geometry.size / 2) % 1 == 0
        pixels, rays = (one[:, : 1 if has_ties else None] for one in symmetry_maps(geometry, _CPU))
        self._copies, origins = rays.shape[1], first_places(rays.flatten(), len(rays))
        followed, ranks = (origins // self._copies).unique(return_inverse=True)
        self._origins = (ranks * self._copies + origins % self._copies).to(device)
        """Where each ray's sum lies among those of the followed rays' copies."""
        places, slopes, is_flat = _lines(geometry, followed)
        if has_ties:  # that side is the later pixel, as in TomoPy
            places += 1e-3 * (slopes == 0)
        self._lengths = (1 + slopes.square()).sqrt().float().to(device)
        grid = pixels.unflatten(0, (geometry.size, -1))
        self._strips = [
            _Strip(*(part.to(device) for part in strip))
            for lines, is_own in ((grid, ~is_flat), (grid.transpose(0, 1), is_flat))
            for strip in _strips(lines, is_own, places, slopes)
        ]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for strip in self._strips for part in strip)

    def project(self, images: Tensor, is_exact: bool) -> Tensor:
        """By each ray's length inside each pixel, or else by linear interpolation (Joseph)."""
        count, size = len(images), self._geometry.size
        pixels = pad(images.flatten(1), (0, 1)).T.contiguous()  # the last one is air
        sums = images.new_zeros(len(self._lengths), self._copies * count)
        at_once = _SAMPLES_AT_ONCE[images.device.type] // _STRIP_ROWS
        for strip in self._strips:
            table = pixels.index_select(0, strip.pixels.flatten()).view(len(strip.pixels), -1)
            blocks = zip(strip.places.split(at_once), strip.slopes.split(at_once), strict=True)
            parts = [_summed(table, size, *block, is_exact) for block in blocks]
            sums.index_add_(0, strip.rays, torch.cat(parts))
        rays = sums.mul_(self._lengths).view(-1, count).index_select(0, self._origins)
        return rays.T.contiguous().view(count, self._geometry.views, -1)


def _lines(geometry: Geometry, rays: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where each ray crosses the image's middle row or column, its slope, and which of the two."""
    angles = torch.tensor(geometry.angles_rad, dtype=torch.float64)[rays // geometry.detectors]
    along = (rays % geometry.detectors).double() - geometry.centre
    x, y = along * angles.cos(), -along * angles.sin()
    across, down = angles.sin() - x / geometry.source, angles.cos() - y / geometry.source
    is_flat = across.abs() > down.abs() + 1e-9
    slopes = torch.where(is_flat, down / across, across / down)
    places = torch.where(is_flat, y - x * slopes, x - y * slopes) + geometry.size / 2
    return places[:, None], slopes[:, None], is_flat


def _strips(lines: Tensor, is_own: Tensor, places: Tensor, slopes: Tensor) -> Iterator[_Strip]:
    size = len(lines)
    for top in range(0, size, _STRIP_ROWS):
        rows = lines[top : top + _STRIP_ROWS]
        first = places + slopes * (top - (size - 1) / 2)
        ends = torch.cat([first, first + slopes * (len(rows) - 1)], 1)
        rays = (is_own & (ends.amax(1) > -0.5) & (ends.amin(1) < size + 0.5)).nonzero()[:, 0]
        if len(rays):
            pixels = pad(rows, (0, 0, 1, 2), value=size**2).flatten(0, 1)
            yield _Strip(pixels, rays, first[rays].float(), slopes[rays].float())


def _summed(table: Tensor, size: int, places: Tensor, slopes: Tensor, is_exact: bool) -> Tensor:
    """Over a strip's rows: the pixels before and after the boundary that is nearest to a ray."""
    rows = torch.arange(len(table) // (size + 3), dtype=places.dtype, device=places.device)
    places = (slopes * rows).add_(places).clamp_(-0.5, size + 0.5)
    boundaries = places.round()
    shares = places.sub_(boundaries)
    if is_exact:
        shares *= 1 / slopes.abs().clamp(min=1e-6)
    shares, before = shares.add_(0.5).clamp_(0, 1), boundaries.add_(rows * (size + 3)).int()
    later = embedding_bag(before, table[1:], mode="sum", per_sample_weights=shares)
    return later.add_(embedding_bag(before, table, mode="sum", per_sample_weights=1 - shares))
