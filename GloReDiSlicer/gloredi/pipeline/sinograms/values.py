"""Refusing values that are not -ln of the transmitted share. Air then reads 0, and matter more.

Without the logarithm, views are lowest in their middle. So are those of a hollow object that is
wider than the detector, and a faint rod lets through just what a thick pipe takes away. Such views
are refused only if something more speaks against a hollow object.
"""

import math

import numpy as np

from gloredi.pipeline.sinograms.probing import binned, refuse
from gloredi.pipeline.sinograms.shadow import Shadow, deviations, ends_of, running_mean

_BRIGHTEST_SHARE = 1.1
_OPAQUE = 12
"""A line integral that lets next to no photon through."""
_STEEPEST_PIPE = 3.5
"""Its ends, over its middle."""
_BODY_SHARE, _FAINT_SHARE = 0.04, 0.7
"""A body lets less through, and a faint sample more. Few pipes' integrals stay just below 1."""
_CLEAR_ROD, _CLEAR_PIPE = 0.3, -0.15
_REMEDY = "Give -numpy.log(data / flat), where flat is what a ray through air reads."


def check_values(views: np.ndarray) -> list[str]:
    """Returns a note if they could as well be a hollow object's."""
    low, high = np.percentile(running_mean(views, 5), [0.5, 99.5])
    ends, quarter = ends_of(views).mean((1, 2)), views.shape[1] // 4
    middle = views[:, quarter:-quarter].mean()
    chance = 4 * np.abs(np.diff(views)).mean() / math.sqrt(len(views))
    if ends.mean() - views.mean() > 0.05 * (high - low) + chance and ends.max() < -0.2 * low:
        refuse("The sinogram is negative where the object is. Give -ln(share), with the minus.")
    rise = ends.mean() - middle - chance / 4
    if low <= -0.05 * high or rise <= 0.05 * (high - low):
        return []
    if _ends_in_air(views, high):
        refuse(
            f"The sinogram is brightest in air ({ends.max():.3g}), so the logarithm seems to be "
            f"missing. {_REMEDY}"
        )
    could_be_shares = high < _BRIGHTEST_SHARE and (views <= 0).mean() < 0.05
    is_steep = np.median(ends_of(views)) > _STEEPEST_PIPE * middle > 0
    if high > _OPAQUE or is_steep or (could_be_shares and _is_solid(views, middle)):
        refuse(
            "The sinogram is lowest in its middle, and unlike a hollow object's, so the logarithm "
            f"seems to be missing. {_REMEDY}"
        )
    return [
        "The sinogram is lowest in its middle, which was taken for a hollow object that is wider "
        f"than the detector. If it is not one, the logarithm is missing. {_REMEDY}"
    ]


def _ends_in_air(views: np.ndarray, high: float) -> bool:
    """Whether every view levels off at the brightest value, which a pipe's wall does not."""
    if Shadow.of(high - views).is_cut:
        return False
    profile = views.mean(0)
    coarse = binned(profile, 24)
    is_level = profile.max() - ends_of(profile[None]).min() < 0.06 * np.ptp(profile)
    return is_level or coarse.max() - coarse[[0, 1, 2, -3, -2, -1]].mean() < 0.1 * np.ptp(coarse)


def _is_solid(views: np.ndarray, middle: float) -> bool:
    """Whether they are more like what a body or a rod lets through than what a pipe takes away.

    Across a rod, ln(share) squared is a parabola. Across a thin pipe, 1 / integral squared is one.
    """
    if middle < _BODY_SHARE and _noise_growth(views) > 2:
        return True
    shares = binned(binned(views, 30).T, 48).T.clip(1e-4, 0.99)
    depths, span = -np.log(shares), np.ptp(shares) + 1e-9
    off_pipe = _off_parabolas(shares**-2, -2 * shares**-3 * span)
    off_rod = _off_parabolas(depths**2, -2 * depths / shares * span)
    # What lies in a pipe adds to its views. What is dense in a rod leaves dips.
    rim = off_pipe.shape[1] // 8
    dips, bumps = np.percentile(off_pipe[:, rim:-rim], [3, 97])
    if -dips > max(1.8 * bumps, 0.1) and ends_of(views).mean() - middle > 0.28 * span:
        return True
    as_pipe, as_rod = (np.log(np.abs(off) + _usual(off)).mean() for off in (off_pipe, off_rod))
    return bool(as_pipe - as_rod > (_CLEAR_PIPE if middle > _FAINT_SHARE else _CLEAR_ROD))


def _noise_growth(views: np.ndarray) -> float:
    """From dark rays to bright ones. Small line integrals all have the same noise."""
    noise = deviations(views)
    dark, bright = np.percentile(views, [25, 75])
    return float(noise[views >= bright].mean() / (noise[views <= dark].mean() + 1e-30))


def _off_parabolas(rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """How far each row lies above its parabola, over `slopes`. The fit passes over features."""
    powers, weights = np.vander(np.linspace(-1, 1, rows.shape[1]), 3), 1 / slopes
    for _ in range(6):
        fitted = powers @ np.linalg.pinv(powers * weights[..., None]) @ (rows * weights)[..., None]
        off = (rows - fitted[..., 0]) / slopes
        weights = 1 / slopes / np.hypot(1, off / _usual(off))
    return off


def _usual(off: np.ndarray) -> np.ndarray:
    return np.median(np.abs(off), 1, keepdims=True) + 1e-3
