"""What lets a pass of `gloredi-dc` read the neighbouring slices.

A slice's error lies where its own views see nothing, and its neighbours' staggered views see just
there. Everything here vanishes for a slice with no neighbour, which is then reconstructed alone.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gloredi.methods.neighbours import FAR_MM, closeness, neighbours
from gloredi.methods.networks.mirrors import tie_mirrors
from gloredi.methods.networks.unet import as_channels, from_blocks
from gloredi.runtime.waves import Linked

_USUAL_GAP_MM, _LEAST_GAP_MM = 2.5, 0.4
_FIRST_SHARE = 0.12
"""Of the difference to its neighbours, which a slice takes over before any training."""
_HASTE = 3
"""Scales these layers' outputs, so that they learn faster than the trained ones around them."""


class Seen(NamedTuple):
    """The neighbours less the slice itself."""

    mean: Tensor
    agreed: Tensor
    """The part on which both agree, which is none where the anatomy only moves."""
    spread: Tensor
    features: Tensor | None


def look_around(image: Tensor, features: Tensor | None, gaps_mm: Tensor) -> Linked[Seen]:
    weights = closeness(gaps_mm).T[..., None, None]
    pairs = yield from neighbours(*(one for one in (image, features) if one is not None))
    before, after = ((other - image) * w for other, w in zip(pairs[0], weights, strict=True))
    low, high = torch.minimum(before, after), torch.maximum(before, after)
    if features is not None:
        first, second = weights[..., None].to(features.dtype)
        features = ((pairs[1][0] - features) * first).addcmul_(pairs[1][1] - features, second)
    return Seen((before + after) / 2, low.relu() + high.clamp(max=0), high - low, features)


class Link(nn.Module):
    """One pass's layers. They start at zero, so adding them leaves a trained network as it was."""

    def __init__(self, width: int, shares_features: bool, mirrored: bool) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4, width, 4, stride=2, padding=1, bias=False)
        self.share = nn.Conv2d(width, width, 1, bias=False) if shares_features else None
        self.gate = nn.Conv2d(width, 4, 1, bias=False)
        for layer in (self.stem, self.share, self.gate):
            if layer is not None:
                nn.init.zeros_(layer.weight)
                if mirrored:
                    tie_mirrors(layer, plain_inputs=layer is self.stem)

    def forward(self, seen: Seen, gain: Tensor, margin: int, dtype: torch.dtype) -> Tensor:
        """What to add to the U-Net's first features."""
        inputs = [
            (4 * seen.mean).clamp_(-4, 4),
            (seen.mean * (20 * gain)).clamp_(-2, 2),
            (seen.agreed * (20 * gain)).clamp_(-4, 4),
            (6 * seen.spread).clamp_(max=3),
        ]
        features = self.stem(as_channels(inputs, margin, dtype))
        if self.share is not None and seen.features is not None:
            features = features.add_(self.share(seen.features))
        return features.mul_(_HASTE)

    def borrowed_share(self, features: Tensor, bias: Tensor) -> Tensor:
        """For each pixel, how much of the difference to its neighbours it takes over."""
        logits = from_blocks(self.gate(features))[:, 0] * _HASTE
        return torch.sigmoid(logits + (bias + math.log(_FIRST_SHARE / (1 - _FIRST_SHARE))))


class SpacingControls(nn.Module):
    """How the distance to the neighbours changes a level's controls."""

    def __init__(self, conditions: int, controls: int) -> None:
        super().__init__()
        last = nn.Linear(32, controls)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(nn.Linear(conditions + 2, 32), nn.SiLU(), last)

    def forward(self, conditions: Tensor, gaps_mm: Tensor) -> Tensor:
        weights = closeness(gaps_mm)
        logs = (gaps_mm.clamp(_LEAST_GAP_MM, FAR_MM) / _USUAL_GAP_MM).log()
        gap = (weights * logs).sum(1) / weights.sum(1).clamp(min=1e-3)
        spacing = torch.stack([2 * gap, 2 * weights.diff()[:, 0].abs()], 1)
        return self.layers(torch.cat([conditions, spacing], 1)) * weights.amax(1, keepdim=True)
