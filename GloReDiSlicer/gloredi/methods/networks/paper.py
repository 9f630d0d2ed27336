"""`gloredi`: the paper's student, which sees only the FBP image."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from gloredi.ct.scan import Scan
from gloredi.methods.networks.base import Encoding, Network
from gloredi.methods.networks.fast_layers import InBands, InBlocks
from gloredi.methods.networks.fourier import SpectralTransform
from gloredi.methods.networks.image_only import from_network, to_network
from gloredi.methods.networks.winograd import Winograd
from gloredi.runtime.precision import convolution_dtype, reduced_precision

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


class _WinogradFourierConvolution(nn.Module):
    """A trained `FourierConvolution`, with its normalisation folded in."""

    @torch.no_grad()
    def __init__(self, layer: FourierConvolution) -> None:
        super().__init__()
        bias = layer.norm(torch.zeros(1, LOCAL + GLOBAL, 1, 1)).flatten()
        scale = layer.norm.weight * (cast(Tensor, layer.norm.running_var) + layer.norm.eps).rsqrt()
        local, global_ = scale[:, None, None, None].split([LOCAL, GLOBAL])
        kernels = local * layer.to_local.weight, global_ * layer.local_to_global.weight
        self.spatial, self.spectral = Winograd(kernels, bias), layer.spectral
        self.spectral.expand.weight *= global_

    def forward(self, features: Tensor) -> Tensor:
        result = self.spatial(features)
        self.spectral(features[:, LOCAL:], onto=result[:, LOCAL:])
        return result.relu_()


class _Block(nn.Sequential):
    def __init__(self) -> None:
        second = FourierConvolution()
        super().__init__(FourierConvolution(), second)
        nn.init.constant_(second.norm.weight, 0.2)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _WinogradBlock(nn.Sequential):
    """A trained `_Block`."""

    def __init__(self, block: nn.Module) -> None:
        layers = (cast(FourierConvolution, layer) for layer in block.children())
        super().__init__(*map(_WinogradFourierConvolution, layers))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).add_(features)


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

    def arrange_for_cpu(self, arranged: Callable[[nn.Module], nn.Module]) -> None:
        whole, half, quarter, *blocks = self.layers
        head = InBands(whole, half, quarter, inputs=4, outputs=1, reach=2)
        self.layers = nn.Sequential(head, *map(arranged, blocks))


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

    def arrange_for_cpu(self, arranged: Callable[[nn.Module], nn.Module]) -> None:
        *blocks, half, whole, last = self.layers
        tail = InBands(half, whole, InBlocks(cast(nn.Conv2d, last)), inputs=1, outputs=4, reach=2)
        self.layers = nn.Sequential(*map(arranged, blocks), tail)


class PaperStudent(Network):
    """Its output is added to the FBP image, which learns far faster than the paper's sigmoid."""

    encoder: _Encoder
    decoder: _Decoder
    is_steady = True

    def __init__(self, encoder_blocks: int = 7, decoder_blocks: int = 2) -> None:
        super().__init__()
        self.options = {"encoder_blocks": encoder_blocks, "decoder_blocks": decoder_blocks}
        self.encoder = _Encoder(encoder_blocks)
        self.decoder = _Decoder(decoder_blocks)

    def prepare_for_use(self, device: torch.device) -> None:
        super().prepare_for_use(device)
        if device.type != "cpu":
            return
        # Winograd's changes of basis would magnify the rounding of a shorter number.
        winograd = convolution_dtype(device) is torch.float32
        for half in (self.encoder, self.decoder):
            half.arrange_for_cpu(_WinogradBlock if winograd else lambda block: block)
        self.requires_grad_(False).place(device)
