"""Random variations of a training slab: one slice, or a few adjacent ones."""

import math
from collections.abc import Iterator

import numpy as np
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

from gloredi.ct.resample import resize
from gloredi.runtime.arrays import to_array
from gloredi.training.shapes import ellipse


def augmented(slab: Tensor, size: int, field: float, rng: np.random.Generator) -> Tensor:
    """A turned, mirrored and shifted view of (slices, side, side) density on `size` pixels.

    `field` is the share of the slab's width that the view covers.
    """
    # Nearly everyone is scanned on their back, and a network gains by expecting it.
    slab = slab.rot90(int(rng.choice(4, p=[0.82, 0.04, 0.1, 0.04])), (1, 2))
    slab = slab.flip(2) if rng.random() < 0.5 else slab
    side = slab.shape[1]
    # Interpolation smooths a slice's own noise, so half of the views keep its pixels as they are.
    width = max(round(side * field), size // 2)
    angle, zoom = 0.0, 1.0
    if rng.random() < 0.5:
        angle = (
            rng.uniform(-math.pi / 4, math.pi / 4) if rng.random() < 0.15 else rng.normal(0, 0.08)
        )
        zoom = math.exp(rng.uniform(-0.2, 0.2))
    room = max(0.3 * (side - width), 0.04 * side)
    shift = rng.uniform(-room, room, 2).round()
    if angle:
        cos, sin = (zoom * width / side * f(angle) for f in (math.cos, math.sin))
        matrix = slab.new_tensor(
            [[[cos, -sin, 2 * shift[0] / side], [sin, cos, 2 * shift[1] / side]]]
        )
        grid = affine_grid(matrix, [1, 1, width, width], align_corners=False)
        view = grid_sample(slab[None], grid, "bicubic", align_corners=False)[0]
    else:
        left, top = (int(one) + (side - width) // 2 for one in shift)
        view = pad(slab, (-left, left + width - side, -top, top + width - side))
    slab = resize(view, size, size).clamp(min=0)

    if field < 0.8 and rng.random() < 0.7:  # most scans show air around the body
        slab = slab * ellipse(slab, np.full(2, size / 2), rng.uniform(0.36, 0.56, 2) * size)
    return slab


def with_inserts(slab: Tensor, whole: float, gap: float, rng: np.random.Generator) -> Tensor:
    """Faint lesions, so that the network learns to keep them, and now and then some metal.

    `whole` is the width of the whole slice and `gap` the distance between slices, in pixels.
    """
    tissue = to_array(((slab[:, ::3, ::3] - 1.03).abs() < 0.15).nonzero()) * [1, 3, 3]
    if not len(tissue):
        return slab
    slab = slab.clone()
    for _ in range(rng.integers(6 + len(slab) ** 2 // 2 + 1)):
        radii = whole * math.exp(rng.uniform(-5.2, -3.2)) * rng.uniform(0.8, 1.25, 2)
        contrast = rng.choice([-1, 1]) * rng.uniform(0.02, 0.12)
        for near, blob in _blob(slab, rng.choice(tissue), radii, gap, rng):
            near += contrast * blob * (near > 0.7)
    if rng.random() < 0.04:
        for _ in range(rng.integers(1, 4)):
            radii = whole * rng.uniform(0.004, 0.03, 2)
            density = math.exp(rng.uniform(1, 2.8))
            for near, blob in _blob(slab, rng.choice(tissue), radii, gap, rng):
                near += density * blob
    return slab


def _blob(
    slab: Tensor, centre: np.ndarray, radii: np.ndarray, gap: float, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each slice that an ellipsoid meets, a view of a square around it, and its share there.

    Many end within their slice, so that none is judged by its neighbours.
    """
    length = radii.mean() * rng.uniform(0.5, 1.5) if rng.random() < 0.6 else 1e-3
    side = min(2 * math.ceil(radii.max()) + 5, slab.shape[-1])
    top, first = corner = (centre[1:] - side // 2).clip(0, slab.shape[-1] - side)
    for index in range(len(slab)):
        left = 1 - ((index - centre[0]) * gap / length) ** 2
        if left > 0:
            near = slab[index, int(top) : int(top) + side, int(first) : int(first) + side]
            yield near, ellipse(near, centre[1:] - corner, radii * math.sqrt(left))
