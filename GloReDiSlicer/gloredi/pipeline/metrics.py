"""PSNR, SSIM and RMSE as the GloReDi paper defines them: per slice, inside a window of HU."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from gloredi.report import EMPTY, Figures
from gloredi.windows import METRIC_WINDOWS

_RADIUS, _SIGMA, _C1, _C2 = 5, 1.5, 0.01**2, 0.03**2
"""SSIM's window, and the terms that steady it in dark and in flat places (Wang et al. 2004)."""
_TILE = 32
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
    figures: dict[str, Any] = {key: {} for key in images}
    for window, (low, high) in METRIC_WINDOWS.items():
        truth = windowed(reference, window)
        moments = _blur(truth), _blur(truth.square())
        for key, image in images.items():
            values = windowed(image, window)
            decibels = psnr(values, truth)
            figures[key][window] = {
                "psnr_db": decibels.tolist(),
                "ssim": _ssim(values, truth, *moments).tolist(),
                "rmse_hu": ((high - low) * 10 ** (-decibels / 20)).tolist(),
            }
    empty = is_empty(reference).tolist()
    return {key: own | {EMPTY: list(empty)} for key, own in figures.items()}


def _ssim(image: Tensor, truth: Tensor, truth_mean: Tensor, truth_square: Tensor) -> Tensor:
    """(2 m n + C1) (2 covariance + C2) / ((m² + n² + C1) (variances + C2)), for means m and n."""
    mean = _blur(image)
    product = mean * truth_mean
    squares = mean.square_().addcmul_(truth_mean, truth_mean)
    covariance = _blur(image * truth).sub_(product)
    variances = _blur(image.square()).add_(truth_square).sub_(squares)
    numerator = product.add_(_C1 / 2).mul_(covariance.add_(_C2 / 2))
    return 4 * numerator.div_(squares.add_(_C1).mul_(variances.add_(_C2))).mean((1, 2))


@lru_cache(maxsize=4)
def _gaussian_band(device: torch.device) -> Tensor:
    offset = torch.arange(_TILE + 2 * _RADIUS) - _RADIUS - torch.arange(_TILE)[:, None]
    band = torch.exp(-offset.square() / (2 * _SIGMA**2)) * (offset.abs() <= _RADIUS)
    return (band / band.sum(1, keepdim=True)).to(device)


def _blur(images: Tensor) -> Tensor:
    """An 11x11 Gaussian with zero padding. The result is transposed, which a mean does not mind.

    It is a banded matrix applied tile by tile: torch's one-channel convolution is far slower.
    """
    rows, columns = images.shape[1:]
    band = _gaussian_band(images.device)

    def down_rows(data: Tensor, count: int) -> Tensor:
        padded = pad(data, (0, 0, _RADIUS, _RADIUS + -count % _TILE))
        tiles = padded.unfold(1, _TILE + 2 * _RADIUS, _TILE).mT
        return torch.stack([band @ one for one in tiles]).flatten(1, 2)[:, :count]

    return down_rows(down_rows(images, rows).mT, columns)
