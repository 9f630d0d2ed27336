"""The paper's network layer by layer, as it describes it: the baseline of every speed ratio."""

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(
        inputs, outputs, kernel, stride, kernel // 2, bias=False, padding_mode="reflect"
    )


def _finish(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.l2l, self.g2l, self.l2g = _conv(64, 64), _conv(192, 64), _conv(64, 192)
        self.reduce = nn.Sequential(nn.Conv2d(192, 96, 1, bias=False), _finish(96))
        self.mix = nn.Sequential(nn.Conv2d(192, 192, 1, bias=False), _finish(192))
        self.expand = nn.Conv2d(96, 192, 1, bias=False)
        self.local, self.whole = _finish(64), _finish(192)

    def forward(self, near: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
        reduced = self.reduce(far)
        spectrum = torch.view_as_real(torch.fft.rfft2(reduced, norm="ortho"))
        mixed = self.mix(spectrum.movedim(-1, 2).flatten(1, 2))
        spectrum = torch.view_as_complex(mixed.unflatten(1, (-1, 2)).movedim(2, -1).contiguous())
        spectral = self.expand(
            reduced + torch.fft.irfft2(spectrum, reduced.shape[2:], norm="ortho")
        )
        return self.local(self.l2l(near) + self.g2l(far)), self.whole(self.l2g(near) + spectral)


class PaperBaseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(_conv(1, 64, 7), _finish(64), _conv(64, 128, 3, 2), _finish(128))
        self.split = nn.ModuleList(
            nn.Sequential(_conv(128, n, 3, 2), _finish(n)) for n in (64, 192)
        )
        self.layers = nn.ModuleList(_Layer() for _ in range(18))
        self.up = nn.Sequential(
            *(nn.ConvTranspose2d(256, 128, 3, 2, 1, 1), _finish(128)),
            *(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1), _finish(64)),
            *(nn.ReflectionPad2d(3), nn.Conv2d(64, 1, 7), nn.Sigmoid()),
        )

    def forward(self, image: Tensor) -> Tensor:
        features = self.down(image)
        near, far = (branch(features) for branch in self.split)
        for first, second in zip(self.layers[::2], self.layers[1::2], strict=True):
            near_change, far_change = second(*first(near, far))
            near, far = near + near_change, far + far_change
        return self.up(torch.cat([near, far], 1))
