"""Layers that compute what plain ones do, arranged for a CPU's cache and vector unit."""

import math
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad, pixel_shuffle

_BAND_PIXELS = 192 * 512


class InBands(nn.Sequential):
    """Convolutions applied to a band of rows at a time, so that no wide layer is held whole.

    They turn `inputs` rows into `outputs` rows. `reach` is how many such groups of rows, on each
    side, an output depends on.
    """

    def __init__(self, *layers: nn.Module, inputs: int, outputs: int, reach: int) -> None:
        super().__init__(*layers)
        self._inputs, self._outputs, self._reach = inputs, outputs, reach

    def forward(self, features: Tensor) -> Tensor:
        groups, columns = (length // self._inputs for length in features.shape[2:])
        pixels = len(features) * groups * columns * max(self._inputs, self._outputs) ** 2
        step = max(math.ceil(groups / math.ceil(pixels / _BAND_PIXELS)), 8 * self._reach)
        parts = []
        for first in range(0, groups, step):
            start, stop = max(first - self._reach, 0), first + step + self._reach
            band = super().forward(features[:, :, start * self._inputs : stop * self._inputs])
            parts.append(
                band[:, :, (first - start) * self._outputs :][:, :, : step * self._outputs]
            )
        return torch.cat(parts, 2)


class InBlocks(nn.Module):
    """A reflect-padded convolution to one channel, as one to the 16 pixels of each 4x4 block.

    A vector unit works across output channels, so a single one would leave most of it idle.
    """

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        shifted = [pad(layer.weight, (x, 3 - x, y, 3 - y)) for y, x in product(range(4), repeat=2)]
        self.weight = nn.Parameter(torch.cat(shifted))
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.repeat(len(shifted)))
        self._margins = [layer.kernel_size[0] // 2] * 4

    def forward(self, features: Tensor) -> Tensor:
        padded = pad(features, self._margins, "reflect")
        return pixel_shuffle(conv2d(padded, self.weight, self.bias, stride=4), 4)
