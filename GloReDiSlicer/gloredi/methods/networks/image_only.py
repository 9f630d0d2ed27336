"""The way into and out of a network that corrects the FBP image."""

from torch import Tensor
from torch.nn.functional import pad

from gloredi.ct.scan import Scan


def to_network(scan: Scan, multiple: int) -> Tensor:
    """The FBP image, centred on water and padded with air to a multiple of the network's stride."""
    margin = -scan.projector.geometry.size % multiple
    return pad(scan.fbp, (0, margin, 0, margin))[:, None] - 1


def from_network(scan: Scan, change: Tensor) -> Tensor:
    size = scan.projector.geometry.size
    return scan.fbp + 0.25 * change[:, 0, :size, :size].float()
