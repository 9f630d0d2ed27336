"""A channelised Hotelling observer: how well a round lesion at a known place can be told."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.polynomial.laguerre import lagvander

CHANNELS = 5
PATCH_RADII = 2.0
"""How far around a lesion the observer looks, in its radii."""
LEAST_PLACES = 16
_WIDTH_RADII = 1.3
_ROUNDING = 1 / 12
"""The variance of whole HU, which keeps d' finite in an image without noise."""


class Detectability(NamedTuple):
    d_prime: float
    d_prime_interval: tuple[float, float]
    auc: float
    auc_interval: tuple[float, float]


def channels(radii: np.ndarray) -> np.ndarray:
    """Orthonormal templates, (pixels, channels), for pixels this many lesion radii from its centre.

    They span the first Laguerre-Gauss functions, and a constant, with which the observer
    discounts the organ's own changes of HU from place to place.
    """
    squares = 2 * np.pi * (radii / _WIDTH_RADII) ** 2
    functions = np.exp(-squares / 2)[:, None] * lagvander(squares, CHANNELS - 1)
    templates, sizes, _ = np.linalg.svd(np.c_[functions, np.ones_like(radii)], full_matrices=False)
    return templates[:, sizes > 1e-6 * sizes[0]]  # a lesion of few pixels has fewer


def detectability(present: np.ndarray, absent: np.ndarray) -> Detectability:
    """From the channels' responses with and without the lesion, (places, repeats, channels).

    An observer that is tested on what it learnt from is flattered, and the repeats at one place
    share its anatomy. A jackknife over places removes that bias, and gives the 95% interval.
    """
    from gloredi.pipeline.statistics import half_width

    places, repeats, count = present.shape
    responses = np.stack([present, absent]).astype(float) - absent.mean((0, 1))
    sums, squares = responses.sum(2), np.einsum("kpri,kprj->kpij", responses, responses)

    def logarithm(sums: np.ndarray, squares: np.ndarray, trials: int) -> np.ndarray:
        means = sums / trials
        scatter = (squares - sums[..., None] * means[..., None, :]).mean(0) / (trials - 1)
        signal = means[0] - means[1]
        template = np.linalg.solve(scatter + _ROUNDING * np.eye(count), signal[..., None])[..., 0]
        return np.log((signal * template).sum(-1).clip(min=1e-12)) / 2

    totals = sums.sum(1, keepdims=True), squares.sum(1, keepdims=True)
    whole = logarithm(*totals, places * repeats)[0]
    others = logarithm(totals[0] - sums, totals[1] - squares, (places - 1) * repeats)
    centre = places * whole - (places - 1) * others.mean()
    half = half_width(others.std() * (places - 1) ** 0.5, places)
    d_prime, low, high = np.exp([centre, centre - half, centre + half]).tolist()
    return Detectability(d_prime, (low, high), auc_of(d_prime), (auc_of(low), auc_of(high)))


def auc_of(d_prime: float) -> float:
    """The share of pairs, one with the lesion and one without, that the observer gets right."""
    return NormalDist().cdf(d_prime / 2**0.5)
