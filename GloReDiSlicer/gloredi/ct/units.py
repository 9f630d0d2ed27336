"""Hounsfield units and the engine's own unit, density: attenuation relative to water's."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

WATER_PER_MM = 0.0192


def to_density(hu: "Tensor") -> "Tensor":
    """Anything below air, such as a scanner's padding, becomes air."""
    return (hu / 1000 + 1).clamp(min=0)


def to_hu(density: "Tensor") -> "Tensor":
    return (density - 1) * 1000
