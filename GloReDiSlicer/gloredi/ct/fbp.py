"""Filtered back-projection, for a parallel beam or a fan on a flat detector."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from gloredi.ct.projector import Projector


@lru_cache(maxsize=32)
def ramp(detectors: int, device: torch.device) -> Tensor:
    """The Ram-Lak filter's response, in cycles per pixel, from zero to the Nyquist frequency.

    It is built in space and padded to twice the detector: sampling |f| instead shifts every HU.
    """
    length = 128 * math.ceil(2 * detectors / 128)
    distance = torch.fft.fftfreq(length, 1 / length, dtype=torch.float64).round().abs()
    kernel = torch.where(distance % 2 == 1, -1 / (math.pi * distance) ** 2, 0)
    kernel[0] = 0.25
    return torch.fft.rfft(kernel).real.float().to(device)


def filter_views(projector: Projector, sinograms: Tensor, response: Tensor) -> Tensor:
    """Weight and filter (slices, views, detectors) so that back-projecting them gives an image."""
    geometry = projector.geometry
    if geometry.is_fan:
        bins = torch.arange(geometry.detectors, device=sinograms.device)
        tangent = (bins - (geometry.detectors - 1) / 2) / geometry.source
        sinograms = sinograms * (1 + tangent.square()).rsqrt()
    length = 2 * (response.shape[-1] - 1)
    spectrum = torch.fft.rfft(sinograms, length) * (response * (math.pi / geometry.views))
    return torch.fft.irfft(spectrum, length)[..., : geometry.detectors]


def fbp(projector: Projector, sinograms: Tensor) -> Tensor:
    """Line integrals in pixels, (slices, views, detectors), to (slices, size, size)."""
    response = ramp(projector.geometry.detectors, projector.device)
    return projector.back_project(filter_views(projector, sinograms, response))
