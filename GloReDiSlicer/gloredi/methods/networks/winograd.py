"""3x3 convolutions with a sixth of the multiplications: F(8x8, 3x3) of Lavin and Gray (2016).

A 10x10 tile and the kernel are both evaluated at ten points along each axis, multiplied there, and
interpolated back to 8x8 outputs. Each change of basis is a sparse matrix with the channels as its
columns, so cutting tiles, reflecting the border and joining the results cost nothing more.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, arange, nn

from gloredi.ct.sparse import Rows

_TILE, _SPAN = 8, 10
_TILES_PER_BAND = 130
"""Enough to make the matrix products efficient, and few enough to stay in the cache."""


def _evaluation(coefficients: int) -> Tensor:
    """Takes a polynomial to its values at nine small numbers and at infinity."""
    points = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5, 0.75, -4 / 3], dtype=torch.float64)
    return torch.cat([points[:, None] ** arange(coefficients), torch.eye(coefficients)[-1:]])


class _Band(NamedTuple):
    """The changes of basis for some rows of pixels, each along one axis."""

    pixels: slice
    enter_across: Rows
    enter_down: Rows
    leave_down: Rows
    leave_across: Rows


def _rows(columns: Tensor, weights: Tensor) -> Rows:
    """A row for each place in all but the last axis."""
    columns, weights = torch.broadcast_tensors(columns, weights)
    used = weights.abs() > 1e-9
    return Rows.counted(columns[used].int(), weights[used].float(), used.sum(-1).flatten())


def _reflected(positions: Tensor, length: int) -> Tensor:
    return (length - 1 - (length - 1 - positions.abs()).abs()).clamp(min=0)


@lru_cache(maxsize=4)
def _bands(height: int, width: int) -> list[_Band]:
    tile_rows = math.ceil(height / _TILE)
    count = math.ceil(tile_rows * math.ceil(width / _TILE) / _TILES_PER_BAND)
    step = _TILE * math.ceil(tile_rows / count)
    return [_band(top, min(step, height - top), height, width) for top in range(0, height, step)]


def _band(top: int, rows: int, height: int, width: int) -> _Band:
    """Each matrix orders its rows so that neighbours read the same few inputs."""
    enter, leave = _evaluation(_SPAN).inverse().T, _evaluation(_TILE).T
    down, across = math.ceil(rows / _TILE), math.ceil(width / _TILE)
    tap, point = arange(_SPAN), arange(_SPAN).view(-1, 1, 1)
    read_rows = _reflected(arange(top - 1, top + down * _TILE + 1), height).view(-1, 1, 1)
    read_columns = _reflected(arange(across).view(-1, 1, 1, 1) * _TILE + tap - 1, width)
    # An odd count keeps the products of one tile from all competing for one place in the cache.
    tile = arange(down * across | 1).clamp(max=down * across - 1).view(-1, 1, 1, 1)
    first_read = tile % across * len(read_rows) + tile // across * _TILE
    y, x = arange(rows).view(-1, 1, 1), arange(width).view(-1, 1)
    tile_of = y // _TILE * across + x // _TILE
    return _Band(
        slice(top * width, (top + rows) * width),
        _rows(read_rows * width + read_columns, enter),
        _rows((first_read + tap) * _SPAN + point, enter),
        _rows((point * _SPAN + tap) * len(tile) + tile, leave),
        _rows((tile_of * _SPAN + tap) * _TILE + y % _TILE, leave[x[:, 0] % _TILE]),
    )


class Winograd(nn.Module):
    """Reflect-padded convolutions side by side, for use on the CPU.

    Each of `kernels` reads as many of the first channels as it has inputs.
    """

    def __init__(self, kernels: Sequence[Tensor], bias: Tensor) -> None:
        super().__init__()
        basis = torch.kron(_evaluation(3), _evaluation(3)).float()
        self._kernels = [
            (basis @ kernel.detach().permute(3, 2, 1, 0).reshape(9, -1)).unflatten(
                1, (-1, len(kernel))
            )
            for kernel in kernels
        ]
        self._widths = [len(kernel) for kernel in kernels]
        self._biases = bias.detach().split(self._widths)

    def forward(self, features: Tensor) -> Tensor:
        count, channels, height, width = features.shape
        results = features.new_empty(count, height * width, sum(self._widths))
        for image, result in zip(features.permute(0, 2, 3, 1), results, strict=True):
            pixels = image.reshape(-1, channels)
            for band in _bands(height, width):
                tiles = band.enter_down.times(band.enter_across.times(pixels))
                tiles = tiles.view(-1, _SPAN**2, channels).transpose(0, 1)
                parts = result[band.pixels].split(self._widths, 1)
                for kernel, bias, part in zip(self._kernels, self._biases, parts, strict=True):
                    products = torch.bmm(tiles[..., : kernel.shape[1]], kernel).flatten(0, 1)
                    outputs = band.leave_across.times(band.leave_down.times(products))
                    torch.add(outputs, bias, out=part)
        return results.unflatten(1, (height, width)).permute(0, 3, 1, 2)
