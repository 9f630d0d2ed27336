"""Reconstructing sinograms: measured ones, and those that a run has exported."""

import math
import os
import time
from collections import deque
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import (
    AUTO,
    METHOD_SETTINGS,
    SCAN_SETTINGS,
    Measurement,
    Sinograms,
    read_sinograms,
    reconstruct_options,
)
from gloredi.options import check_names
from gloredi.pipeline.engine import Engine, Images
from gloredi.pipeline.sinograms import diagnosis
from gloredi.pipeline.sinograms.layout import lay_out, with_centre
from gloredi.pipeline.sinograms.moments import Setup
from gloredi.pipeline.sinograms.noise import estimate_photons
from gloredi.pipeline.sinograms.shadow import Shadow, without_spikes
from gloredi.pipeline.sinograms.source import Layout, MeasuredSource, Survey
from gloredi.progress import Progress, silent
from gloredi.report import Report, Result, as_measured
from gloredi.runtime.arrays import to_array
from gloredi.settings import FULL_SCAN_VIEWS, MAX_VIEWS, Settings

_LINE_INTEGRALS = (-5, 100)
_MOST_RESIDUAL, _MOST_CUT = 0.1, 0.25
"""Truncated views get more room, since their guessed ends do not agree with each other."""
_FAINT = 0.2
"""Below this typical density, whole HU would be too coarse."""


def reconstruct(
    sinogram: str | os.PathLike[str] | np.ndarray | Sinograms,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """From line integrals in TomoPy's order, (angles, slices, detector), or their .npy file.

    The options are those of `Measurement`, and the `Settings` that are not about simulating.
    """
    began = time.perf_counter()
    sinograms = sinogram if isinstance(sinogram, Sinograms) else read_sinograms(sinogram)
    measurement, settings = _stated(sinograms, options)
    survey = Survey.of(sinograms)
    # An export that is as it was written needs no inspection, and must get no correction.
    is_export = sinograms.record is not None and sinograms.record.get("sha256") == survey.sha256
    is_export &= options.keys() <= {*METHOD_SETTINGS, "check_fit"}
    if not is_export:
        _check_array(sinograms.data, survey, measurement)
    settings = replace(settings, views=len(sinograms.data))
    layout, grid = lay_out(sinograms, measurement, settings)
    if len(set(layout.turns_rad)) > 1:
        settings = replace(settings, stagger=True)
    if is_export:
        source, found = MeasuredSource(sinograms, layout, settings, None), dict[str, Any]()
    else:
        source, settings, found = _inspected(sinograms, survey, layout, measurement, settings)
    notes = found.pop("notes", [])

    engine = _engine(settings, layout)
    volumes = {key: grid.with_stack(hu) for key, hu in _collect(engine, source, progress).items()}
    described = source.describe() | {"sha256": survey.sha256} | found
    report = Report(**engine.provenance(described), seconds=round(time.perf_counter() - began, 3))
    report["settings"], report["notes"] = settings.recorded(), notes
    report["slice_count"] = len(source.wanted)
    if not 0.8 < (density := found.get("density") or 1) < 1.3:
        report["window_hu"] = -1000, math.ceil(2000 * density - 1000)
    return Result(None, volumes, as_measured(report))


def _stated(sinograms: Sinograms, given: dict[str, Any]) -> tuple[Measurement, Settings]:
    check_names(given, reconstruct_options())
    recorded = sinograms.record["options"] if sinograms.record else {}
    of_scan = (*Measurement.declared(), *SCAN_SETTINGS)
    options = {name: recorded[name] for name in of_scan if name in recorded} | given
    measurement = Measurement.stored(options)
    if measurement.photons == AUTO and options.get("electronic_noise"):
        raise GloReDiError(
            f"Electronic noise is counted in photons. Use {Measurement.mention('photons')} too."
        )
    photons = None if measurement.photons == AUTO else measurement.photons
    return measurement, Settings.stored(options | {"photons": photons})


def _check_array(data: np.ndarray, survey: Survey, measurement: Measurement) -> None:
    views, count, bins = data.shape
    is_usable = 2 <= views <= MAX_VIEWS and bins >= diagnosis.LEAST_BINS
    if measurement.check_fit and is_usable:
        diagnosis.check_values(diagnosis.mean_slice(data, np.arange(count)))
    if not _LINE_INTEGRALS[0] <= survey.low <= survey.high <= _LINE_INTEGRALS[1]:
        raise GloReDiError(
            f"The sinogram's values ({survey.low:g} to {survey.high:g}) are not line integrals, "
            "which are about 7 through a body. From counts, take the logarithm: "
            "-numpy.log(data / flat). From tomopy.project, give the projection of attenuation per "
            "mm, times the pixel size."
        )
    if not is_usable:
        diagnosis.check_order(data)
        raise GloReDiError(
            f"The sinogram has {views} views of {bins} bins, and needs 2 to {MAX_VIEWS} views of "
            f"at least {diagnosis.LEAST_BINS}. Check that the order is (angles, slices, detector)."
        )


def _inspected(
    sinograms: Sinograms,
    survey: Survey,
    layout: Layout,
    measurement: Measurement,
    settings: Settings,
) -> tuple[MeasuredSource, Settings, dict[str, Any]]:
    """The source, the settings with the noise filled in, and what the report says of the data."""
    data, geometry, notes = sinograms.data, layout.geometry, []
    heaviest = int(survey.totals.argmax())
    alike = np.flatnonzero(np.equal(layout.turns_rad, layout.turns_rad[heaviest]))
    stated = Setup(geometry.angles_rad, geometry.centre, 1 / geometry.source)
    examined = diagnosis.Diagnosis(data, alike, stated)
    if measurement.centre == AUTO:
        geometry = with_centre(geometry, round(examined.find_centre(), 2))
        notes.append(f"The axis was found on bin {geometry.centre:.2f}.")
    if measurement.check_fit:
        examined.check(layout.frame.pixel_mm)
    if measurement.centre == AUTO:
        examined.check_centre_found()

    views = np.array(data[:, heaviest], float)
    if measurement.photons == AUTO:
        settings = replace(
            settings, photons=estimate_photons(views, stated._replace(centre=geometry.centre))
        )
    model = Shadow.of(views)
    shadow = reduce(Shadow.joined, (Shadow.of(one, model) for one in sinograms.each_slice()))
    source = MeasuredSource(sinograms, layout._replace(geometry=geometry), settings, shadow)
    trial = source.trial(heaviest)
    if measurement.check_fit and trial.residual > (_MOST_CUT if shadow.is_cut else _MOST_RESIDUAL):
        diagnosis.check_order(data)
        diagnosis.refuse(
            f"No image explains the sinogram: a reconstruction misses {trial.residual:.0%} of it, "
            f"beyond its noise. {diagnosis.usual_causes()}"
        )
    source.scale_to_water(trial.density)
    notes += _notes(shadow, source, settings, measurement)
    found = {"residual": round(trial.residual, 4), "air": shadow.air, "truncated": shadow.is_cut}
    if spikes := int((without_spikes(views) != views).sum()):
        notes.append(
            f"{spikes} rays of slice {heaviest} stand far from their neighbours. If those are dead "
            "or hot bins, mend them: they leave rings and streaks."
        )
    return source, settings, found | {"density": round(trial.density, 6), "notes": notes}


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
            "can be shifted, and whatever the detector did not see in every view is unreliable."
        )
    elif geometry.size > (measurement.size or 0):
        notes.append("The object is wider than the image, which shows its middle.")
    missing = np.degrees(geometry.directions.gaps.max()) - 180 * geometry.is_fan
    if missing > max(20, 4 * 180 / geometry.views):
        notes.append(f"No view lies in a gap of {missing:.0f} degrees, so edges there are lost.")
    return notes


def _engine(settings: Settings, layout: Layout) -> Engine:
    """Views that repeat a direction, as an end point does, do not count against a model's range."""
    if settings.views <= FULL_SCAN_VIEWS:
        return Engine(settings)
    distinct = len(
        set(np.round(np.array(layout.geometry.angles_rad) / layout.geometry.period * 1e6) % 1e6)
    )
    return Engine(replace(settings, views=max(distinct, 2)))


def _collect(engine: Engine, source: MeasuredSource, progress: Progress) -> dict[str, np.ndarray]:
    """Whole HU, unless the sample is too faint for those."""
    if source.scale >= _FAINT:
        return engine.collect(source, False, progress).images
    shape = (len(source.wanted), *source.frame.shape)
    volumes = {key: np.empty(shape, np.float32) for key in engine.methods}

    def store(part: slice, images: Images) -> None:
        for key, hu in images.items():
            volumes[key][part] = to_array(hu)

    deque(engine.run(source, store, progress), maxlen=0)
    return volumes
