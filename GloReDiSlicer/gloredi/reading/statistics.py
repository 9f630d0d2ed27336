"""Shares and agreement, with 95% intervals that take the patient as the unit."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import betaincinv

from gloredi.pipeline.statistics import LEVEL, Estimate, mean_interval

RESAMPLES = 2000
FEWEST_RESAMPLED = 5
"""With fewer patients, resampling gives an interval that is far too narrow."""
_TAIL = (1 - LEVEL) / 2


def bounded_mean(values: Sequence[float], low: float, high: float) -> Estimate:
    """Student's interval, cut to the scale. Equal values give none: it would claim certainty."""
    mean, interval = mean_interval(values)
    if interval is None or np.ptp(values) < 1e-9:
        return Estimate(mean, None)
    return Estimate(mean, (max(interval[0], low), min(interval[1], high)))


def share(values: Sequence[float]) -> Estimate:
    """Of values from 0 to 1, one for each patient, with Clopper and Pearson's interval.

    It is exact for zeros and ones. Values between them vary less, so it then errs on the wide side.
    """
    count, total = len(values), float(np.sum(values))
    low = betaincinv(total, count - total + 1, _TAIL) if total > 0 else 0
    high = betaincinv(total + 1, count - total, 1 - _TAIL) if total < count else 1
    return Estimate(total / count, (float(low), float(high)))


def agreement(ratings: np.ndarray, patients: Sequence[int]) -> Estimate | None:
    """Cohen's kappa with quadratic weights, as a mean over the pairs of readers.

    `ratings` is (readers, images), with NaN for what a reader has not read; `patients` has one
    for each image. The interval is from resampling the patients. None if no pair has a kappa, as
    when everyone gives one rating throughout.
    """
    _, whose = np.unique(patients, return_inverse=True)
    count = int(whose.max(initial=0)) + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), drawn])
    pairs = [_kappas(*pair, whose, weights) for pair in combinations(ratings, 2)]
    kappas = np.array([pair for pair in pairs if np.isfinite(pair[0])])
    if not len(kappas):
        return None
    estimate, resampled = float(kappas[:, 0].mean()), kappas[:, 1:].mean(0)
    resampled = resampled[np.isfinite(resampled)]
    if count < FEWEST_RESAMPLED or len(resampled) < RESAMPLES / 2 or np.ptp(resampled) < 1e-9:
        return Estimate(estimate, None)
    low, high = np.quantile(resampled, [_TAIL, 1 - _TAIL]).tolist()
    return Estimate(estimate, (low, high))


def _kappas(
    one: np.ndarray, other: np.ndarray, whose: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """One for each row of the patients' weights: 1 - observed / expected squared difference."""
    both = np.isfinite(one + other)
    a, b = one[both], other[both]
    terms = (np.ones(len(a)), a, b, a**2 + b**2, (a - b) ** 2)
    count, sum_a, sum_b, squares, observed = (
        weights @ np.bincount(whose[both], term, weights.shape[1]) for term in terms
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - count * observed / (count * squares - 2 * sum_a * sum_b)
