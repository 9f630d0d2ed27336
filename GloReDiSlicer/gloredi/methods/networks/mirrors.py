"""Convolutions that treat an image and its mirror images alike.

Channels come in fours: a feature, then the same mirrored left to right, top to bottom, and both
ways. One kernel makes all four, so each training slice teaches as much as its four mirror images.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

COPIES = 4
_FLIPPED_AXES = ((), (3,), (2,), (2, 3))


class _Copies(nn.Module):
    """Makes a weight or a bias from the rows of each first copy."""

    def __init__(self, shape: torch.Size, plain_inputs: bool) -> None:
        super().__init__()
        own = torch.arange(shape.numel() // COPIES).view(-1, *shape[1:])
        copies = [own] * COPIES
        if own.ndim == 4:
            inputs = torch.arange(shape[1])
            # A mirror also swaps the copies of each input feature among themselves.
            copies = [
                own.flip(axes)[:, inputs if plain_inputs else inputs ^ copy]
                for copy, axes in enumerate(_FLIPPED_AXES)
            ]
        self.sources: Tensor
        self.register_buffer("sources", torch.stack(copies, 1).flatten(0, 1), persistent=False)

    def forward(self, own: Tensor) -> Tensor:
        return own.flatten().index_select(0, self.sources.flatten()).view(self.sources.shape)

    def right_inverse(self, whole: Tensor) -> Tensor:
        return whole[::COPIES].clone()


def tie_mirrors(layer: nn.Conv2d, plain_inputs: bool = False) -> None:
    """Leave `layer` a quarter of its parameters. `plain_inputs` are images, not sets of copies."""
    for name, parameter in list(layer.named_parameters()):
        parametrize.register_parametrization(layer, name, _Copies(parameter.shape, plain_inputs))
