"""Photon noise and electronic noise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gloredi.runtime.arrays import to_tensor

_EXPANSION_FROM = 20
"""Mean count from which the Poisson quantile's asymptotic expansion is used."""


def add_noise(
    line_integrals: Tensor,
    photons: float,
    electronic_noise: float,
    seeds: Sequence[Sequence[int]],
) -> Tensor:
    """Count Poisson photons behind (slices, views, detectors), with one seed for each slice.

    `electronic_noise` is the deviation of a Gaussian term that is added to each count. A count
    below one is recorded as one.
    """
    generators = [np.random.default_rng(seed) for seed in seeds]

    def normal() -> Tensor:
        deviates = [one.standard_normal(line_integrals.shape[1:], np.float32) for one in generators]
        return to_tensor(np.stack(deviates)).to(line_integrals.device)

    counts = poisson_quantile(photons * torch.exp(-line_integrals), normal())
    if electronic_noise:
        counts += electronic_noise * normal()
    return -torch.log(counts.clamp(min=1) / photons)


def variance_after_logarithm(
    line_integrals: Tensor, photons: float, electronic_noise: float
) -> Tensor:
    """(N + s²) / N² for N photons detected and an electronic deviation s, but at most 1."""
    inverse = line_integrals.exp() / photons
    if electronic_noise:
        inverse = inverse * (1 + electronic_noise**2 * inverse)
    return inverse.clamp(max=1)


def poisson_quantile(mean: Tensor, normal: Tensor) -> Tensor:
    """The Poisson count at the same quantile as a standard normal deviate.

    A rejection sampler would let one rounding error change all the draws after it. This way the
    noise is the same for either simulator, on any device, and with or without a lesion.
    """
    root = mean.sqrt()
    square = normal.square()
    counts = (mean + root * normal + (2 + square) / 6 - normal * (2 + square) / (72 * root)).floor()
    few = mean < _EXPANSION_FROM
    if few.any():
        rate, quantile = mean[few].double(), torch.special.ndtr(normal[few].double())
        term = torch.exp(-rate)
        total, count = term.clone(), torch.zeros_like(rate)
        for k in range(1, 3 * _EXPANSION_FROM):
            count += total < quantile
            term *= rate / k
            total += term
        counts[few] = count.float()
    return counts
