"""What a scanner measured: the one input of every reconstruction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from gloredi.ct.fbp import fbp
from gloredi.ct.noise import add_photon_noise
from gloredi.ct.projector import Projector
from gloredi.ct.resample import rebin
from gloredi.ct.units import WATER_PER_MM


@dataclass(frozen=True)
class Scan:
    """Sinograms and their variance, (slices, views, detectors), in pixels of water."""

    projector: Projector
    sinograms: Tensor
    variance: Tensor
    whole_size: int | None = None
    """For a training patch, the size of the slice that it was cut from."""

    @classmethod
    def measured(
        cls,
        projector: Projector,
        line_integrals: Tensor,
        pixel_mm: float | Tensor,
        photons: float | Tensor | None,
    ) -> "Scan":
        """From -ln(transmitted share) of `photons` per ray; None stands for no noise."""
        per_pixel = WATER_PER_MM * pixel_mm
        if photons is None:
            variance = torch.zeros_like(line_integrals)
        else:
            variance = (line_integrals.exp() / photons).clamp(max=1) / per_pixel**2
        return cls(projector, line_integrals / per_pixel, variance)

    @classmethod
    def simulated(
        cls,
        projector: Projector,
        sinograms: Tensor,
        pixel_mm: float | Tensor,
        photons: float | Tensor | None,
        seeds: Sequence[Sequence[int]],
    ) -> "Scan":
        """From noise-free projections of density, with one seed for each slice."""
        line_integrals = sinograms * (WATER_PER_MM * pixel_mm)
        if photons is not None:
            line_integrals = add_photon_noise(line_integrals, photons, seeds)
        return cls.measured(projector, line_integrals, pixel_mm, photons)

    @cached_property
    def fbp(self) -> Tensor:
        """Density by filtered back-projection, (slices, size, size)."""
        return fbp(self.projector, self.sinograms)

    def binned(self, size: int) -> "Scan":
        """The same scan for a coarser grid of `size` pixels."""
        projector = self.projector.resized(size)
        if projector is self.projector:
            return self
        pitch = self.projector.geometry.size / size
        detectors = projector.geometry.detectors
        return Scan(
            projector,
            rebin(self.sinograms, detectors, pitch) / pitch,
            rebin(self.variance, detectors, pitch) / pitch**3,
        )
