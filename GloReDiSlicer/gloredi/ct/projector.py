"""Batched, differentiable projection and back-projection, in one form for the CPU and CUDA."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.gridding import Gridding, is_gridded
from gloredi.ct.operators import Operator, Wedge
from gloredi.ct.redundancy import ray_shares
from gloredi.ct.sparse import Allowance
from gloredi.ct.symmetries import ray_map
from gloredi.ct.tracing import Tracer
from gloredi.runtime.arrays import to_tensor

_MOST_STORED_PAIRS = 3e7
"""Of a view and a pixel, less their symmetric copies. With more, projection follows the rays."""

type _Linear = Callable[[Tensor], Tensor]


class _Product(torch.autograd.Function):
    """A linear map, whose gradient is its transpose."""

    @staticmethod
    def forward(ctx: Any, data: Tensor, apply: _Linear, transpose: _Linear) -> Tensor:
        ctx.maps = transpose, apply
        return apply(data)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradients[0], *ctx.maps), None, None


class _Mirror(NamedTuple):
    """Flat indices from one geometry's rays to those of its mirror image, and back."""

    there: Tensor
    back: Tensor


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
        self._operators: dict[Kernel, tuple[_Linear, _Linear]] = {}
        self._relatives: dict[Geometry, Projector] = {}
        self._mirrors: dict[Geometry, _Mirror | None] = {}

    def project(self, images: Tensor, kernel: Kernel = Kernel.LINEAR) -> Tensor:
        """(slices, size, size) to line integrals in pixels, (slices, views, detectors)."""
        return self._apply(images, kernel, transposed=False)

    def back_project(self, sinograms: Tensor, kernel: Kernel = Kernel.FBP) -> Tensor:
        """The transpose of `project` with the same kernel."""
        return self._apply(sinograms, kernel, transposed=True)

    def trace(self, images: Tensor) -> Tensor:
        """As `project`, by each ray's length inside each pixel. It is for simulation alone."""
        return self.each(Projector._trace, images.detach())

    def _trace(self, images: Tensor) -> Tensor:
        with self._allowance.lock:  # or each lane would build a tracer, and count its memory
            tracer = self._tracer
        return tracer.project(images, is_exact=True)

    @cached_property
    def ray_weights(self) -> Tensor:
        """For FBP, (views, detectors): each ray's share of the turn, and a fan's cosine."""
        geometry = self.geometry
        tangent = (torch.arange(geometry.detectors) - geometry.centre) / geometry.source
        shares = to_tensor(ray_shares(geometry), "float32")
        return (shares * (1 + tangent.square()).rsqrt()).to(self.device)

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

    @property
    def is_whole(self) -> bool:
        """Whether all matrices that it has used are kept, so that none is computed again."""
        return not self._allowance.is_short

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
                self._operators[kernel] = self._quickest(kernel)
        forth, back = self._operators[kernel]
        return _Product.apply(data, *((back, forth) if transposed else (forth, back)))

    def _quickest(self, kernel: Kernel) -> tuple[_Linear, _Linear]:
        """A projection and its transpose. Only the geometry decides, so that results repeat."""
        geometry = self.geometry
        if is_gridded(geometry):
            forth, back = self._gridding.project, self._gridding.back_project
            return partial(forth, kernel=kernel), partial(back, kernel=kernel)
        operator = Operator(self._wedge, kernel, self._allowance)
        pairs = geometry.views * geometry.size**2 / len(geometry.symmetries)
        if kernel is Kernel.LINEAR and pairs > _MOST_STORED_PAIRS:
            return partial(self._tracer.project, is_exact=False), operator.transposed
        return operator.forward, operator.transposed

    def _mirror_onto(self, other: Geometry) -> _Mirror | None:
        if other not in self._mirrors:
            move, mirror = self.geometry.move(0, True, onto=other), None
            if move is not None and not self.geometry.offset:
                rays = ray_map(move, self.geometry.detectors, self.device)
                mirror = _Mirror(rays.argsort().int(), rays)
            self._mirrors[other] = mirror
        return self._mirrors[other]

    @cached_property
    def _wedge(self) -> Wedge:
        return Wedge(self.geometry, self.device)

    @cached_property
    def _tracer(self) -> Tracer:
        tracer = Tracer(self.geometry, self.device)
        self._allowance.spend(tracer.nbytes)
        return tracer

    @cached_property
    def _gridding(self) -> Gridding:
        return Gridding(self.geometry, self.device, self._allowance)


class _TurningProjector(Projector):
    """Slices that cycle through turned copies of one geometry. Its own is the first slice's."""

    def __init__(self, projectors: list[Projector]) -> None:
        super().__init__(projectors[0].geometry, projectors[0].device, projectors[0]._allowance)
        self._projectors, self.ray_weights = projectors, projectors[0].ray_weights
        self._groups: dict[Projector, list[int]] = {}
        for index, projector in enumerate(projectors):
            self._groups.setdefault(projector, []).append(index)
        # A slice whose views mirror another's uses that one's matrix, as further columns.
        self._sharing: dict[Projector, list[tuple[int, _Mirror | None]]] = {}
        for projector in sorted(self._groups, key=lambda one: one.geometry.angles_rad[0]):
            found = ((other, projector._mirror_onto(other.geometry)) for other in self._sharing)
            other, mirror = next((pair for pair in found if pair[1]), (projector, None))
            self._sharing.setdefault(other, []).extend((i, mirror) for i in self._groups[projector])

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
        inputs, outputs = data.unbind(), dict[int, Tensor]()
        for projector, members in self._sharing.items():
            group = [_mirrored(inputs[i], m.there if m else None, transposed) for i, m in members]
            results = projector._apply(torch.stack(group), kernel, transposed).unbind()
            for (index, mirror), result in zip(members, results, strict=True):
                outputs[index] = _mirrored(result, mirror.back if mirror else None, not transposed)
        return torch.stack([outputs[index] for index in range(len(data))])


def _mirrored(one: Tensor, rays: Tensor | None, is_sinogram: bool) -> Tensor:
    if rays is None:
        return one
    return one.flatten().index_select(0, rays).view(one.shape) if is_sinogram else one.flip(1)
