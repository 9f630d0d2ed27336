"""Rewriting a trained network's layers into faster ones that compute the same."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d
from torch.nn.utils.fusion import fuse_conv_bn_eval

# Winograd's F(4, 3): four outputs of a three-tap filter from six products instead of twelve.
_DATA = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_TAPS_24THS = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_RESULT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


class WinogradConvolution(nn.Module):
    """A 3x3 convolution with reflected edges, at half the multiplications. For float32 on a CPU."""

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__()
        taps = torch.einsum("ar,oirc->aoic", torch.tensor(_TAPS_24THS) / 24, plain.weight.detach())
        self._kernels = [
            one[:, :, None].contiguous(memory_format=torch.channels_last) for one in taps
        ]
        self._data, self._result = torch.tensor(_DATA).float(), torch.tensor(_RESULT).float()

    def forward(self, features: Tensor) -> Tensor:
        count, channels, rows, columns = features.shape
        bands = -(-rows // 4)
        pixels = features.permute(0, 2, 3, 1)
        output = features.new_empty(count, 4 * bands, columns, len(self._kernels[0]))
        index = lambda n, extra: (
            n - 1 - (n - 1 - torch.arange(-1, n + 1 + extra).abs()).abs()
        ).abs()
        down, across = index(rows, 4 * bands - rows), index(columns, 0)
        step = max(1, 2**18 // (4 * columns * 256) * STEP)
        for image, out in zip(pixels, output, strict=True):
            for first in range(0, bands, step):
                n = min(step, bands - first)
                where = (down[4 * first : 4 * (first + n) + 2, None] * columns + across).flatten()
                strip = image.flatten(0, 1).index_select(0, where).view(4 * n + 2, -1)
                mixed = strip.new_empty(6, n, strip.shape[1])
                for band in range(n):
                    torch.mm(self._data, strip[4 * band : 4 * band + 6], out=mixed[:, band])
                products = torch.stack(
                    [
                        conv2d(one.view(1, n, -1, channels).permute(0, 3, 1, 2), kernel)
                        .permute(0, 2, 3, 1)
                        .reshape(n, -1)
                        for one, kernel in zip(mixed, self._kernels, strict=True)
                    ],
                    1,
                )
                torch.matmul(
                    self._result, products, out=out[4 * first : 4 * (first + n)].view(n, 4, -1)
                )
        return output[:, :rows].permute(0, 3, 1, 2)


STEP = 4


def fold_normalisation(network: nn.Module) -> None:
    """Merge each batch normalisation that directly follows a convolution into it."""
    for layers in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for at in range(len(layers) - 1):
            layer, norm = layers[at], layers[at + 1]
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and isinstance(
                norm, nn.BatchNorm2d
            ):
                layers[at] = fuse_conv_bn_eval(layer, norm, isinstance(layer, nn.ConvTranspose2d))
                layers[at + 1] = nn.Identity()


def use_winograd(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if (
                isinstance(layer, nn.Conv2d)
                and (layer.kernel_size, layer.stride, layer.padding_mode)
                == ((3, 3), (1, 1), "reflect")
                and layer.bias is None
            ):
                setattr(parent, name, WinogradConvolution(layer))
