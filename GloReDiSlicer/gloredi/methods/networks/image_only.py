"""The way into and out of a network that corrects an image."""

from torch import Tensor
from torch.nn.functional import pad

from gloredi.ct.scan import Scan


def padded(densities: Tensor, multiple: int) -> Tensor:
    """Square images, centred on water and padded with air to a multiple of a network's stride."""
    margin = -densities.shape[-1] % multiple
    return pad(densities, (0, margin, 0, margin)) - 1


def corrected(density: Tensor, change: Tensor) -> Tensor:
    size = density.shape[-1]
    return density + 0.25 * change[:, 0, :size, :size].float()


def to_network(scan: Scan, multiple: int) -> Tensor:
    return padded(scan.fbp[:, None], multiple)


def from_network(scan: Scan, change: Tensor) -> Tensor:
    return corrected(scan.fbp, change)
