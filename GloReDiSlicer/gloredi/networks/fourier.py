"""The global half of a fast Fourier convolution."""

import torch
from torch import Tensor, nn


def _pointwise(inputs: int, outputs: int, normalise: bool) -> nn.Sequential:
    norm = nn.BatchNorm2d(outputs) if normalise else nn.Identity()
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm, nn.ReLU(inplace=True))


class SpectralTransform(nn.Module):
    """Mixes channels at each spatial frequency, so that every output depends on the whole image."""

    def __init__(self, channels: int, normalise: bool) -> None:
        super().__init__()
        half = channels // 2
        self.reduce = _pointwise(channels, half, normalise)
        self.mix = _pointwise(2 * half, 2 * half, normalise)
        self.expand = nn.Conv2d(half, channels, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.reduce(features)
        # With channels last, complex numbers and interleaved real channels are the same memory.
        spectrum = torch.fft.rfft2(reduced.permute(0, 2, 3, 1).float(), dim=(1, 2), norm="ortho")
        mixed = self.mix(torch.view_as_real(spectrum).flatten(3).permute(0, 3, 1, 2))
        pairs = mixed.permute(0, 2, 3, 1).float().contiguous().unflatten(3, (-1, 2))
        restored = torch.fft.irfft2(
            torch.view_as_complex(pairs), s=reduced.shape[2:], dim=(1, 2), norm="ortho"
        )
        return self.expand(reduced + restored.permute(0, 3, 1, 2).to(reduced.dtype))
