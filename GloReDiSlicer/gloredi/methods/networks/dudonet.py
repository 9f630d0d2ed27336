"""DuDoNet (Lin et al. 2019): a U-Net on the filled sinogram, and another on the image."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from gloredi.methods.networks.baselines import convolutions
from gloredi.methods.networks.dual_domain import Design, DualDomain, Halves, from_zero


class _Down(nn.Module):
    """With a mask, which is the input's second channel, every level gets it again."""

    def __init__(self, widths: list[int], masked: bool) -> None:
        super().__init__()
        self._masked = masked
        self.stem = convolutions(2, widths[0], widths[0])
        self.levels = nn.ModuleList(convolutions(a + masked, b, b) for a, b in pairwise(widths))

    def forward(self, picture: Tensor) -> list[Tensor]:
        outputs, mask = [self.stem(picture)], picture[:, 1:]
        for level in self.levels:
            features = max_pool2d(outputs[-1], 2)
            if self._masked:
                mask = avg_pool2d(mask, 2)
                features = torch.cat([features, mask.to(features.dtype)], 1)
            outputs.append(level(features))
        return outputs


class _Up(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        skips = widths[-2::-1]
        outputs = [*skips[1:], widths[0]]
        self.levels = nn.ModuleList(
            convolutions(2 * skip, width, width) for skip, width in zip(skips, outputs, strict=True)
        )
        self.out = from_zero(nn.Conv2d(widths[0], 1, 1))

    def forward(self, maps: list[Tensor]) -> Tensor:
        features, *skips = reversed(maps)
        for level, skip in zip(self.levels, skips, strict=True):
            features = interpolate(features, scale_factor=2, mode="bilinear")
            features = level(torch.cat([features, skip], 1))
        return self.out(features)


def _mean_absolute(error: Tensor) -> Tensor:
    return error.abs().mean((1, 2))


class DuDoNet(DualDomain):
    memory_factor = 16

    def __init__(self, width: int = 64) -> None:
        widths = [width * factor for factor in (1, 2, 4, 8, 8)]
        design = Design(
            fills_views=True,
            reads_mask=True,
            reads_plain_fbp=True,
            stride=16,
            sinogram_error=_mean_absolute,
        )
        super().__init__(
            design,
            sinogram=Halves(_Down(widths, masked=True), _Up(widths)),
            image=Halves(_Down(widths, masked=False), _Up(widths)),
        )
        self.options = {"width": width}
