"""What the pipeline and the trainer need of any network."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.fusion import fuse_conv_bn_eval

from gloredi.ct.scan import Scan


class Restoration(NamedTuple):
    """The sinograms that a dual-domain network made, and what training needs to judge them."""

    sinograms: Tensor
    image: Tensor
    """Their FBP."""
    project: Callable[[Tensor], Tensor]
    """From the true densities to the sinograms that it should have made."""
    error: Callable[[Tensor], Tensor]
    """From the differences between those two to the architecture's own measure for each slice."""


class Encoding(NamedTuple):
    """An encoder's output: the global representation, and whatever else its decoder reads."""

    latent: Tensor
    context: Any = None
    drafts: tuple[Tensor, ...] = ()
    """Densities reached on the way, at any size. Training holds them to the target too."""
    restoration: Restoration | None = None


class Network(nn.Module):
    """An encoder from a `Scan` to an `Encoding`, and a decoder from both to density.

    Distillation gives the teacher an encoder of its own and a decoder that follows the student's.
    """

    encoder: nn.Module
    decoder: nn.Module
    memory_factor = 4
    """How many times as much memory a slice takes in it as in the data-consistent student."""
    is_steady = False
    """Whether, with the same projector, it launches the same kernels and never waits for one."""
    options: dict[str, Any]
    """The constructor's arguments, which a model file records."""

    def forward(self, scan: Scan) -> Tensor:
        """Density, (slices, size, size)."""
        return self.decoder(scan, self.encoder(scan))

    def place(self, device: torch.device) -> None:
        """Move to `device`, in the memory order in which convolutions are fastest."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def prepare_for_use(self, device: torch.device) -> None:
        """Write tied kernels out, and fold normalisations into them, which ends any training."""
        self.eval()
        for tied in list(filter(parametrize.is_parametrized, self.modules())):
            for name, _ in list(tied.get_submodule("parametrizations").named_children()):
                parametrize.remove_parametrizations(tied, name)
        for layers in [module for module in self.modules() if isinstance(module, nn.Sequential)]:
            for at, (layer, norm) in enumerate(pairwise(list(layers))):
                if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and isinstance(
                    norm, nn.BatchNorm2d
                ):
                    layers[at] = fuse_conv_bn_eval(layer, norm, layer.transposed)
                    layers[at + 1] = nn.Identity()
        self.place(device)
