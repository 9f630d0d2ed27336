"""The global half of a fast Fourier convolution."""

import torch
from torch import Tensor, nn


class _Pointwise(nn.Conv2d):
    """A 1x1 convolution as a matrix product, which reads any memory order without a copy."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1, bias=False)

    def forward(self, features: Tensor, onto: Tensor | None = None) -> Tensor:
        factors = features.flatten(2).mT, self.weight.flatten(1).T.expand(len(features), -1, -1)
        result = torch.bmm(*factors) if onto is None else onto.flatten(2).mT.baddbmm_(*factors)
        if self.bias is not None:
            result += self.bias
        return result.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)


def _activated(inputs: int, outputs: int, normalise: bool) -> nn.Sequential:
    norm = nn.BatchNorm2d(outputs) if normalise else nn.Identity()
    return nn.Sequential(_Pointwise(inputs, outputs), norm, nn.ReLU(inplace=True))


class SpectralTransform(nn.Module):
    """Mixes channels at each spatial frequency, so that every output depends on the whole image."""

    def __init__(self, channels: int, normalise: bool) -> None:
        super().__init__()
        half = channels // 2
        self.reduce = _activated(channels, half, normalise)
        self.mix = _activated(2 * half, 2 * half, normalise)
        self.expand = _Pointwise(half, channels)

    def forward(self, features: Tensor, onto: Tensor | None = None) -> Tensor:
        """The transform of `features`, added in place to `onto` if that is given."""
        spectrum = torch.fft.rfft2(self.reduce(features).float(), norm="ortho")
        mixed = self.mix(torch.view_as_real(spectrum).movedim(4, 2).flatten(1, 2))
        # With channels last, complex numbers and interleaved real channels are the same memory.
        pairs = mixed.permute(0, 2, 3, 1).float().contiguous().unflatten(3, (-1, 2))
        spectrum = spectrum + torch.view_as_complex(pairs).permute(0, 3, 1, 2)
        return self.expand(torch.fft.irfft2(spectrum, features.shape[2:], norm="ortho"), onto)
