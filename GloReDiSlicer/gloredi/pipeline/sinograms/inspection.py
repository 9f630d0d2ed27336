"""Looking measured data over before they are reconstructed, and what the user is told of them."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from gloredi.ct.geometry import Geometry
from gloredi.errors import GloReDiError
from gloredi.io.sinograms import (
    AUTO,
    Measurement,
    Sinograms,
)
from gloredi.pipeline.sinograms import diagnosis
from gloredi.pipeline.sinograms.layout import with_centre
from gloredi.pipeline.sinograms.moments import Setup
from gloredi.pipeline.sinograms.noise import estimate_photons
from gloredi.pipeline.sinograms.order import check_order
from gloredi.pipeline.sinograms.probing import LEAST_BINS, mean_slice, refuse
from gloredi.pipeline.sinograms.shadow import Shadow, without_spikes
from gloredi.pipeline.sinograms.source import Layout, MeasuredSource, Survey
from gloredi.pipeline.sinograms.values import check_values
from gloredi.settings import MAX_VIEWS, Settings

_LINE_INTEGRALS = (-5, 100)
_AS_GOOD_AS_CENTRED = 0.05
"""In bins. A centred detector has symmetries that make the projector several times as quick."""
_MOST_RESIDUAL, _MOST_IF_PARTIAL = 0.1, 0.3
"""Truncated views have guessed ends that disagree, and a gap in the angles slows the fit."""


def check_array(data: np.ndarray, survey: Survey, measurement: Measurement) -> list[str]:
    """Returns notes."""
    views, count, bins = data.shape
    if survey.low == survey.high:
        raise GloReDiError(
            f"Every ray of the sinogram reads {survey.low:g}, so it holds no object. Check the "
            "step that made it."
        )
    is_usable = 2 <= views <= MAX_VIEWS and bins >= LEAST_BINS
    notes = []
    if measurement.check_fit and is_usable:
        notes = check_values(mean_slice(data, np.arange(count)))
    if not _LINE_INTEGRALS[0] <= survey.low <= survey.high <= _LINE_INTEGRALS[1]:
        raise GloReDiError(
            f"The sinogram's values ({survey.low:g} to {survey.high:g}) are not line integrals, "
            "which are about 7 through a body. From counts, take the logarithm: "
            "-numpy.log(data / flat). From tomopy.project, give the projection of attenuation per "
            "mm, times the pixel size."
        )
    if not is_usable:
        check_order(data)
        raise GloReDiError(
            f"The sinogram has {views} views of {bins} bins, and needs 2 to {MAX_VIEWS} views of "
            f"at least {LEAST_BINS}. Check that the order is (angles, slices, detector)."
        )
    return notes


def inspected(
    sinograms: Sinograms,
    survey: Survey,
    layout: Layout,
    measurement: Measurement,
    settings: Settings,
) -> tuple[MeasuredSource, Settings, dict[str, Any]]:
    """The source, the settings with the noise filled in, and what the report says of the data."""
    data, geometry = sinograms.data, layout.geometry
    heaviest = int(survey.totals.argmax())
    alike = np.flatnonzero(np.equal(layout.turns_rad, layout.turns_rad[heaviest]))
    stated = Setup(geometry.angles_rad, geometry.centre, 1 / geometry.source)
    examined = diagnosis.Diagnosis(data, alike, stated)
    centre, notes = _checked_centre(examined, measurement, layout.frame.pixel_mm)
    if centre is not None:
        if abs(centre - geometry.centre) > _AS_GOOD_AS_CENTRED:
            geometry = with_centre(geometry, round(centre, 2))
        notes.append(f"The axis was found on bin {geometry.centre:.2f}.")

    views = np.array(data[:, heaviest], float)
    if measurement.photons == AUTO:
        settings = replace(
            settings, photons=estimate_photons(views, stated._replace(centre=geometry.centre))
        )
    model = Shadow.of(views)
    shadow = reduce(Shadow.joined, (Shadow.of(one, model) for one in sinograms.each_slice()))
    source = MeasuredSource(sinograms, layout._replace(geometry=geometry), settings, shadow)
    trial = source.trial(heaviest)
    most = _MOST_IF_PARTIAL if shadow.is_cut or _gap_degrees(geometry) else _MOST_RESIDUAL
    # If the measured part of truncated views fits, it is their guessed ends that do not.
    is_excused = trial.residual <= most or (shadow.is_cut and examined.fits_closely())
    if measurement.check_fit and not is_excused:
        check_order(data)
        refuse(
            f"No image explains the sinogram: a reconstruction misses {trial.residual:.0%} of it, "
            f"beyond its noise. {diagnosis.usual_causes()}"
        )
    source.scale_to_water(trial.density)
    notes += _notes(shadow, source, settings, measurement)
    found = {"residual": round(trial.residual, 4), "air": shadow.air, "truncated": shadow.is_cut}
    spiking = (without_spikes(views) != views)[:, 2:-2].sum(0) > max(5, len(views) / 10)
    if spiking.any():
        notes.append(
            f"In slice {heaviest}, bin {spiking.argmax() + 2} often stands far from its "
            "neighbours. Mend dead or hot bins, since they leave rings and streaks."
        )
    return source, settings, found | {"density": round(trial.density, 6), "notes": notes}


def _checked_centre(
    examined: diagnosis.Diagnosis, measurement: Measurement, pixel_mm: float
) -> tuple[float | None, list[str]]:
    """The axis, if it is taken from the data, and a note on one that is only in doubt."""
    found = examined.find_centre() if measurement.centre == AUTO else None
    if measurement.check_fit:
        examined.check(pixel_mm)
    if found is not None:
        examined.check_centre_found()
    elif measurement.check_fit and (surer := examined.surer_centre()) is not None:
        if measurement.centre is None and not examined.is_cut:
            return surer, []
        auto = Measurement.mention("centre", AUTO)
        return None, [f"An axis on bin {surer:.1f} fits a little better. Use {auto} to try it."]
    return found, []


def _gap_degrees(geometry: Geometry) -> float:
    """Of directions that no view has; 0 unless it is much wider than sparse views leave."""
    missing = float(np.degrees(geometry.directions.gaps.max())) - 180 * geometry.is_fan
    return missing if missing > max(20, 4 * 180 / geometry.views) else 0


def _notes(
    shadow: Shadow, source: MeasuredSource, settings: Settings, measurement: Measurement
) -> list[str]:
    notes, geometry = [], source.scanner.geometry
    if measurement.photons == AUTO:
        notes.append(f"The noise was estimated as that of {settings.photons:g} photons per ray.")
    if shadow.air:
        notes.append(f"Rays through air read {shadow.air:.3g}, which was taken off every ray.")
    if shadow.is_cut:
        notes.append(
            "The object reaches past the detector, so the views were continued by a guess. The HU "
            "can be shifted, and whatever the detector did not see in every view is unreliable. "
            "Such views can also hide wrong angles, a shifted axis or another order of axes."
        )
    elif geometry.size > (measurement.size or 0):
        notes.append("The object is wider than the image, which shows its middle.")
    if missing := _gap_degrees(geometry):
        notes.append(f"No view lies in a gap of {missing:.0f} degrees, so edges there are lost.")
    return notes
