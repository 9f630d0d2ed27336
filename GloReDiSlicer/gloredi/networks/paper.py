"""`gloredi`: the paper's student, which sees only the FBP image."""

import torch
from torch import Tensor, nn

from gloredi.ct.scan import Scan
from gloredi.networks.base import Encoding, Network
from gloredi.networks.fourier import SpectralTransform
from gloredi.networks.image_only import from_network, to_network
from gloredi.networks.precision import reduced_precision

LOCAL, GLOBAL = 64, 192


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(
        inputs, outputs, kernel, stride, kernel // 2, bias=False, padding_mode="reflect"
    )


def _activated(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(inplace=True))


class FourierConvolution(nn.Module):
    """A fast Fourier convolution on 64 local channels followed by 192 global ones."""

    def __init__(self) -> None:
        super().__init__()
        self.to_local = _convolution(LOCAL + GLOBAL, LOCAL)
        self.local_to_global = _convolution(LOCAL, GLOBAL)
        self.spectral = SpectralTransform(GLOBAL, normalise=True)
        self.norm = nn.BatchNorm2d(LOCAL + GLOBAL)

    def forward(self, features: Tensor) -> Tensor:
        local, global_ = features.split([LOCAL, GLOBAL], 1)
        global_ = self.local_to_global(local) + self.spectral(global_)
        return self.norm(torch.cat([self.to_local(features), global_], 1)).relu_()


class _Block(nn.Sequential):
    def __init__(self) -> None:
        second = FourierConvolution()
        super().__init__(FourierConvolution(), second)
        nn.init.constant_(second.norm.weight, 0.2)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _Encoder(nn.Module):
    def __init__(self, blocks: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _activated(_convolution(1, 64, 7)),
            _activated(_convolution(64, 128, stride=2)),
            _activated(_convolution(128, LOCAL + GLOBAL, stride=2)),
            *(_Block() for _ in range(blocks)),
        )

    def forward(self, scan: Scan) -> Encoding:
        image = to_network(scan, multiple=4)
        with reduced_precision(image.device):
            return Encoding(self.layers(image))


class _Decoder(nn.Module):
    def __init__(self, blocks: int) -> None:
        super().__init__()
        last = nn.Conv2d(64, 1, 7, padding=3, padding_mode="reflect")
        last.weight.data *= 0.1
        self.layers = nn.Sequential(
            *(_Block() for _ in range(blocks)),
            _activated(nn.ConvTranspose2d(LOCAL + GLOBAL, 128, 3, 2, 1, 1)),
            _activated(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1)),
            last,
        )

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        with reduced_precision(encoding.latent.device):
            change = self.layers(encoding.latent)
        return from_network(scan, change)


class PaperStudent(Network):
    """Its output is added to the FBP image, which learns far faster than the paper's sigmoid."""

    def __init__(self, encoder_blocks: int = 7, decoder_blocks: int = 2) -> None:
        super().__init__()
        self.options = {"encoder_blocks": encoder_blocks, "decoder_blocks": decoder_blocks}
        self.encoder = _Encoder(encoder_blocks)
        self.decoder = _Decoder(decoder_blocks)
