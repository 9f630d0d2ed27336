"""Filtered back-projection, for a parallel beam or a fan on a flat detector."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from gloredi.ct.projector import Projector
from gloredi.runtime.replays import constant

_WINDOWS: dict[str, Callable[[Tensor], Tensor]] = {
    "ramp": torch.ones_like,
    "shepp-logan": torch.sinc,
    "hann": lambda frequency: torch.cos(math.pi * frequency).square(),
}


@constant(32)
def ramp(detectors: int, device: torch.device, kernel: str = "ramp") -> Tensor:
    """The Ram-Lak filter's response, in cycles per pixel, from zero to the Nyquist frequency.

    It is built in space and padded to twice the detector: sampling |f| instead shifts every HU.
    The softer kernels weaken its high frequencies.
    """
    length = 128 * math.ceil(2 * detectors / 128)
    distance = torch.fft.fftfreq(length, 1 / length, dtype=torch.float64).round().abs()
    taps = torch.where(distance % 2 == 1, -1 / (math.pi * distance) ** 2, 0)
    taps[0] = 0.25
    window = _WINDOWS[kernel](torch.fft.rfftfreq(length))
    return (torch.fft.rfft(taps).real * window).float().to(device)


def convolve_views(sinograms: Tensor, response: Tensor) -> Tensor:
    """Filter (slices, views, detectors) along the detector, by a response shaped like `ramp`'s."""
    length = 2 * (response.shape[-1] - 1)
    spectrum = torch.fft.rfft(sinograms, length) * response
    return torch.fft.irfft(spectrum, length)[..., : sinograms.shape[-1]]


def fbp(projector: Projector, sinograms: Tensor, kernel: str = "ramp") -> Tensor:
    """Line integrals in pixels, (slices, views, detectors), to (slices, size, size)."""
    response = ramp(projector.geometry.detectors, projector.device, kernel)
    return projector.back_project(convolve_views(sinograms * projector.ray_weights, response))
