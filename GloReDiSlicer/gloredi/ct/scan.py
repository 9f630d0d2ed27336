"""What a scanner measured: the one input of every reconstruction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.fbp import fbp
from gloredi.ct.geometry import Geometry
from gloredi.ct.noise import variance_after_logarithm
from gloredi.ct.projector import Projector
from gloredi.ct.resample import rebin
from gloredi.ct.units import WATER_PER_MM


@dataclass(frozen=True)
class Scan:
    """Sinograms and their variance, (slices, views, detectors), in pixels of water."""

    projector: Projector
    sinograms: Tensor
    variance: Tensor
    gaps_mm: Tensor | None = None
    """With staggered views, each slice's distance to the one before and the one after, (slices, 2).

    It is infinite where there is none. Without staggering, each slice stands alone.
    """
    whole_size: int | None = None
    """For a training patch, the size of the slice that it was cut from."""

    @classmethod
    def measured(
        cls,
        projector: Projector,
        line_integrals: Tensor,
        pixel_mm: float,
        photons: float | None,
        electronic_noise: float = 0,
    ) -> "Scan":
        """From -ln(transmitted share) of `photons` per ray; None stands for no noise."""
        per_pixel = WATER_PER_MM * pixel_mm
        if photons is None:
            variance = torch.zeros_like(line_integrals)
        else:
            variance = variance_after_logarithm(line_integrals, photons, electronic_noise)
        return cls(projector, line_integrals / per_pixel, variance / per_pixel**2)

    @classmethod
    def joined(cls, scans: "list[Scan]") -> "Scan":
        """The slices of scans that share one geometry, but for its turn."""
        gaps = [scan.gaps_mm for scan in scans if scan.gaps_mm is not None]
        return cls(
            Projector.joined([(scan.projector, len(scan.sinograms)) for scan in scans]),
            torch.cat([scan.sinograms for scan in scans]),
            torch.cat([scan.variance for scan in scans]),
            torch.cat(gaps) if gaps else None,
            scans[0].whole_size,
        )

    @property
    def geometry(self) -> Geometry:
        return self.projector.geometry

    @cached_property
    def fbp(self) -> Tensor:
        """Density by filtered back-projection with the plain ramp, (slices, size, size)."""
        return fbp(self.projector, self.sinograms)

    def binned(self, size: int) -> "Scan":
        """The same scan for a coarser grid of `size` pixels."""
        if size == self.geometry.size:
            return self
        projector, pitch = self.projector.resized(size), self.geometry.size / size
        bins = projector.geometry.detectors, pitch, self.geometry.offset
        return Scan(
            projector,
            rebin(self.sinograms, *bins) / pitch,
            rebin(self.variance, *bins) / pitch**3,
            self.gaps_mm,
        )


def gaps_between(heights_mm: np.ndarray, device: torch.device) -> Tensor:
    """A scan's `gaps_mm`, for slices with nothing beyond the first and the last."""
    gaps = np.abs(np.diff(np.asarray(heights_mm, float), prepend=-np.inf, append=np.inf))
    return torch.tensor(gaps.tolist(), device=device).unfold(0, 2, 1)
