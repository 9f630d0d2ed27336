"""DDPTrans (Li et al. 2022): transformer layers side by side, on the sinogram and the image."""

import torch
from torch import Tensor, nn

from gloredi.methods.networks.dual_domain import Design, DualDomain, Halves, from_zero
from gloredi.methods.networks.window_attention import TransformerLayer

_PATCH, _HEADS, _DROPOUT = 4, 16, 0.2
_CHARBONNIER_EPSILON = 1e-4


def _feed_forward(width: int) -> nn.Module:
    wide = 4 * width
    return nn.Sequential(
        nn.Conv2d(width, wide, 1),
        nn.GELU(),
        nn.Conv2d(wide, wide, 3, padding=1, groups=wide),
        nn.GELU(),
        nn.Conv2d(wide, width, 1),
    )


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            TransformerLayer(width, _HEADS, shifted, _feed_forward(width), _DROPOUT)
            for shifted in (False, True)
        )
        self.fuse = nn.Sequential(nn.Conv2d(2 * width, width, 1), nn.GELU())

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fuse(torch.cat([layer(tokens) for layer in self.layers], 1))


class _Front(nn.Module):
    """All blocks but the last, which gets the sum of their outputs."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Conv2d(1, width, _PATCH, _PATCH), nn.LeakyReLU())
        self.blocks = nn.ModuleList(_Block(width) for _ in range(blocks))

    def forward(self, picture: Tensor) -> list[Tensor]:
        tokens = self.embed(picture)
        total = torch.zeros_like(tokens)
        for block in self.blocks:
            tokens = block(tokens)
            total = total + tokens
        return [total]


class _Back(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block = _Block(width)
        self.out = from_zero(nn.ConvTranspose2d(width, 1, _PATCH, _PATCH))

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.out(self.block(maps[0]))


def _network(width: int, blocks: int) -> Halves:
    return Halves(_Front(width, blocks - 1), _Back(width))


def _charbonnier(error: Tensor) -> Tensor:
    return (error.square() + _CHARBONNIER_EPSILON**2).sqrt().mean((1, 2))


class DDPTrans(DualDomain):
    def __init__(self) -> None:
        design = Design(
            fills_views=True,
            reads_mask=False,
            reads_plain_fbp=False,
            stride=_PATCH,
            sinogram_error=_charbonnier,
        )
        super().__init__(design, sinogram=_network(32, blocks=5), image=_network(64, blocks=7))
        self.options = {}
