"""Refusing a sinogram that does not fit its stated scan, with the likely cause and its remedy."""

import math
from itertools import permutations
from typing import NamedTuple, NoReturn

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import AUTO, Measurement
from gloredi.pipeline.sinograms.moments import Moments, Setup
from gloredi.pipeline.sinograms.search import USUAL_SPREADS, Account, Search, Spread
from gloredi.pipeline.sinograms.shadow import ends_of, running_mean
from gloredi.settings import Settings

LEAST_BINS, _FEWEST_VIEWS = 8, 6
_MOST_VIEWS, _MOST_SLICES = 480, 8
"""Those that the checks read."""
_AXES = ("angles", "slices", "detector")
_UNEXPLAINED = 0.3
"""No scan fits if this share of the change from view to view is left over."""
_LEAST_FAULT = 0.04
"""Of the views' own size. Real detectors, beam hardening and scatter stay below it."""


def evenly(count: int, most: int) -> np.ndarray:
    """Indices in equal steps, and the last one."""
    return np.unique([*range(0, count, math.ceil(count / most)), count - 1])


def mean_slice(data: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """The mean of sinograms with the same angles is a sinogram too, and has less noise."""
    count = min(len(slices), _MOST_SLICES)
    picked = slices[((np.arange(count) + 0.5) * len(slices) / count).astype(int)]
    return np.mean([data[:, index] for index in picked], 0, float)


def refuse(cause: str) -> NoReturn:
    raise GloReDiError(
        f"{cause} If the scan is as stated all the same, use {Measurement.mention('check_fit')}."
    )


def check_values(views: np.ndarray) -> None:
    """Refuse what is not -ln of the transmitted share. Air then reads 0, and matter more."""
    smooth = running_mean(views, 5)
    low, high = np.percentile(smooth, [0.5, 99.5])
    profile, ends = smooth.mean(0), ends_of(views).mean((1, 2))
    chance = 4 * np.abs(np.diff(views)).mean() / math.sqrt(len(views))
    is_hollow = ends.mean() - profile.mean() > 0.05 * (high - low) + chance
    if is_hollow and ends.max() < -0.2 * low:
        refuse("The sinogram is negative where the object is. Give -ln(share), with the minus.")
    is_air_highest = ends.min() > high - 0.1 * (high - low)
    if is_hollow and low > -0.05 * high and (is_air_highest or high < 1.1):
        refuse(
            f"The sinogram is brightest in air ({ends.max():.3g}), so the logarithm seems to be "
            "missing. Give -numpy.log(data / flat), where flat is what a ray through air reads."
        )


class Diagnosis:
    """Of the `slices` of `data` that share the stated angles."""

    def __init__(self, data: np.ndarray, slices: np.ndarray, stated: Setup) -> None:
        self._data, self._chosen = data, evenly(len(data), _MOST_VIEWS)
        self._moments = Moments(mean_slice(data, slices)[self._chosen])
        self._search = Search(self._moments, self._chosen, len(data))
        angles = np.array(stated.angles_rad)[self._chosen]
        self._stated = stated._replace(angles_rad=tuple(angles.tolist()))
        self._is_centre_free = False

    def find_centre(self) -> float:
        self._stated, self._is_centre_free = self._search.centred(self._stated), True
        return self._stated.centre

    def check_centre_found(self) -> None:
        if not self._search.is_centre_known(self._stated):
            raise GloReDiError(
                "These views do not show where the axis is: they are too few or too noisy, or the "
                f"object reaches past the detector. State it with {Measurement.mention('centre')}."
            )

    def check(self, pixel_mm: float) -> None:
        best = self._search.best(self._stated, self._is_centre_free)
        fault = self._fault(best.setup)
        check_order(self._data, bool(fault or best.departures))
        if fault:
            refuse(f"The sinogram fits no scan that was tried: {fault}. {usual_causes()}")
        if best.departures:
            causes, remedies = zip(*self._findings(best, pixel_mm), strict=True)
            refuse(
                f"The sinogram does not fit the stated scan: {', and '.join(causes)}. "
                f"Use {'; and '.join(remedies)}."
            )

    def _fault(self, setup: Setup) -> str | None:
        moments = self._moments
        misfit = moments.whole_misfit(setup)
        if misfit.share > _UNEXPLAINED and moments.size_of(misfit.left) > _LEAST_FAULT:
            return "its views' totals, centres of mass and shapes do not follow their angles"
        steps = np.diff(setup.angles_rad)
        step = abs(float(steps.mean()))
        half_turns = step * len(setup.angles_rad) / math.pi
        whole, far = round(half_turns), max(2, math.ceil(math.radians(10) / max(step, 1e-3)))
        should_join = np.ptp(steps) < step and abs(half_turns - whole) * math.pi < 1.1 * step
        if should_join and whole and far < len(steps) and not (setup.bend and whole % 2):
            usual = max(*moments.change(far), *moments.change(far - 1))
            if moments.seam(setup.centre, whole) > 3 * usual + (0.02 * moments.shadow.peak) ** 2:
                return "its last view does not join up with its first"
        return None

    def _findings(self, best: Account, pixel_mm: float) -> list[tuple[str, str]]:
        found, setup = [], best.setup
        way = math.copysign(1, setup.angles_rad[-1] - setup.angles_rad[0])
        is_backwards = setup.bend < 0
        if best.spread:
            found.append(_other_angles(best.spread, len(self._data), -way if is_backwards else way))
        elif is_backwards:
            remedy = f"{Measurement.mention('angles')} with the angles' signs changed"
            found.append(("the scan seems to turn the other way", remedy))
        if best.bends:
            found += self._other_beam(abs(setup.bend), pixel_mm)
        if best.moves_axis:
            centre = round(setup.centre, 1)
            remedies = Measurement.mention("centre", AUTO), Measurement.mention("centre", centre)
            cause = f"the axis seems to fall on bin {centre}, not {self._stated.centre:g}"
            found.append((cause, " or ".join(remedies)))
        return found

    def _other_beam(self, bend: float, pixel_mm: float) -> list[tuple[str, str]]:
        if bend * self._moments.views.shape[1] < 0.05:
            return [("the beam seems parallel", Settings.mention("geometry", "parallel"))]
        if math.isclose(bend, self._stated.bend, rel_tol=0.1):
            return []
        source_mm = float(f"{pixel_mm / bend:.3g}")
        remedy = f"{Settings.mention('geometry', 'fan')} with {Settings.mention('source_mm')}"
        return [(f"the beam seems to be a fan, from about {source_mm:g} mm", remedy)]


def _other_angles(spread: Spread, count: int, way: float) -> tuple[str, str]:
    arc = f"{'' if spread in USUAL_SPREADS else 'about '}{spread.degrees:g} degrees"
    angles = f"numpy.linspace(0, {way * spread.degrees:g}, {count}, endpoint={spread.with_end})"
    return (
        f"its views seem to cover {arc}{', with the end point' * spread.with_end}",
        f"{Measurement.mention('angles')} with the true angles, such as {angles} saved as .npy",
    )


def usual_causes() -> str:
    return (
        f"Check the angles ({Measurement.mention('angles')}), the axis "
        f"({Measurement.mention('centre')}), the beam ({Settings.mention('geometry')}), the order "
        "(angles, slices, detector), and that the values are -ln(transmitted share)."
    )


def check_order(data: np.ndarray, is_suspect: bool = True) -> None:
    """Refuse if the axes make far more sense in another order."""
    orders = [
        order
        for order in list(permutations(range(3)))[1:]
        if data.shape[order[0]] >= _FEWEST_VIEWS and data.shape[order[2]] >= 2 * LEAST_BINS
    ]
    if not orders:
        return
    own = _Glance.at(data) if data.shape[2] >= LEAST_BINS else _Glance(1, 1, 1, 0, True)
    others = {order: _Glance.at(data.transpose(order)) for order in orders}
    if better := [
        order for order in orders if others[order].beats(own, is_suspect, order == (1, 0, 2))
    ]:
        best = min(better, key=lambda order: others[order].share)
        seen = ", ".join(_AXES[best.index(axis)] for axis in range(3))
        remedy = f"data.transpose{best}"
        if data.shape[1] == 1 and best == (2, 1, 0):
            seen, remedy = "detector, angles", "data.T"
        refuse(
            f"The axes seem to be in the order ({seen}), and GloReDi takes (angles, slices, "
            f"detector). Save {remedy} instead."
        )


class _Glance(NamedTuple):
    """How an array fares as a usual parallel scan. The middle three are over the views' size."""

    share: float
    fault: float
    spread_of_totals: float
    change: float
    is_cut: bool

    @classmethod
    def at(cls, data: np.ndarray) -> "_Glance":
        """One slice is read, since a mean over a wrong axis would blur it."""
        chosen = evenly(len(data), _MOST_VIEWS // 4)
        moments = Moments(np.array(data[chosen, data.shape[1] // 2], float))
        search, misfits = Search(moments, chosen, len(data)), []
        for spread in (Spread(180), Spread(360)):
            angles = tuple(spread.angles_rad(len(data))[chosen].tolist())
            setup = search.centred(Setup(angles, (data.shape[2] - 1) / 2))
            misfits.append(moments.whole_misfit(setup))
        best, totals = min(misfits, key=lambda one: one.left.sum()), moments.views.sum(1)
        return cls(
            best.share,
            moments.size_of(best.left),
            totals.std() / (np.abs(totals).mean() + 1e-30),
            moments.size_of(moments.views.var(0)),
            moments.shadow.is_cut,
        )

    def beats(self, stated: "_Glance", is_suspect: bool, is_swap: bool) -> bool:
        is_steadier = self.spread_of_totals < stated.spread_of_totals / 3
        # With slices and angles swapped, the views hardly change, and the slices do.
        is_livelier = is_swap and self.share < 0.05 and self.change > max(3 * stated.change, 0.02)
        if self.is_cut:  # almost anything smooth passes for a truncated sinogram
            return self.share < 0.15 and (
                is_steadier and is_suspect and stated.is_cut or is_livelier
            )
        fits = self.fault < _LEAST_FAULT and self.spread_of_totals < 0.2
        is_closer = is_suspect and self.share < min(0.05, stated.share / 10)
        return fits and (is_livelier or is_closer or (is_steadier and stated.is_cut))
