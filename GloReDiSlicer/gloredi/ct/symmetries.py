"""Where the turns and mirrors that map a scan onto itself send its pixels and its rays."""

import torch
from torch import Tensor

from gloredi.ct.geometry import Geometry, Symmetry


def ray_map(symmetry: Symmetry, detectors: int, device: torch.device) -> Tensor:
    """The flat index of the ray that each ray becomes."""
    bins = torch.arange(detectors, device=device, dtype=torch.int32)
    views, reverse = bins.new_tensor([symmetry.views.tolist(), symmetry.reversed.tolist()])[
        ..., None
    ]
    return (views * detectors + torch.where(reverse.bool(), bins.flip(0), bins)).flatten()


def symmetry_maps(geometry: Geometry, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where each of G symmetries sends pixels and rays: (size², G) and (views * detectors, G)."""
    grid = torch.arange(geometry.size**2, device=device, dtype=torch.int32).view(geometry.size, -1)
    pixels = []
    for symmetry in geometry.symmetries:
        turned = grid.rot90(-symmetry.quarters)
        pixels.append((turned.flip(1) if symmetry.mirrored else turned).flatten())
    rays = [ray_map(one, geometry.detectors, device) for one in geometry.symmetries]
    return torch.stack(pixels, 1), torch.stack(rays, 1)


def first_places(indices: Tensor, count: int) -> Tensor:
    """For each of 0..count-1, the first position in `indices` that holds it."""
    positions = torch.arange(len(indices), device=indices.device, dtype=torch.int32)
    first = positions.new_zeros(count)
    return first.scatter_reduce_(0, indices.long(), positions, "amin", include_self=False)
