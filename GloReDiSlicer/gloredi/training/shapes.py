"""Soft-edged shapes and random textures, from which training samples are varied."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gloredi.runtime.arrays import to_tensor

_LEAST_SIGMA = 3
"""A smoother texture is made on a coarser grid, where it is this many pixels wide."""


def depth_inside(like: Tensor, centre: np.ndarray, radii: np.ndarray) -> Tensor:
    """About how many pixels each pixel of a square slice lies inside an ellipse."""
    axis = torch.arange(like.shape[-1], device=like.device)
    rows, columns = ((axis - float(c)) / float(r) for c, r in zip(centre, radii, strict=True))
    return (1 - torch.hypot(rows[:, None], columns)) * float(radii.mean())


def inside(depth: Tensor) -> Tensor:
    """One at a positive depth and zero at a negative, with an edge as soft as a scanner's."""
    return (depth / 1.5 + 0.5).clamp(0, 1)


def ellipse(like: Tensor, centre: np.ndarray, radii: np.ndarray) -> Tensor:
    return inside(depth_inside(like, centre, radii))


def blurred(slab: Tensor, sigma: float) -> Tensor:
    """Each slice under a Gaussian of `sigma` pixels, with its edges joined."""
    size = slab.shape[-1]
    gaussian = torch.exp(-2 * (math.pi * sigma * torch.fft.fftfreq(size, device=slab.device)) ** 2)
    spectrum = torch.fft.rfft2(slab) * (gaussian[:, None] * gaussian[: size // 2 + 1])
    return torch.fft.irfft2(spectrum, slab.shape[-2:])


def texture(like: Tensor, sigma: float, drift: float, rng: np.random.Generator) -> Tensor:
    """Smooth noise of unit deviation, which is `drift` radians further on in each slice."""
    size = like.shape[-1]
    coarse = min(size, 16 * math.ceil(size * _LEAST_SIGMA / sigma / 16))
    if drift >= math.pi / 2:
        white = rng.standard_normal((len(like), coarse, coarse), np.float32)
    else:
        turns = drift * np.arange(len(like), dtype=np.float32)[:, None, None]
        first, second = rng.standard_normal((2, coarse, coarse), np.float32)
        white = np.cos(turns) * first + np.sin(turns) * second
    smooth = blurred(to_tensor(white), sigma * coarse / size)
    return interpolate((smooth / smooth.std())[None], (size, size), mode="bilinear")[0]
