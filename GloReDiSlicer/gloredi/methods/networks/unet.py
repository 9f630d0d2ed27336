"""The small U-Net inside each stage of the data-consistent student."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gloredi.methods.networks.fourier import SpectralTransform
from gloredi.methods.networks.mirrors import tie_mirrors
from gloredi.runtime.precision import repeated


def as_channels(images: Sequence[Tensor], margin: int, dtype: torch.dtype) -> Tensor:
    """(slices, channels, rows, columns), with channels last in memory, and padded by `margin`."""
    stacked = torch.stack([image.to(dtype) for image in images], -1).permute(0, 3, 1, 2)
    return nn.functional.pad(stacked, (0, margin, 0, margin)) if margin else stacked


def from_blocks(blocks: Tensor) -> Tensor:
    """`pixel_shuffle(blocks, 2)` in float32, several times as fast: it moves pairs of pixels."""
    pairs = blocks.permute(0, 2, 3, 1).float().contiguous().unflatten(3, (-1, 2, 2))
    rows = torch.view_as_complex(pairs).permute(0, 3, 1, 4, 2).contiguous()
    return torch.view_as_real(rows).flatten(4).flatten(2, 3)


def _biased(features: Tensor, biases: Tensor) -> Tensor:
    """Adds a value for each slice and channel, in whole rows: a pixel's few channels are slow."""
    _, channels, _, columns = features.shape
    rows = features.permute(0, 2, 3, 1).flatten(2)
    rows = rows.add_(biases.to(rows.dtype).repeat(1, columns)[:, None])
    return rows.unflatten(2, (columns, channels)).permute(0, 3, 1, 2)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


class UNet(nn.Module):
    """Works on 2x2 blocks of pixels, with no normalisation layers."""

    def __init__(
        self, inputs: int, outputs: int, widths: Sequence[int], fourier: bool, mirrored: bool
    ) -> None:
        super().__init__()
        self.widths = list(widths)
        self.stem = nn.Conv2d(inputs, widths[0], 4, stride=2, padding=1, bias=False)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.encode = nn.ModuleList(_Residual(width) for width in widths[1:])
        self.spectral = SpectralTransform(widths[-1], normalise=False) if fourier else None
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(_Residual(width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 4 * outputs, 3, padding=1, bias=False)
        self.head.weight.data *= 0.1
        if mirrored:
            # The head is no exception: a mirror swaps a block's four pixels as it does copies.
            for name, layer in list(self.named_modules()):
                if isinstance(layer, nn.Conv2d) and not name.startswith("spectral"):
                    tie_mirrors(layer, plain_inputs=layer is self.stem)

    def forward(
        self,
        inputs: Tensor,
        memory: Tensor | None,
        biases: Tensor,
        guide: Tensor | None,
        neighbours: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the output images, the top features and the bottom features.

        `memory` and `neighbours` are added at the top, and `guide` at the bottom; `biases` has one
        value for each slice and channel of every width.
        """
        bias = biases.split(self.widths, 1)
        features = _biased(self.stem(inputs), bias[0])
        if memory is not None:
            features.add_(memory, alpha=0.5)
        if neighbours is not None:
            features.add_(neighbours)
        features = features.relu_()
        skips = []
        for depth, (down, block) in enumerate(zip(self.down, self.encode, strict=True), 1):
            skips.append(features)
            features = _biased(down(features), bias[depth])
            if guide is not None and depth == len(self.down):
                features.add_(guide)
            features = block(features)
        if self.spectral is not None:
            features = features + self.spectral(features)
        bottom = features
        for up, block in zip(self.up[::-1], self.decode[::-1], strict=True):
            raised = repeated(up(features), skips[-1].shape[2:])
            features = block(raised.add_(skips.pop()))
        return from_blocks(self.head(features)), features, bottom
