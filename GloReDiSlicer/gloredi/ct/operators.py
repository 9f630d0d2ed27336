"""Projection and its transpose as sparse matrices over one wedge of the image.

All slices share a geometry, so each operator is a sparse matrix times a block with the slices as
columns. Up to eight turns and mirrors map the scan onto itself. The matrix therefore covers one
wedge of the image, and the other wedges become further columns: it is up to eight times smaller,
and even a single slice fills the vector unit.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gloredi.ct.footprints import Kernel, footprints
from gloredi.ct.geometry import Geometry
from gloredi.ct.sparse import Allowance, Rows, SparseMatrix
from gloredi.ct.symmetries import first_places, symmetry_maps
from gloredi.runtime.replays import constant

_LARGEST_ITERATED_SIZE = 640
_RARELY_USED_BYTES = 512 * 2**20
"""The matrices of larger grids serve once or twice for each slice. They keep no more than this,
which leaves the memory to those that serve many times."""


class _Order(NamedTuple):
    """Flat indices that bring a batch into columns (copies), and columns back into a batch."""

    pixel_copies: Tensor
    ray_copies: Tensor
    pixel_origins: Tensor


class Wedge:
    """One pixel from each set that the symmetries exchange, and the indices of all its copies."""

    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        self.geometry = geometry
        pixel_maps, ray_copies = symmetry_maps(geometry, device)
        pixel_copies = pixel_maps[pixel_maps[:, 0] == pixel_maps.amin(1)]
        self.pixels = pixel_copies[:, 0].contiguous()
        # A pixel on a mirror line is its own copy, and must still count once.
        self.share = 1 / (pixel_copies == self.pixels[:, None]).sum(1)
        copies, rays = ray_copies.shape[1], len(ray_copies)
        self.ray_parts = torch.stack(
            [first_places(ray_copies[:, copy], rays) * copies + copy for copy in range(copies)], 1
        )
        """For each ray, its share from each copy, among the products taken as (rays * copies)."""
        self.order = constant(4)(partial(_order, pixel_copies, ray_copies, geometry.size**2))


def _order(pixel_copies: Tensor, ray_copies: Tensor, pixels: int, count: int) -> _Order:
    rays = len(ray_copies)
    slices = torch.arange(count, device=ray_copies.device, dtype=torch.int32)
    return _Order(
        (pixel_copies[..., None] + slices * pixels).flatten(1),
        (ray_copies[..., None] + slices * rays).flatten(1),
        first_places(pixel_copies.flatten(), pixels) * count + slices[:, None],
    )


class Operator:
    def __init__(self, wedge: Wedge, kernel: Kernel, allowance: Allowance) -> None:
        self._wedge, self._kernel, self._allowance = wedge, kernel, allowance
        self._pairs_per_block = 2**17 if wedge.pixels.device.type == "cpu" else 2**21
        self._matrices: dict[_RowBuilder, SparseMatrix] = {}

    def forward(self, images: Tensor) -> Tensor:
        geometry, order = self._wedge.geometry, self._wedge.order(len(images))
        parts = self._matrix(_ray_rows, geometry.views, len(self._wedge.pixels)).times(
            _gather(images, order.pixel_copies)
        )
        sums = embedding_bag(self._wedge.ray_parts, parts.view(-1, len(images)), mode="sum")
        return sums.T.contiguous().view(len(images), geometry.views, geometry.detectors)

    def transposed(self, sinograms: Tensor) -> Tensor:
        geometry, order = self._wedge.geometry, self._wedge.order(len(sinograms))
        parts = self._matrix(_pixel_rows, len(self._wedge.pixels), geometry.views).times(
            _gather(sinograms, order.ray_copies)
        )
        return _gather(parts, order.pixel_origins).view(len(sinograms), geometry.size, -1)

    def _matrix(self, rows: "_RowBuilder", count: int, pairs: int) -> SparseMatrix:
        """Of `count` views or pixels, each of which meets `pairs` of the other."""
        with self._allowance.lock:
            if rows not in self._matrices:
                step = math.ceil(self._pairs_per_block / pairs)
                build = partial(rows, self._wedge, self._kernel, step)
                is_large = self._wedge.geometry.size > _LARGEST_ITERATED_SIZE
                self._matrices[rows] = SparseMatrix(
                    build,
                    math.ceil(count / step),
                    self._allowance,
                    _RARELY_USED_BYTES if is_large else math.inf,
                )
            return self._matrices[rows]


_RowBuilder = Callable[[Wedge, Kernel, int, int], Rows]


def _ray_rows(wedge: Wedge, kernel: Kernel, step: int, block: int) -> Rows:
    views = slice(block * step, (block + 1) * step)
    rays, weights = footprints(wedge.geometry, kernel, wedge.pixels, views)
    _, view_count, taps = rays.shape
    weights = weights.mul_(wedge.share[:, None, None]).flatten()
    entries = weights.nonzero()[:, 0]
    sorted_rays, order = rays.flatten().index_select(0, entries).sort(stable=True)
    entries = entries.int().index_select(0, order)
    counts = sorted_rays.bincount(minlength=view_count * wedge.geometry.detectors)
    pixels = entries.div(view_count * taps, rounding_mode="trunc")
    return Rows.counted(pixels, weights.index_select(0, entries), counts)


def _pixel_rows(wedge: Wedge, kernel: Kernel, step: int, block: int) -> Rows:
    pixels = wedge.pixels[block * step : (block + 1) * step]
    rays, weights = footprints(wedge.geometry, kernel, pixels, slice(None))
    if rays.shape[2] == 2:  # hardly any zeros, so removing them would cost more than it saves
        return Rows.counted(
            rays.flatten(), weights.flatten(), torch.full_like(pixels, rays[0].numel())
        )
    used = weights != 0
    return Rows.counted(rays[used], weights[used], used.sum((1, 2)))


def _gather(data: Tensor, indices: Tensor) -> Tensor:
    return data.flatten().index_select(0, indices.flatten()).view(indices.shape)
