"""DuDoTrans (Wang et al. 2021): one SwinIR on the measured views, and another on the image."""

from torch import Tensor, nn
from torch.linalg import vector_norm

from gloredi.methods.networks.dual_domain import Design, DualDomain, Halves, from_zero
from gloredi.methods.networks.window_attention import ChannelNorm, TransformerLayer

_HEADS = 2


class _Group(nn.Sequential):
    """Layers with plain and shifted windows in turn, and a convolution, added to their input."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        for number in range(layers):
            perceptron = nn.Sequential(
                nn.Conv2d(width, 2 * width, 1), nn.GELU(), nn.Conv2d(2 * width, width, 1)
            )
            self.append(TransformerLayer(width, _HEADS, number % 2 == 1, perceptron))
        self.append(nn.Conv2d(width, width, 3, padding=1))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _Front(nn.Module):
    def __init__(self, channels: int, width: int, groups: int, layers: int) -> None:
        super().__init__()
        self.shallow = nn.Conv2d(channels, width, 3, padding=1)
        self.deep = nn.Sequential(
            *(_Group(width, layers) for _ in range(groups)), ChannelNorm(width)
        )

    def forward(self, picture: Tensor) -> list[Tensor]:
        shallow = self.shallow(picture)
        return [shallow, self.deep(shallow)]


class _Back(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.merge = nn.Conv2d(width, width, 3, padding=1)
        self.out = from_zero(nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, maps: list[Tensor]) -> Tensor:
        shallow, deep = maps
        return self.out(shallow + self.merge(deep))


def _root_mean_square(error: Tensor) -> Tensor:
    """As a norm, whose gradient is finite where a noise-free scan leaves no error."""
    return vector_norm(error, dim=(1, 2)) / error[0].numel() ** 0.5


class DuDoTrans(DualDomain):
    def __init__(self, width: int = 60) -> None:
        design = Design(
            fills_views=False,
            reads_mask=False,
            reads_plain_fbp=True,
            stride=1,
            sinogram_error=_root_mean_square,
        )
        super().__init__(
            design,
            sinogram=Halves(_Front(1, width, groups=3, layers=1), _Back(width)),
            image=Halves(_Front(2, width, groups=4, layers=2), _Back(width)),
        )
        self.options = {"width": width}
