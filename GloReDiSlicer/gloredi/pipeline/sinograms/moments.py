"""How far a sinogram is from any that a given scan could have measured.

A parallel view's moment of order k, as a function of its angle, holds only the harmonics k, k - 2,
and so on (Helgason and Ludwig). Order 0 says that every view has the same total, and order 1 that
its centre of mass follows a sine about the axis. What remains once those harmonics are fitted is
the misfit: no image could explain it. A fan's rays are first sorted into parallel views.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gloredi.pipeline.sinograms.shadow import (
    Shadow,
    deviations,
    running_mean,
    stripe_variance,
    without_flicker,
    without_spikes,
)

_MOST_ORDERS = 64
_SPARE_VIEWS = 2
_MOST_WEIGHT = 48
"""A real fault shows in a few harmonics, so more views than this add no evidence to an order."""
_FLOOR_SHARE = 0.0005
"""Of the peak: misfits below this are the sampling's, and tell nothing."""
_CUT_SPEED, _CUT_SLACK = 2, 8
"""Matter outside the detector's reach crosses it quickly, so order k may hold harmonics up to
`_CUT_SPEED` k + `_CUT_SLACK`. Their parity still holds, which ties opposite views together."""


class Setup(NamedTuple):
    """One account of how a sinogram was measured."""

    angles_rad: tuple[float, ...]
    centre: float
    bend: float = 0
    """One over the source's distance in bins: 0 if parallel, and negative if it turns backwards."""


class Window(NamedTuple):
    """The part of a sinogram on which setups are compared."""

    radius: float
    orders: int
    views: np.ndarray


class Misfit(NamedTuple):
    """For each order, as mean squares in the units of one ray."""

    left: np.ndarray
    varying: np.ndarray
    """All that changes from view to view."""
    spare: np.ndarray
    """The views beyond those that the fit uses up."""

    @property
    def share(self) -> float:
        """Of what changes from view to view, the part that the setup does not explain."""
        return float(self.left.sum() / self.varying.sum()) if self.varying.any() else 1


class Moments:
    """Of one slice, (views, bins)."""

    def __init__(self, views: np.ndarray) -> None:
        views = without_spikes(views.astype(float))
        self.shadow = shadow = Shadow.of(views)
        self.views = without_flicker(views, shadow.peak) - shadow.air
        self.first, self.last = sorted(
            [int(shadow.spans[:, 0].min()), int(shadow.spans[:, 1].max())]
        )
        self.noise = deviations(self.views)
        self.floor = (_FLOOR_SHARE * shadow.peak) ** 2 + 1e-30
        self._stripes = stripe_variance(views)
        variance = np.square(self.noise).mean(0) + self.floor
        self._noisiness = variance / variance.mean()
        self._harmonics = lru_cache(maxsize=4)(self._fan_harmonics)

    def window(self, *setups: Setup) -> Window:
        """The largest that suits all of `setups`."""
        count, bins = self.views.shape
        centres = np.array([setup.centre for setup in setups])
        if self.shadow.is_cut:
            radius = min(centres.min(), bins - 1 - centres.max()) + 0.5
        else:
            radius = max(centres.max() - self.first, self.last - centres.min()) + 1
        radius, views = max(float(radius), 2), np.ones(count, bool)
        orders = min(_MOST_ORDERS, math.ceil(0.7 * radius))
        for setup in setups:
            if setup.bend:
                views &= _has_all_rays(setup.angles_rad, math.atan(abs(setup.bend) * radius))
                orders = min(orders, _finest_harmonic(setup.angles_rad) // 2 + 1)
        return Window(radius, orders, views)

    def misfit(self, setup: Setup, window: Window) -> Misfit:
        angles = tuple(np.array(setup.angles_rad)[window.views].tolist())
        moments, count = self._moments(setup, window)[window.views], len(angles)
        order = np.arange(window.orders)
        highest = _CUT_SPEED * order + _CUT_SLACK if self.shadow.is_cut else order
        used = highest + 1 - (highest - order) % 2
        order = order[used + _SPARE_VIEWS <= count]
        left = np.zeros(len(order))
        for parity in range(min(2, len(order))):
            own = order[parity::2]
            basis = _harmonic_basis(angles, parity, int(used[own].max()))
            fitted = basis.T @ moments[:, own] * (np.arange(basis.shape[1])[:, None] < used[own])
            left[own] = np.square(moments[:, own] - basis @ fitted).sum(0)
        spare = count - used[order]
        return Misfit(left / spare, moments[:, order].var(0) if count else left, spare)

    def whole_misfit(self, setup: Setup) -> Misfit:
        return self.misfit(setup, self.window(setup))

    def cost(self, setup: Setup, window: Window) -> float:
        """Minus twice the log-likelihood, where each order has noise of its own unknown size."""
        misfit = self.misfit(setup, window)
        stripes = 2 * self._stripes * window.views.sum() / misfit.spare
        floor = self.floor + stripes * (np.arange(len(stripes)) % 2)
        return float(misfit.spare.clip(max=_MOST_WEIGHT) @ np.log(misfit.left + floor))

    def evidence(self, better: Setup, than: Setup) -> tuple[float, float]:
        """The cost that `better` saves, and the factor by which it lowers the typical misfit."""
        window = self.window(better, than)
        saved = self.cost(than, window) - self.cost(better, window)
        weight = self.misfit(than, window).spare.clip(max=_MOST_WEIGHT).sum()
        return saved, math.exp(saved / max(weight, 1))

    def size_of(self, squares: np.ndarray) -> float:
        """Of mean squares for each order or bin: what is plainly not noise, over a view's size."""
        beyond = (squares - 2 * np.square(self.noise).mean()).sum()
        return math.sqrt(max(beyond, 0) / (np.square(self.views).sum(1).mean() + 1e-30))

    def change_of_shape(self) -> float:
        """As `size_of`, the change from view to view that no flicker or shaking could cause."""
        mean = self.views.mean(0)
        smooth = running_mean(mean[None], 3)[0]
        faults = np.stack([np.ones_like(mean), mean, np.gradient(mean), np.gradient(smooth)], 1)
        basis, changes = np.linalg.qr(faults)[0], self.views - mean
        return self.size_of(np.square(changes - changes @ basis @ basis.T).mean(0))

    def seam(self, centre: float, half_turns: int) -> float:
        """How far the last view is from repeating the first, as a mean square."""
        bins = np.arange(self.views.shape[1])
        first = self.views[0]
        if half_turns % 2:
            first = np.interp(2 * centre - bins, bins, first, np.nan, np.nan)
        return self._distance(first, self.views[-1])

    def change(self, step: int) -> list[float]:
        """Likewise, of the first and of the last view from the one `step` further in."""
        return [
            self._distance(self.views[a], self.views[b]) for a, b in ((0, step), (-1, -1 - step))
        ]

    def _distance(self, one: np.ndarray, other: np.ndarray) -> float:
        squares = np.square(running_mean(np.nan_to_num(one - other)[None], 3))
        return float(squares[0, self.first : self.last + 1].mean()) + self.floor

    def _moments(self, setup: Setup, window: Window) -> np.ndarray:
        """(views, orders), against polynomials that all pass the same share of the noise."""
        offsets = np.arange(self.views.shape[1]) - setup.centre
        tilts = np.arctan(offsets * setup.bend)
        places = offsets * np.cos(tilts) / window.radius * math.hypot(1, window.radius * setup.bend)
        inside = np.abs(places) < 1
        weights = _polynomials(places[inside], window.orders, 2 * self.shadow.is_cut)
        weights *= np.cos(tilts[inside, None]) ** 3
        weights /= np.sqrt(self._noisiness[inside] @ weights**2 + 1e-30)
        moments = self.views[:, inside] @ weights
        if not setup.bend:
            return moments
        # Only the change is interpolated, since that would also smooth the noise away.
        waves, harmonics = self._harmonics(setup.angles_rad)
        turns = np.exp(1j * np.arange(len(harmonics))[:, None] * tilts[inside]) - 1
        return moments + (waves @ (harmonics[:, inside] * turns @ weights)).real

    def _fan_harmonics(self, angles_rad: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's smoothest Fourier series through its views, and the waves at their angles."""
        number = np.arange(_finest_harmonic(angles_rad) + 1)
        waves = np.exp(1j * np.outer(angles_rad, number))
        power = (1 + (number / 4) ** 2) ** -2
        kernel = (waves * power @ waves.conj().T).real + 0.05 * power[-1] * len(waves) * np.eye(
            len(waves)
        )
        return waves, (waves.conj() * power).T @ np.linalg.solve(kernel, self.views)


def _gaps(angles_rad: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray, float]:
    """The angles in order around the circle, the gap after each, and the usual gap."""
    around = np.sort(np.mod(angles_rad, 2 * math.pi))
    gaps = np.diff(around, append=around[0] + 2 * math.pi)
    return around, gaps, float(np.percentile(gaps[gaps > 1e-4], 75, method="lower"))


def is_whole_turn(angles_rad: tuple[float, ...]) -> bool:
    return _gaps(angles_rad)[1].max() < math.pi / 4


def _finest_harmonic(angles_rad: tuple[float, ...]) -> int:
    return min(math.floor(math.pi / _gaps(angles_rad)[2] + 1e-6), 4 * _MOST_ORDERS)


def _has_all_rays(angles_rad: tuple[float, ...], reach_rad: float) -> np.ndarray:
    """Which of a fan's views have measured ones within `reach_rad` on both sides."""
    around, gaps, usual = _gaps(angles_rad)
    holes = gaps > max(2.5 * usual, math.radians(15))
    apart = np.subtract.outer(angles_rad, (around + gaps / 2)[holes])
    return (np.arccos(np.cos(apart)) > gaps[holes] / 2 + reach_rad).all(1)


@lru_cache(maxsize=16)
def _harmonic_basis(angles_rad: tuple[float, ...], parity: int, count: int) -> np.ndarray:
    """Orthonormal columns, of which the first k + 1 span the harmonics k, k - 2, and so on."""
    column = np.arange(count)
    harmonic = column + (column + parity) % 2
    is_sine = (harmonic > column) * math.pi / 2
    return np.linalg.qr(np.cos(np.outer(angles_rad, harmonic) - is_sine))[0]


def _polynomials(places: np.ndarray, count: int, taper: int) -> np.ndarray:
    """Orthonormal on -1 to 1: Gegenbauer's, times (1 - x²) to the power `taper`."""
    alpha, k = 2 * taper, np.arange(1, count + 1)
    steps = np.sqrt(k * (k + 2 * alpha) / ((2 * k + 2 * alpha) ** 2 - 1))
    norm = math.sqrt(math.pi) * math.gamma(alpha + 1) / math.gamma(alpha + 1.5)
    rows = [0 * places, (1 - places**2) ** taper / math.sqrt(norm)]
    for before, step in zip([0, *steps], steps[:-1], strict=False):
        rows.append((places * rows[-1] - before * rows[-2]) / step)
    return np.array(rows[1:]).T
