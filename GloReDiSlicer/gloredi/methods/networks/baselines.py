"""FBPConvNet and DDNet, two earlier image-only networks, for comparison."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from gloredi.ct.scan import Scan
from gloredi.methods.networks.base import Encoding, Network
from gloredi.methods.networks.image_only import from_network, to_network
from gloredi.runtime.precision import reduced_precision


class _Down(nn.Module):
    """A stem, then levels that each begin by pooling. Every level's output is a skip."""

    def __init__(self, stem: nn.Module, levels: list[nn.Module]) -> None:
        super().__init__()
        self.stem = stem
        self.levels = nn.ModuleList(levels)

    def forward(self, scan: Scan) -> Encoding:
        image = to_network(scan, multiple=16)
        with reduced_precision(image.device):
            outputs = [self.stem(image)]
            for level in self.levels:
                outputs.append(level(outputs[-1]))
        return Encoding(outputs[-1], outputs[-2::-1])


class _Up(nn.Module):
    def __init__(self, raises: list[nn.Module], merges: list[nn.Module]) -> None:
        super().__init__()
        self.raises = nn.ModuleList(raises)
        self.merges = nn.ModuleList(merges)

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        features = encoding.latent
        with reduced_precision(features.device):
            for up, merge, skip in zip(self.raises, self.merges, encoding.context, strict=True):
                features = merge(torch.cat([up(features), skip], 1))
        return from_network(scan, features)


def convolutions(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class FBPConvNet(Network):
    """Jin et al. 2017: a U-Net of five widths."""

    def __init__(self) -> None:
        super().__init__()
        self.options = {}
        widths = [64, 128, 256, 512]
        self.encoder = _Down(
            convolutions(1, 64, 64, 64),
            [nn.Sequential(nn.MaxPool2d(2), convolutions(w, 2 * w, 2 * w)) for w in widths],
        )
        merges = [convolutions(2 * w, w, w) for w in reversed(widths)]
        merges[-1].append(nn.Conv2d(64, 1, 1))
        raises: list[nn.Module] = [
            nn.Sequential(nn.ConvTranspose2d(2 * w, w, 3, 2, 1, 1), nn.BatchNorm2d(w), nn.ReLU())
            for w in reversed(widths)
        ]
        self.decoder = _Up(raises, list(merges))


def _preactivated(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(inputs), nn.ReLU(), nn.Conv2d(inputs, outputs, kernel, padding="same")]


class _DenseLevel(nn.Module):
    def __init__(self, pool: int) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(pool, 2, (pool - 1) // 2)
        self.layers = nn.ModuleList(
            nn.Sequential(*_preactivated(width, 64, 1), *_preactivated(64, 16, 5))
            for width in (16, 32, 48, 64)
        )
        self.narrow = nn.Sequential(*_preactivated(80, 16, 1))

    def forward(self, features: Tensor) -> Tensor:
        features = self.pool(features)
        for layer in self.layers:
            features = torch.cat([features, layer(features)], 1)
        return self.narrow(features)


class DDNet(Network):
    """Zhang et al. 2018: dense blocks and deconvolutions. Here it corrects the FBP image too."""

    def __init__(self) -> None:
        super().__init__()
        self.options = {}
        self.encoder = _Down(nn.Conv2d(1, 16, 7, padding=3), [_DenseLevel(k) for k in (3, 2, 2, 2)])
        merges = [
            nn.Sequential(nn.ConvTranspose2d(32, 32, 5, padding=2), nn.ReLU()) for _ in range(4)
        ]
        for merge in merges[:-1]:
            merge.extend([nn.BatchNorm2d(32), nn.Conv2d(32, 16, 1), nn.ReLU(), nn.BatchNorm2d(16)])
        merges[-1].append(nn.Conv2d(32, 1, 1))
        raises: list[nn.Module] = [nn.Upsample(scale_factor=2, mode="bilinear") for _ in merges]
        self.decoder = _Up(raises, list(merges))
