"""Refusing a sinogram that does not fit its stated scan, with the likely cause and its remedy."""

import math

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import AUTO, Measurement
from gloredi.pipeline.sinograms.moments import Moments, Setup
from gloredi.pipeline.sinograms.order import check_order
from gloredi.pipeline.sinograms.probing import (
    LEAST_FAULT,
    MOST_VIEWS,
    evenly,
    mean_slice,
    refuse,
)
from gloredi.pipeline.sinograms.search import USUAL_SPREADS, Account, Search, Spread
from gloredi.settings import Settings

_UNEXPLAINED = 0.3
"""No scan fits if this share of the change from view to view is left over."""
_ALL_UNEXPLAINED, _LEAST_TOTAL_FAULT = 0.8, 0.01


class Diagnosis:
    """Of the `slices` of `data` that share the stated angles."""

    def __init__(self, data: np.ndarray, slices: np.ndarray, stated: Setup) -> None:
        self._data, self._chosen = data, evenly(len(data), MOST_VIEWS)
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

    def fits_closely(self) -> bool:
        """Whether the stated scan leaves next to nothing of the moments, beyond their noise."""
        misfit = self._moments.whole_misfit(self._stated)
        return len(misfit.left) > 0 and self._moments.size_of(misfit.left) < _LEAST_TOTAL_FAULT

    def check(self, pixel_mm: float) -> None:
        best = self._search.best(self._stated, self._is_centre_free)
        fault = self._fault(best.setup)
        is_torn = self._search.is_torn(self._stated, 2, 0.02, degrees=0)
        check_order(self._data, bool(fault or best.departures) or is_torn)
        if fault:
            refuse(f"The sinogram fits no scan that was tried: {fault}. {usual_causes()}")
        if best.departures:
            causes, remedies = zip(*self._findings(best, pixel_mm), strict=True)
            refuse(
                f"The sinogram does not fit the stated scan: {', and '.join(causes)}. "
                f"Use {'; and '.join(remedies)}."
            )

    @property
    def is_cut(self) -> bool:
        return self._moments.shadow.is_cut

    def surer_centre(self) -> float | None:
        """One that fits better than the stated one, but lies too near for a refusal."""
        return self._search.surer_centre(self._stated)

    def _fault(self, setup: Setup) -> str | None:
        moments = self._moments
        misfit = moments.whole_misfit(setup)
        size = moments.size_of(misfit.left)
        is_large = misfit.share > _UNEXPLAINED and size > LEAST_FAULT
        # A nearly round object changes little, so even shuffled views leave only a small misfit.
        is_total = misfit.share > _ALL_UNEXPLAINED and size > _LEAST_TOTAL_FAULT
        if is_large or (is_total and moments.change_of_shape() > 0.7 * size):
            return "its views' totals, centres of mass and shapes do not follow their angles"
        if self._search.is_torn(setup, 3, 0.02):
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
