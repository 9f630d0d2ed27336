"""Batched, differentiable projection and back-projection, in one form for the CPU and CUDA.

All slices share a geometry, so each operator is a sparse matrix times a block with the slices as
columns. Up to eight turns and mirrors map the scan onto itself. The matrix therefore covers one
wedge of the image, and the other wedges become further columns: it is up to eight times smaller,
and even a single slice fills the vector unit.
"""

import math
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gloredi.ct.footprints import Kernel, footprints
from gloredi.ct.geometry import Geometry
from gloredi.ct.sparse import Allowance, Rows, SparseMatrix


class Projector:
    """The operators of one geometry on one device. Each matrix is built at its first use."""

    def __init__(self, geometry: Geometry, device: torch.device | str = "cpu") -> None:
        self.geometry = geometry
        self.device = torch.device(device)
        self._operators: dict[Kernel, _Operator] = {}
        self._resized: dict[int, Projector] = {}
        self._allowance = Allowance()

    def project(self, images: Tensor, kernel: Kernel = Kernel.LINEAR) -> Tensor:
        """(slices, size, size) to line integrals in pixels, (slices, views, detectors)."""
        return self._apply(images, kernel, transposed=False)

    def back_project(self, sinograms: Tensor, kernel: Kernel = Kernel.FBP) -> Tensor:
        """The transpose of `project` with the same kernel."""
        return self._apply(sinograms, kernel, transposed=True)

    def resized(self, size: int) -> "Projector":
        """The projector of the same scan on a grid of `size` pixels, within the same memory."""
        if size == self.geometry.size:
            return self
        if size not in self._resized:
            self._resized[size] = Projector(self.geometry.resized(size), self.device)
            self._resized[size]._allowance = self._allowance
        return self._resized[size]

    def _apply(self, data: Tensor, kernel: Kernel, transposed: bool) -> Tensor:
        if kernel not in self._operators:
            # Rays along pixel boundaries go to one side only, which no mirror preserves.
            ties = kernel is Kernel.EXACT and (self.geometry.detectors - self.geometry.size) % 2
            wedge = _Wedge(self.geometry, self.device, copies=1) if ties else self._wedge
            self._operators[kernel] = _Operator(wedge, kernel, self._allowance)
        return _Product.apply(data, self._operators[kernel], transposed)

    @cached_property
    def _wedge(self) -> "_Wedge":
        return _Wedge(self.geometry, self.device)


class _Order(NamedTuple):
    """Flat indices that bring a batch into columns (copies), and columns back into a batch."""

    pixel_copies: Tensor
    ray_copies: Tensor
    pixel_origins: Tensor
    ray_origins: Tensor


class _Wedge:
    """One pixel from each set that the symmetries exchange, and the indices of all its copies."""

    def __init__(self, geometry: Geometry, device: torch.device, copies: int = 8) -> None:
        self.geometry = geometry
        pixel_maps, ray_copies = (maps[:, :copies] for maps in geometry.symmetries(device))
        pixel_copies = pixel_maps[pixel_maps[:, 0] == pixel_maps.amin(1)]
        self.pixels = pixel_copies[:, 0].contiguous()
        # A pixel on a mirror line is its own copy, and must still count once.
        self.share = 1 / (pixel_copies == self.pixels[:, None]).sum(1)
        self.order = lru_cache(maxsize=2)(partial(_order, pixel_copies, ray_copies))


def _order(pixel_copies: Tensor, ray_copies: Tensor, count: int) -> _Order:
    pixels, (rays, copies) = int(pixel_copies.max()) + 1, ray_copies.shape
    slices = torch.arange(count, device=ray_copies.device, dtype=torch.int32)[:, None]

    def origins(maps: Tensor, points: int) -> Tensor:
        found = _inverse(maps.flatten(), points)
        return found // maps.shape[1] * (count * copies) + found % maps.shape[1] + slices * copies

    return _Order(
        (pixel_copies[:, None] + slices * pixels).flatten(1),
        (ray_copies[:, None] + slices * rays).flatten(1),
        origins(pixel_copies, pixels),
        torch.stack([origins(ray_copies[:, g, None], rays) + g for g in range(copies)]),
    )


class _Operator:
    def __init__(self, wedge: _Wedge, kernel: Kernel, allowance: Allowance) -> None:
        self._wedge, self._kernel, self._allowance = wedge, kernel, allowance
        self._pairs_per_block = 2**17 if wedge.pixels.device.type == "cpu" else 2**21

    def forward(self, images: Tensor) -> Tensor:
        geometry, order = self._wedge.geometry, self._wedge.order(len(images))
        parts = self._by_ray.times(_gather(images, order.pixel_copies))
        sums = _gather(parts, order.ray_origins).sum(0)
        return sums.view(len(images), geometry.views, geometry.detectors)

    def transposed(self, sinograms: Tensor) -> Tensor:
        geometry, order = self._wedge.geometry, self._wedge.order(len(sinograms))
        parts = self._by_pixel.times(_gather(sinograms, order.ray_copies))
        return _gather(parts, order.pixel_origins).view(len(sinograms), geometry.size, -1)

    @cached_property
    def _by_ray(self) -> SparseMatrix:
        step = math.ceil(self._pairs_per_block / len(self._wedge.pixels))
        build = partial(_ray_rows, self._wedge, self._kernel, step)
        return SparseMatrix(build, math.ceil(self._wedge.geometry.views / step), self._allowance)

    @cached_property
    def _by_pixel(self) -> SparseMatrix:
        step = math.ceil(self._pairs_per_block / self._wedge.geometry.views)
        build = partial(_pixel_rows, self._wedge, self._kernel, step)
        return SparseMatrix(build, math.ceil(len(self._wedge.pixels) / step), self._allowance)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, data: Tensor, operator: _Operator, transposed: bool) -> Tensor:
        ctx.operator, ctx.transposed = operator, transposed
        return operator.transposed(data) if transposed else operator.forward(data)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradients[0], ctx.operator, not ctx.transposed), None, None


def _ray_rows(wedge: _Wedge, kernel: Kernel, step: int, block: int) -> Rows:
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


def _pixel_rows(wedge: _Wedge, kernel: Kernel, step: int, block: int) -> Rows:
    pixels = wedge.pixels[block * step : (block + 1) * step]
    rays, weights = footprints(wedge.geometry, kernel, pixels, slice(None))
    if rays.shape[2] == 2:  # hardly any zeros, so removing them would cost more than it saves
        return Rows.counted(
            rays.flatten(), weights.flatten(), torch.full_like(pixels, rays[0].numel())
        )
    used = weights != 0
    return Rows.counted(rays[used], weights[used], used.sum((1, 2)))


def _inverse(indices: Tensor, count: int) -> Tensor:
    """For each of 0..count-1, the first position in `indices` that holds it."""
    positions = torch.arange(len(indices), device=indices.device, dtype=torch.int32)
    first = positions.new_zeros(count)
    return first.scatter_reduce_(0, indices.long(), positions, "amin", include_self=False)


def _gather(data: Tensor, indices: Tensor) -> Tensor:
    return data.flatten().index_select(0, indices.flatten()).view(indices.shape)
