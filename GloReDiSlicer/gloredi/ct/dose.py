"""A scan's own dose, from its noise. NumPy only, so Slicer can import it.

A dose is stated as the photons per ray with which `FULL_SCAN_VIEWS` simulated views of the same
body, with rays as wide as its pixels, would be as noisy.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gloredi.ct.units import WATER_PER_MM
from gloredi.hounsfield import AIR_HU
from gloredi.report import Dose
from gloredi.settings import FULL_SCAN_VIEWS, Settings
from gloredi.volume import Volume

_SLICES = 7
_TISSUE_HU = (-200, 500)
_FINEST_PER_MM, _FINEST_PER_PIXEL = 0.3, 0.25
"""In cycles. Above this, a kernel decides the noise more than the dose does."""
_CYCLES = 5
"""Of that finest frequency across a patch, which makes it 17 mm wide in most scans."""
_SOFTEST = math.log(6)
"""How far a soft kernel lowers the power up to that frequency. Anatomy's falls faster."""
_COARSE_MM = 2
"""With larger pixels, patches are so wide that all of them may hold anatomy."""
_LEAST_PATCHES = 8
_LEAST_NOISE_HU = 0.6
"""Twice what rounding to whole HU leaves."""


def estimate_photons(volume: Volume) -> float | None:
    """The median of a few slices. None if they hold no even soft tissue, or no noise."""
    stack = volume.stack()
    chosen = np.unique(((np.arange(_SLICES) + 0.5) * len(stack.hu) / _SLICES).astype(int))
    slices = (np.maximum(stack.hu[index].astype(np.float32), AIR_HU) for index in chosen)
    found = [photons for hu in slices if (photons := _photons(hu, stack.spacing_mm))]
    return float(f"{np.median(found):.2g}") if found else None


def dose_of(volume: Volume, settings: Settings, estimate: Any = ...) -> Dose:
    """A report's `dose`. `estimate` is that of `estimate_photons`, if it is at hand.

    The `share` is None without noise, which would take an endless dose, and if the scan's own
    dose is unknown.
    """
    own, share = settings.own_photons, None
    if own is None:
        own = estimate_photons(volume) if estimate is ... else estimate
    if own is not None and settings.photons is not None:
        share = settings.views * settings.photons / (FULL_SCAN_VIEWS * own)
        if settings.size:  # wider rays spread the same photons over more of the body
            stack = volume.stack((0, 0))
            field_mm = max(np.multiply(stack.hu.shape[1:], stack.spacing_mm))
            share *= float(min(stack.spacing_mm) * settings.size / field_mm)
    return {"own_photons": own, "estimated": settings.own_photons is None, "share": share}


def share_percent(share: float | None) -> float | str:
    """For a table's cell: two digits, as the estimate has no more."""
    return "" if share is None else float(f"{100 * share:.2g}")


def share_text(share: float) -> str:
    return f"{share_percent(share):g}%"


def own_dose_text(dose: Dose) -> str:
    """What 100% stands for."""
    if dose["own_photons"] is None:
        return (
            "This scan's own dose is unknown, as it has no even soft tissue with noise. "
            f"Use {Settings.mention('own_photons')} to give it."
        )
    origin = "a rough estimate from its noise" if dose["estimated"] else "as given"
    photons = f"{dose['own_photons']:,.0f}"
    return f"This scan's own dose is like {FULL_SCAN_VIEWS} views of {photons} photons ({origin})."


def dose_text(dose: Dose) -> str:
    """One simulated scan's dose in a sentence."""
    if dose["own_photons"] is None:
        return own_dose_text(dose)
    if dose["share"] is None:
        return "A scan without noise has no dose to state."
    if dose["estimated"]:
        return (
            f"About {share_text(dose['share'])} of this scan's own dose, as estimated from noise."
        )
    return f"{share_text(dose['share'])} of this scan's own dose, as given."


def _photons(hu: np.ndarray, spacing_mm: tuple[float, float]) -> float | None:
    """FBP's noise power at a frequency f is pi f w T / (views x photons) times the kernel's square.

    There w is a ray's width, and T the mean of 1 / transmission over the rays through the place.
    Every kernel is 1 at f = 0, so the power is followed down to there.
    """
    finest = min(_FINEST_PER_MM, _FINEST_PER_PIXEL / max(spacing_mm))
    shape = np.array([round(_CYCLES / finest / mm) for mm in spacing_mm])
    patches, centres = _tissue_patches(hu, shape)
    if len(patches) < _LEAST_PATCHES:
        return None
    taper = np.outer(*(np.hanning(length + 2)[1:-1] for length in shape))
    patches = patches - (patches * taper).sum((1, 2), keepdims=True) / taper.sum()
    down, across = map(np.fft.fftfreq, shape, spacing_mm)
    frequency = np.hypot(down[:, None], across)
    used = (frequency > 0) & (frequency < finest * (1 + 0.5 / _CYCLES))
    frequency = frequency[used]
    power = np.abs(np.fft.fft2(patches * taper)[:, used]) ** 2 / (taper**2).sum()
    power *= math.prod(spacing_mm) * (WATER_PER_MM / 1000) ** 2
    per_photon = math.pi * frequency * min(spacing_mm) / FULL_SCAN_VIEWS
    inverse = power / per_photon / _opacity(hu, spacing_mm, centres)[:, None]

    # Anatomy only adds power, so the quietest patches hold noise alone.
    level = inverse.mean(1)
    quiet = level <= 2 * np.quantile(level, 0.04)
    if np.median(patches[quiet].std((1, 2))) < _LEAST_NOISE_HU:
        return None
    ring = np.rint(frequency / finest * _CYCLES)
    rings = np.arange(2, _CYCLES + 1)
    squares = np.array([np.mean((frequency[ring == one] / finest) ** 2) for one in rings])
    logarithms = np.log([inverse[quiet][:, ring == one].mean() for one in rings])
    if not np.isfinite(logarithms).all():
        return None
    decline = -np.polyfit(squares, logarithms, 1)[0]
    if decline > _SOFTEST and max(spacing_mm) > _COARSE_MM:
        return None
    return math.exp(-np.average(logarithms + min(decline, _SOFTEST) * squares, weights=rings))


def _tissue_patches(hu: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping patches of soft tissue that nothing has painted over, and their centres."""
    if (shape > hu.shape).any() or not np.isfinite(hu).all():
        return np.empty(0), np.empty(0)
    step = shape // 2
    patches = sliding_window_view(hu, tuple(shape))[:: step[0], :: step[1]]
    means = patches.mean(2), patches.mean(3)  # along lines, which noise hardly moves
    tissue = [((one > _TISSUE_HU[0]) & (one < _TISSUE_HU[1])).all(2) for one in means]
    varied = (patches[:, :, 1:] != patches[:, :, :-1]).mean((2, 3)) > 0.4
    usable = tissue[0] & tissue[1] & varied
    return patches[usable], np.argwhere(usable) * step + shape / 2


def _opacity(hu: np.ndarray, spacing_mm: tuple[float, float], centres: np.ndarray) -> np.ndarray:
    """For each centre, the mean of 1 / transmission over lines through it."""
    reach_mm = math.hypot(*np.multiply(hu.shape, spacing_mm))
    along_mm, step_mm = np.linspace(-reach_mm, reach_mm, 257, retstep=True)
    angles = np.linspace(0, math.pi, 8, endpoint=False)[:, None]
    rows, columns = (
        (centres[:, axis, None, None] + 1 + turn(angles) * along_mm / spacing_mm[axis])
        .clip(0, hu.shape[axis] + 1)
        .astype(np.intp)
        for axis, turn in enumerate((np.sin, np.cos))
    )
    density = np.pad(hu / 1000 + 1, 1)
    integrals = density[rows, columns].sum(-1, dtype=float) * step_mm * WATER_PER_MM
    return np.exp(integrals.clip(max=50)).mean(1)
