"""Shares and agreement, with 95% intervals that take the patient as the unit."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import betaincinv, ndtri

from gloredi.pipeline.statistics import LEVEL, Estimate, half_width, mean_interval

FEWEST_PATIENTS = 5
"""For an interval around kappa."""
_TAIL = (1 - LEVEL) / 2


def bounded_mean(values: Sequence[float], low: float, high: float) -> Estimate:
    """Student's interval, cut to the scale. Equal values give none: it would claim certainty."""
    mean, interval = mean_interval(values)
    if interval is None or np.ptp(values) < 1e-9:
        return Estimate(mean, None)
    return Estimate(mean, (max(interval[0], float(low)), min(interval[1], float(high))))


def share(values: Sequence[float]) -> Estimate:
    """Of values from 0 to 1, one for each patient, with Clopper and Pearson's interval.

    It is exact for zeros and ones. Values between them vary less, so it then errs on the wide side.
    """
    count, total = len(values), float(np.sum(values))
    low = betaincinv(total, count - total + 1, _TAIL) if total > 0 else 0
    high = betaincinv(total + 1, count - total, 1 - _TAIL) if total < count else 1
    return Estimate(total / count, (float(low), float(high)))


def share_difference(gains: Sequence[float]) -> Estimate:
    """Of paired shares, from each patient's difference, with Bonett and Price's interval.

    It adds a patient who gained all and one who lost all. Without them, the few values that a
    share can take would often give an interval that is far too narrow.
    """
    mean, padded = float(np.mean(gains)), np.array([*gains, 1, -1])
    half = ndtri(1 - _TAIL) * padded.std() / len(padded) ** 0.5
    low, high = np.clip([padded.mean() - half, padded.mean() + half], -1, 1).tolist()
    return Estimate(mean, (min(low, mean), max(high, mean)))


def agreement(ratings: np.ndarray, patients: Sequence[int]) -> Estimate | None:
    """Cohen's kappa with quadratic weights, as a mean over the pairs of readers.

    `ratings` is (readers, images), with NaN for what a reader has not read; `patients` has one
    for each image. None if no pair has a kappa, as when everyone gives one rating throughout.

    The interval is the jackknife's over the patients, on Fisher's z. A bootstrap's is too narrow
    for studies of the usual size.
    """
    _, whose = np.unique(patients, return_inverse=True)
    count = int(whose.max(initial=0)) + 1
    pairs = [_kappas(one, other, whose, count) for one, other in combinations(ratings, 2)]
    if not (defined := [pair for pair in pairs if np.isfinite(pair[0])]):
        return None
    kappas = np.mean(defined, axis=0)
    if count < FEWEST_PATIENTS or not (np.abs(kappas) < 1).all() or np.ptp(kappas) < 1e-9:
        return Estimate(float(kappas[0]), None)
    z = np.arctanh(kappas)
    half = half_width(((count - 1) * z[1:].var()) ** 0.5, count)
    return Estimate(float(kappas[0]), (math.tanh(z[0] - half), math.tanh(z[0] + half)))


def _kappas(one: np.ndarray, other: np.ndarray, whose: np.ndarray, patients: int) -> np.ndarray:
    """Of all patients, and then without each: 1 - observed / expected squared difference."""
    both = np.isfinite(one + other)
    a, b = one[both], other[both]
    count, sum_a, sum_b, squares, observed = (
        term.sum() - np.append(0, np.bincount(whose[both], term, patients))
        for term in (np.ones(len(a)), a, b, a**2 + b**2, (a - b) ** 2)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - count * observed / (count * squares - 2 * sum_a * sum_b)
