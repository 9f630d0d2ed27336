"""The entries of the system matrix: which detector bins see a pixel, and how strongly."""

import math
from enum import Enum

import torch
from torch import Tensor

from gloredi.ct.geometry import Geometry


class Kernel(Enum):
    """How a pixel is spread over the detector."""

    LINEAR = "linear"
    """Linear interpolation between the two pixels that a ray passes in each row (Joseph)."""
    FBP = "fbp"
    """Linear interpolation between two bins, with a fan's inverse-square weight."""


def footprints(
    geometry: Geometry, kernel: Kernel, pixels: Tensor, views: slice
) -> tuple[Tensor, Tensor]:
    """Ray indices and weights, both (pixels, views, taps). Rays count from the first of `views`."""
    device = pixels.device
    angles = torch.tensor(geometry.angles_rad[views], dtype=torch.float64)
    cos, sin = angles.cos().float().to(device), angles.sin().float().to(device)
    x = (pixels % geometry.size)[:, None] - (geometry.size - 1) / 2
    y = (pixels // geometry.size)[:, None] - (geometry.size - 1) / 2
    centre = geometry.centre
    position = torch.addcmul(x * cos, y, -sin)
    reach = 1.0
    if geometry.is_fan:
        magnification = geometry.source / torch.addcmul(geometry.source - x * sin, y, -cos)
        position *= magnification
        if kernel is not Kernel.FBP:
            reach = float(magnification.max()) * math.hypot(
                1, ((geometry.detectors - 1) / 2 + abs(geometry.offset)) / geometry.source
            )
    position += centre
    first = (position + (1 - reach)).floor_()
    position -= first
    first_bin = first.int()
    view_start = torch.arange(len(angles), device=device, dtype=torch.int32) * geometry.detectors

    rays, weights = [], []
    for tap in range(math.ceil(2 * reach)):
        rays.append((first_bin + tap).clamp_(0, geometry.detectors - 1).add_(view_start))
        distance = (position - tap).abs_()
        if kernel is Kernel.FBP:
            weight = distance.neg_().add_(1)
            weights.append(weight.mul_(magnification.square()) if geometry.is_fan else weight)
        elif geometry.is_fan:
            tangent = (first + (tap - centre)) / geometry.source
            tilt = (1 + tangent.square()).rsqrt_()
            normal = (cos + tangent * sin) * tilt, (sin - tangent * cos) * tilt
            weights.append(_ray_weight(distance * tilt / magnification, *normal))
        else:
            weights.append(_ray_weight(distance, cos, sin))
        if not geometry.covers_image:
            weights[-1] *= (first_bin >= -tap) & (first_bin < geometry.detectors - tap)
    return torch.stack(rays, -1), torch.stack(weights, -1)


def _ray_weight(distance: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """A pixel's weight in a ray with normal (cos, sin) that passes its centre at `distance`."""
    major = torch.maximum(cos.abs(), sin.abs())
    return (major - distance).clamp_(min=0).div_(major.square())
