"""Batched, differentiable projection and back-projection, in one form for the CPU and CUDA.

All slices share a geometry, so each operator is a sparse matrix times a block with the slices as
columns. Up to eight turns and mirrors map the scan onto itself. The matrix therefore covers one
wedge of the image, and the other wedges become further columns: it is up to eight times smaller,
and even a single slice fills the vector unit.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gloredi.ct.footprints import Kernel, footprints
from gloredi.ct.geometry import Geometry
from gloredi.ct.sparse import Allowance, Rows, SparseMatrix


class Projector:
    """The operators of one geometry on one device. Each matrix is built at its first use."""

    def __init__(
        self,
        geometry: Geometry,
        device: torch.device | str = "cpu",
        allowance: Allowance | None = None,
    ) -> None:
        self.geometry = geometry
        self.device = torch.device(device)
        self._allowance = allowance or Allowance()
        self._operators: dict[Kernel, _Operator] = {}
        self._relatives: dict[Geometry, Projector] = {}

    def project(self, images: Tensor, kernel: Kernel = Kernel.LINEAR) -> Tensor:
        """(slices, size, size) to line integrals in pixels, (slices, views, detectors)."""
        return self._apply(images, kernel, transposed=False)

    def back_project(self, sinograms: Tensor, kernel: Kernel = Kernel.FBP) -> Tensor:
        """The transpose of `project` with the same kernel."""
        return self._apply(sinograms, kernel, transposed=True)

    @cached_property
    def ray_weights(self) -> Tensor:
        """For FBP, (views, detectors): each view's share of the turn, and a fan's cosine."""
        geometry = self.geometry
        tangent = (torch.arange(geometry.detectors) - geometry.centre) / geometry.source
        views = torch.tensor(geometry.directions.weights.tolist())
        return (views[:, None] * (1 + tangent.square()).rsqrt()).to(self.device)

    def resized(self, size: int) -> "Projector":
        """The projector of the same scan on a grid of `size` pixels, within the same memory."""
        return self if size == self.geometry.size else self.related(self.geometry.resized(size))

    def turned(self, angles_rad: Sequence[float]) -> "Projector":
        """The projector of a batch in which each slice's views are turned by its own angle."""
        own = {
            angle: self.related(self.geometry.turned(angle)) if angle else self
            for angle in set(angles_rad)
        }
        return Projector.joined([(own[angle], 1) for angle in angles_rad])

    @staticmethod
    def joined(parts: Sequence[tuple["Projector", int]]) -> "Projector":
        """For a batch of several parts, each with its projector and its number of slices."""
        projectors = [one for projector, count in parts for one in projector._by_slice(count)]
        return projectors[0] if len(set(projectors)) == 1 else _TurningProjector(projectors)

    def _by_slice(self, count: int) -> list["Projector"]:
        return [self] * count

    @property
    def bytes(self) -> int:
        """Of its matrices, with those of its turned and resized forms."""
        return self._allowance.spent

    def each(self, apply: Callable[["Projector", Tensor], Tensor], slices: Tensor) -> Tensor:
        """Call `apply` on every group of slices that shares its angles, with their projector."""
        return apply(self, slices)

    def related(self, geometry: Geometry) -> "Projector":
        """The projector of another geometry, which shares this one's memory and lifetime."""
        return self._relatives.setdefault(
            geometry, Projector(geometry, self.device, self._allowance)
        )

    def _apply(self, data: Tensor, kernel: Kernel, transposed: bool) -> Tensor:
        with self._allowance.lock:
            if kernel not in self._operators:
                # Rays along pixel boundaries go to one side only, which no mirror preserves.
                on_boundaries = (self.geometry.centre - self.geometry.size / 2) % 1 == 0
                ties = kernel is Kernel.EXACT and on_boundaries
                wedge = _Wedge(self.geometry, self.device, copies=1) if ties else self._wedge
                self._operators[kernel] = _Operator(wedge, kernel, self._allowance)
        return _Product.apply(data, self._operators[kernel], transposed)

    @cached_property
    def _wedge(self) -> "_Wedge":
        return _Wedge(self.geometry, self.device)


class _TurningProjector(Projector):
    """Slices that cycle through turned copies of one geometry. Its own is the first slice's."""

    def __init__(self, projectors: list[Projector]) -> None:
        super().__init__(projectors[0].geometry, projectors[0].device)
        self._projectors, self.ray_weights = projectors, projectors[0].ray_weights
        self._groups: dict[Projector, list[int]] = {}
        for index, projector in enumerate(projectors):
            self._groups.setdefault(projector, []).append(index)

    def related(self, geometry: Geometry) -> Projector:
        return self._projectors[0].related(geometry)

    def _by_slice(self, count: int) -> list[Projector]:
        return self._projectors

    def resized(self, size: int) -> Projector:
        own = {projector: projector.resized(size) for projector in self._groups}
        return _TurningProjector([own[projector] for projector in self._projectors])

    def each(self, apply: Callable[[Projector, Tensor], Tensor], slices: Tensor) -> Tensor:
        inputs, outputs = slices.unbind(), dict[int, Tensor]()
        for projector, indices in self._groups.items():
            results = apply(projector, torch.stack([inputs[index] for index in indices]))
            outputs.update(zip(indices, results.unbind(), strict=True))
        return torch.stack([outputs[index] for index in range(len(slices))])

    def _apply(self, data: Tensor, kernel: Kernel, transposed: bool) -> Tensor:
        return self.each(lambda projector, group: projector._apply(group, kernel, transposed), data)


def _symmetry_maps(geometry: Geometry, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where each of G symmetries sends pixels and rays: (size², G) and (views * detectors, G)."""
    bins = torch.arange(geometry.detectors, device=device, dtype=torch.int32)
    grid = torch.arange(geometry.size**2, device=device, dtype=torch.int32).view(geometry.size, -1)
    pixels, rays = [], []
    for quarters, mirrored, views, is_reversed in geometry.symmetries:
        turned = grid.rot90(-quarters)
        pixels.append((turned.flip(1) if mirrored else turned).flatten())
        moved, reverse = bins.new_tensor([views.tolist(), is_reversed.tolist()])[..., None]
        moved_bins = torch.where(reverse.bool(), bins.flip(0), bins)
        rays.append((moved * geometry.detectors + moved_bins).flatten())
    return torch.stack(pixels, 1), torch.stack(rays, 1)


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
        pixel_maps, ray_copies = (maps[:, :copies] for maps in _symmetry_maps(geometry, device))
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
        self._matrices: dict[_RowBuilder, SparseMatrix] = {}

    def forward(self, images: Tensor) -> Tensor:
        geometry, order = self._wedge.geometry, self._wedge.order(len(images))
        parts = self._matrix(_ray_rows, geometry.views, len(self._wedge.pixels)).times(
            _gather(images, order.pixel_copies)
        )
        sums = _gather(parts, order.ray_origins).sum(0)
        return sums.view(len(images), geometry.views, geometry.detectors)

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
                self._matrices[rows] = SparseMatrix(build, math.ceil(count / step), self._allowance)
            return self._matrices[rows]


_RowBuilder = Callable[[_Wedge, Kernel, int, int], Rows]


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
