"""What the pipeline and the trainer need of any network."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gloredi.ct.scan import Scan
from gloredi.networks.inference import fold_normalisation, use_winograd
from gloredi.networks.precision import convolution_dtype


class Encoding(NamedTuple):
    """An encoder's output: the global representation, and whatever else its decoder reads."""

    latent: Tensor
    context: Any = None


class Network(nn.Module):
    """An encoder from a `Scan` to an `Encoding`, and a decoder from both to density.

    Distillation gives the teacher an encoder of its own and a decoder that follows the student's.
    """

    encoder: nn.Module
    decoder: nn.Module
    options: dict[str, Any]
    """The constructor's arguments, which a model file records."""

    def forward(self, scan: Scan) -> Tensor:
        """Density, (slices, size, size)."""
        return self.decoder(scan, self.encoder(scan))

    def place(self, device: torch.device) -> None:
        """Move to `device`, in the memory order in which convolutions are fastest."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def prepare_for_use(self, device: torch.device) -> None:
        """Make it as fast as it can be on `device`. It can then no longer be trained or saved."""
        fold_normalisation(self.eval())
        if device.type == "cpu" and convolution_dtype(device) is torch.float32:
            use_winograd(self)
        self.place(device)
