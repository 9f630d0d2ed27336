"""PSNR, SSIM and RMSE as the GloReDi paper defines them: per slice, inside a window of HU."""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gloredi.report import EMPTY, Figures
from gloredi.windows import METRIC_WINDOWS

_RADIUS, _SIGMA, _C1, _C2 = 5, 1.5, 0.01**2, 0.03**2
"""SSIM's window, and the terms that steady it in dark and in flat places (Wang et al. 2004)."""
_TILE = 16
_LEAST_ERROR = 1e-10
"""Caps PSNR at 100 dB, so that a perfect slice cannot make a mean infinite."""
_AIR_BELOW_HU, _BLOCK = -900, 8
"""Means over blocks tell a scanner's noisy air from anything in it."""


def is_empty(hu: Tensor) -> Tensor:
    """For each slice: whether it is all air, or all one value, as padding is.

    Any method gets such a slice right, so it would raise a mean by tens of decibels.
    """
    blocks = avg_pool2d(hu, min(_BLOCK, *hu.shape[1:]), ceil_mode=True)
    return (blocks.amax((1, 2)) < _AIR_BELOW_HU) | (hu.amax((1, 2)) - hu.amin((1, 2)) < 0.5)


def windowed(hu: Tensor, window: str) -> Tensor:
    low, high = METRIC_WINDOWS[window]
    return (hu - low).div_(high - low).clamp_(0, 1)


def psnr(images: Tensor, reference: Tensor) -> Tensor:
    """In dB for each slice, of values from 0 to 1."""
    return -10 * (images - reference).square_().mean((-2, -1)).clamp(min=_LEAST_ERROR).log10()


def measure(reference: Tensor, images: dict[str, Tensor]) -> dict[str, Figures]:
    """For each of `images`, a value per slice. All are stacks of slices in HU."""
    # A CPU takes a slice at a time, which stays in its cache.
    step = 1 if reference.device.type == "cpu" else len(reference)
    parts = zip(*(stack.split(step) for stack in (reference, *images.values())), strict=True)
    scores = torch.cat([_scores(torch.stack(part, 1)) for part in parts]).cpu()
    empty, figures = is_empty(reference).tolist(), dict[str, Any]()
    for key, by_window in zip(images, scores.permute(3, 1, 2, 0), strict=True):
        figures[key] = {
            window: {
                "psnr_db": decibels.tolist(),
                "ssim": ssim.tolist(),
                "rmse_hu": ((high - low) * 10 ** (-decibels / 20)).tolist(),
            }
            for (window, (low, high)), (decibels, ssim) in zip(
                METRIC_WINDOWS.items(), by_window, strict=True
            )
        } | {EMPTY: list(empty)}
    return figures


def _scores(hu: Tensor) -> Tensor:
    """From (slices, 1 + images, rows, columns) to (slices, windows, PSNR and SSIM, images)."""
    by_window = [windowed(hu, window) for window in METRIC_WINDOWS]
    return torch.stack([torch.stack([psnr(v[:, 1:], v[:, :1]), _ssim(v)], 1) for v in by_window], 1)


def _ssim(values: Tensor) -> Tensor:
    """Of each image x against the first, t, from the blurs of x, t, x t and (x - t)² alone.

    With means m and n, it is (2 m n + C1) / (m² + n² + C1) times (2 covariance + C2) / (variances
    + C2). The variances are twice the covariance and the variance of x - t.
    """
    slices, count, rows, columns = values.shape
    height, width = (_TILE * (math.ceil(length / _TILE) + 1) for length in (rows, columns))
    padded = values.new_zeros(slices * (3 * count - 2) * height + _TILE, width)
    inner = padded[:-_TILE].view(slices, -1, height, width)
    inner = inner[..., _RADIUS : _RADIUS + rows, _RADIUS : _RADIUS + columns]
    truth, images, kinds = values[:, :1], values[:, 1:], [1, *[count - 1] * 3]
    inner[:, :count] = values
    torch.mul(images, truth, out=inner.split(kinds, 1)[2])
    torch.sub(images, truth, out=inner.split(kinds, 1)[3]).square_()
    blurs = _blur(padded).view(-1, slices, sum(kinds), height, _TILE)[..., :rows, :]
    truth_mean, mean, products, squares = blurs.split(kinds, 2)
    bias = (mean - truth_mean).square_()
    both = mean.mul_(truth_mean)
    covariance = products.sub_(both).add_(_C2 / 2)
    spread = squares.sub_(bias).add_(covariance, alpha=2)
    local = covariance.mul_(both.add_(_C1 / 2)).div_(spread.mul_(bias.add_(both, alpha=2)))
    return 4 * local.sum(3).movedim(0, 2).flatten(2)[..., :columns].sum(2) / (rows * columns)


@lru_cache(maxsize=4)
def _gaussian_band(device: torch.device) -> Tensor:
    offset = torch.arange(_TILE + 2 * _RADIUS) - _RADIUS - torch.arange(_TILE)[:, None]
    band = torch.exp(-offset.square() / (2 * _SIGMA**2)) * (offset.abs() <= _RADIUS)
    return (band / band.sum(1, keepdim=True)).to(device)


def _blur(image: Tensor) -> Tensor:
    """An 11x11 Gaussian where it fits, as (tiles of columns, rows, columns of a tile).

    It is a banded matrix applied tile by tile: torch's one-channel convolution is far slower.
    """
    band, span = _gaussian_band(image.device), _TILE + 2 * _RADIUS
    tiles = image.unfold(0, span, _TILE).mT
    tiles = torch.bmm(band.expand(len(tiles), -1, -1), tiles).flatten(0, 1)
    tiles = tiles.unfold(1, span, _TILE).transpose(0, 1)
    return torch.bmm(tiles, band.T.expand(len(tiles), -1, -1))
