"""What the dual-domain networks share: restore the sinogram, reconstruct it, correct the image."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from gloredi.ct.scan import Scan
from gloredi.methods.networks.base import Encoding, Network, Restoration
from gloredi.methods.networks.image_only import corrected, padded
from gloredi.methods.networks.ordered_views import OrderedViews
from gloredi.runtime.precision import reduced_precision

_SINOGRAM_CHANGE = 1 / 128
"""What an output of 1 adds to a ray, in widths of the image filled with water."""


class Halves(NamedTuple):
    """A network that gives one channel of change. Distillation reads it where they meet."""

    front: nn.Module
    """From a picture to a list of feature maps, of which the last is the deepest."""
    back: nn.Module


class Design(NamedTuple):
    fills_views: bool
    """Whether the sinogram network gets a full scan's views, or only the measured ones."""
    reads_mask: bool
    """Whether its second channel marks the measured views."""
    reads_plain_fbp: bool
    """Whether the image network's second channel is the FBP of the measured views."""
    stride: int
    sinogram_error: Callable[[Tensor], Tensor]


def from_zero[T: (nn.Conv2d, nn.ConvTranspose2d)](layer: T) -> T:
    """A last layer, with which a new network begins by changing nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class _Encoder(nn.Module):
    def __init__(self, design: Design, sinogram: Halves, image_front: nn.Module) -> None:
        super().__init__()
        self._design = design
        self.sinogram, self.image = nn.Sequential(*sinogram), image_front

    def forward(self, scan: Scan) -> Encoding:
        design, views = self._design, OrderedViews(scan, self._design.fills_views)
        sinograms = self._restored(views, scan.geometry.size)
        draft = views.fbp(sinograms)
        images = torch.stack([draft, scan.fbp] if design.reads_plain_fbp else [draft], 1)
        with reduced_precision(images.device):
            *skips, latent = self.image(padded(images, design.stride))
        restoration = Restoration(sinograms, draft, views.project, design.sinogram_error)
        return Encoding(latent, (draft, skips), restoration=restoration)

    def _restored(self, views: OrderedViews, size: int) -> Tensor:
        _, rows, bins = views.sinograms.shape
        picture, stride = views.sinograms[:, None] * (2 / size), self._design.stride
        if self._design.reads_mask:
            mask = torch.zeros_like(picture)
            mask[:, :, :: views.factor] = 1
            picture = torch.cat([picture, mask], 1)
        with reduced_precision(picture.device):
            change = self.sinogram(pad(picture, (0, -bins % stride, 0, -rows % stride)))
        return views.sinograms + _SINOGRAM_CHANGE * size * change[:, 0, :rows, :bins].float()


class _Decoder(nn.Module):
    def __init__(self, image_back: nn.Module) -> None:
        super().__init__()
        self.image = image_back

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        draft, skips = encoding.context
        with reduced_precision(draft.device):
            change = self.image([*skips, encoding.latent])
        return corrected(draft, change)


class DualDomain(Network):
    """The encoder ends inside the image network, where the shape does not depend on the views."""

    def __init__(self, design: Design, sinogram: Halves, image: Halves) -> None:
        super().__init__()
        self.encoder = _Encoder(design, sinogram, image.front)
        self.decoder = _Decoder(image.back)
