"""Targets with little noise and faint contrast, as brain scans have.

Most open scans carry 10 to 30 HU of noise, and a network that saw only those would let the
simulated noise through as if it were theirs. Grey and white matter differ by 8 HU.
"""

import math

import numpy as np
from torch import Tensor

from gloredi.training.shapes import blurred, depth_inside, inside, texture

HEAD_FIELD_MM = 240


def quietened(slab: Tensor, rng: np.random.Generator) -> Tensor:
    """A real slab, with its soft tissue denoised and lowered in contrast."""
    soft = blurred(((slab - 1.03).abs() < 0.17).float(), 0.8).clamp(0, 1)
    smooth = blurred(slab * soft, 1.3) / blurred(soft, 1.3).clamp(min=0.05)
    share = (2.5 * soft - 1.4).clamp(0, 1)
    slab = slab.lerp(smooth, share)
    faint = slab - rng.uniform(0, 0.75) * (slab - 1.03).clamp(-0.12, 0.12) * slab.clamp(max=1)
    return faint + share * _own_noise(slab, rng)


def made_up_head(like: Tensor, gap_mm: float, rng: np.random.Generator) -> Tensor:
    """Scalp, skull, folded grey and white matter and ventricles, over HEAD_FIELD_MM."""
    size = like.shape[-1]
    per_mm = size / HEAD_FIELD_MM

    def noise(width_mm: float) -> Tensor:
        return texture(like, width_mm * per_mm, gap_mm / width_mm / 1.5, rng)

    def below(depth_mm: Tensor) -> Tensor:
        return inside(depth_mm * per_mm / 1.5)

    radii = rng.uniform([85, 66], [104, 84]) * rng.uniform(0.8, 1) * per_mm
    centre = size / 2 + rng.normal(0, 5 * per_mm, 2)
    depth = depth_inside(like, centre, radii) / per_mm + 1.5 * noise(18)
    in_skull = depth - rng.uniform(3, 7) - 0.7 * noise(9)
    in_brain = in_skull - rng.uniform(4, 8) - 1.1 * noise(7)

    folds = noise(rng.uniform(3, 5)).abs() + in_brain.clamp(min=0) / rng.uniform(25, 60)
    brain = rng.uniform(1.024, 1.033) + 0.002 * noise(10)
    brain = brain + rng.uniform(0.006, 0.012) * ((1 - folds) * 4).sigmoid()
    sulci = ((rng.uniform(0.1, 0.4) - folds) * 14).sigmoid()
    ventricles = ((noise(8) + in_brain / 30 - rng.uniform(2, 3.2)) * 8).sigmoid()
    brain = brain.lerp(like.new_tensor(1.006), sulci.maximum(ventricles))

    scalp = 0.94 + 0.11 * (2 * noise(3)).sigmoid()
    marrow = below(in_skull - 2) * below(-in_brain - 2) * (noise(2) + 1).sigmoid()
    bone = rng.uniform(2, 2.8) + 0.1 * noise(5) - 0.9 * marrow
    head = (scalp * below(depth)).lerp(bone, below(in_skull)).lerp(brain, below(in_brain))
    return (blurred(head, 0.6) + _own_noise(like, rng)).clamp(min=0)


def _own_noise(like: Tensor, rng: np.random.Generator) -> Tensor:
    return rng.uniform(0.001, 0.005) * texture(like, rng.uniform(0.7, 1.3), math.pi, rng)
