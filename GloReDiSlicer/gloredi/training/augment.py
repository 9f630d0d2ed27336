"""Random variations of a training slice."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from gloredi.ct.resample import resize


def augmented(density: Tensor, size: int, field: float, rng: np.random.Generator) -> Tensor:
    """A turned, mirrored and shifted view of (side, side) density on `size` pixels.

    `field` is the share of the slice's width that the view covers.
    """
    # Nearly everyone is scanned on their back, and a network gains by expecting it.
    image = density.rot90(int(rng.choice(4, p=[0.82, 0.04, 0.1, 0.04])))
    image = image.flip(1) if rng.random() < 0.5 else image
    side = len(image)
    # Interpolation smooths a slice's own noise, so half of the views keep its pixels as they are.
    width = max(round(side * field), size // 2)
    angle, zoom = 0.0, 1.0
    if rng.random() < 0.5:
        angle = (
            rng.uniform(-math.pi / 4, math.pi / 4) if rng.random() < 0.15 else rng.normal(0, 0.08)
        )
        zoom = math.exp(rng.uniform(-0.2, 0.2))
    room = max(0.3 * (side - width), 0.04 * side)
    shift = (rng.uniform(-room, room, 2).round() + (side - width) % 2 / 2) * 2 / side
    cos, sin = (zoom * width / side * f(angle) for f in (math.cos, math.sin))
    matrix = image.new_tensor([[[cos, -sin, shift[0]], [sin, cos, shift[1]]]])
    grid = affine_grid(matrix, [1, 1, width, width], align_corners=False)
    mode = "bicubic" if angle else "nearest"
    view = grid_sample(image[None, None], grid, mode, align_corners=False)[0]
    image = resize(view, size, size)[0].clamp(min=0)

    if field < 0.8 and rng.random() < 0.7:  # most scans show air around the body
        image = image * _ellipse(image, np.full(2, size / 2), rng.uniform(0.36, 0.56, 2) * size)
    tissue = ((image - 1.03).abs() < 0.15).nonzero().cpu().numpy()
    if len(tissue):
        image = _with_inserts(image, tissue, size / field, rng)
    return image


def _with_inserts(
    image: Tensor, tissue: np.ndarray, whole: float, rng: np.random.Generator
) -> Tensor:
    """Faint lesions, so that the network learns to keep them, and now and then some metal."""
    for _ in range(rng.integers(7)):
        radii = whole * math.exp(rng.uniform(-5.2, -3.2)) * rng.uniform(0.8, 1.25, 2)
        contrast = rng.choice([-1, 1]) * rng.uniform(0.02, 0.12)
        lesion = _ellipse(image, rng.choice(tissue), radii)
        image = image + contrast * lesion * (image > 0.7)
    if rng.random() < 0.04:
        for _ in range(rng.integers(1, 4)):
            metal = _ellipse(image, rng.choice(tissue), whole * rng.uniform(0.004, 0.03, 2))
            image = image + metal * math.exp(rng.uniform(1, 2.8))
    return image


def _ellipse(image: Tensor, centre: np.ndarray, radii: np.ndarray) -> Tensor:
    """One inside and zero outside, with an edge about as soft as a scanner's."""
    axis = torch.arange(len(image), device=image.device)
    rows, columns = ((axis - float(c)) / float(r) for c, r in zip(centre, radii, strict=True))
    inside = (1 - torch.hypot(rows[:, None], columns)) * float(radii.mean())
    return (inside / 1.5 + 0.5).clamp(0, 1)
