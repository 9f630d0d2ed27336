"""The last stage of `gloredi-dc`, which takes the noise of its last step out of even tissue.

A consistency step brings in the scan's noise along with its detail. Here the image is split into
bands of detail, and each pixel keeps only a share of the finest. So it can remove, but never add.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad

from gloredi.methods.networks.unet import as_channels
from gloredi.runtime.precision import convolution_dtype, reduced_precision

_REACHES = (1, 2, 3)
"""Of three blurs in a row, between which the bands lie."""
_WEAKENED = 2
"""These bands end at a Gaussian of 1.6 pixels. The third is only read: weakening it would lower
the error further, but fade small lesions."""
_BLOCK, _WIDTH = 4, 16
_USUAL_DETAIL, _LEAST_DETAIL = 0.005, 0.0003
"""In density. Before any training, only detail below the first is weakened, and by little."""
_HASTE = 4
"""Scales these layers' outputs, so that they learn faster than the trained ones before them."""


def _blurred(image: Tensor, reach: int) -> Tensor:
    """By (1, 2, 1) / 4 along both axes, with the taps `reach` pixels apart."""
    image = pad(image, (reach,) * 4, mode="replicate")
    for axis in (1, 2):
        length = image.shape[axis] - 2 * reach
        before, own, after = (image.narrow(axis, tap * reach, length) for tap in range(3))
        image = (before + after).add_(own, alpha=2)
    return image.div_(16)


def _in_blocks(image: Tensor) -> Tensor:
    return avg_pool2d(image, _BLOCK, ceil_mode=True)


def _strength(detail: Tensor) -> Tensor:
    """A logarithm, so that a brain's few HU differ as plainly as a bone's hundreds."""
    return ((_in_blocks(detail.square()) + _LEAST_DETAIL**2) / _USUAL_DETAIL**2).log() / 2


class Finish(nn.Module):
    def __init__(self, features: int, conditions: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(len(_REACHES) + 2, _WIDTH, 3, padding=1, bias=False)
        self.read = nn.Conv2d(features, _WIDTH, 2, 2, bias=False)
        self.scan, self.tissue = nn.Linear(conditions, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.mix = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2, bias=False)
        self.gates = nn.Conv2d(_WIDTH, _WEAKENED, 1)
        for parameter in self.parameters():
            parameter.data /= _HASTE
        for parameter in self.gates.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, image: Tensor, update: Tensor, features: Tensor, conditions: Tensor
    ) -> Tensor:
        """`update` is the last step's, and `features` are the last pass's, at half the size."""
        blurs = [image]
        for reach in _REACHES:
            blurs.append(_blurred(blurs[-1], reach))
        bands = [sharp - soft for sharp, soft in pairwise(blurs)]
        with torch.no_grad():
            strengths, level = [*map(_strength, [*bands, update])], _in_blocks(image) - 1.03
        logits = self._logits(strengths, level, features, conditions)
        removed = (logits - 2 - 2 * torch.stack(strengths[:_WEAKENED], 1).relu()).sigmoid()
        shares = interpolate(removed.contiguous(), scale_factor=_BLOCK, mode="bilinear")
        size = image.shape[-1]
        for share, band in zip(shares[..., :size, :size].unbind(1), bands[:_WEAKENED], strict=True):
            image = torch.addcmul(image, share, band, value=-1)
        return image.relu_()

    def _logits(
        self, strengths: list[Tensor], level: Tensor, features: Tensor, conditions: Tensor
    ) -> Tensor:
        inputs = [*strengths, (10 * level).clamp(-2, 2)]
        soft = (1 - (level / 0.06).square()).relu()[:, None]
        with reduced_precision(level.device):
            hidden = self.stem(as_channels(inputs, 0, convolution_dtype(level.device)))
            hidden = hidden + self.read(features) + self.scan(conditions)[..., None, None]
            hidden = (_HASTE * hidden).relu_()
            # How noisy a scan is of its own shows only over all its soft tissue.
            overall = (hidden * soft).sum((2, 3)) / (soft.sum((2, 3)) + 1)
            mixed = self.mix(hidden) + self.tissue(overall)[..., None, None]
            return _HASTE * self.gates(hidden + (_HASTE * mixed).relu_()).float()
