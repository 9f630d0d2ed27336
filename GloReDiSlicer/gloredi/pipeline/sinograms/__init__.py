"""Reconstructing sinograms: measured ones, and those that a run has exported."""

import math
import os
import time
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import (
    AUTO,
    SCAN_SETTINGS,
    Measurement,
    Sinograms,
    read_sinograms,
    reconstruct_options,
)
from gloredi.options import check_names
from gloredi.pipeline.engine import Engine, Images
from gloredi.pipeline.sinograms.inspection import check_array, inspected
from gloredi.pipeline.sinograms.layout import lay_out
from gloredi.pipeline.sinograms.source import Layout, MeasuredSource, Survey
from gloredi.progress import Progress, silent
from gloredi.report import Report, Result, as_measured
from gloredi.runtime.arrays import to_array
from gloredi.settings import FULL_SCAN_VIEWS, Settings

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
    is_export = sinograms.record is not None and sinograms.record.get("sha256") == survey.sha256
    notes = [] if is_export else check_array(sinograms.data, survey, measurement)
    settings = replace(settings, views=len(sinograms.data))
    layout, grid = lay_out(sinograms, measurement, settings)
    if len(set(layout.turns_rad)) > 1:
        settings = replace(settings, stagger=True)
    # An export that is as it was written needs no inspection, and must get no correction.
    if is_export and _is_as_recorded(sinograms, layout, measurement):
        source, found = MeasuredSource(sinograms, layout, settings, None), dict[str, Any]()
    else:
        source, settings, found = inspected(sinograms, survey, layout, measurement, settings)
    notes += found.pop("notes", [])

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


def _is_as_recorded(sinograms: Sinograms, layout: Layout, measurement: Measurement) -> bool:
    """Whether the options only repeat the record's geometry, and leave nothing to be estimated."""
    recorded, settings = _stated(sinograms, {})
    own, _ = lay_out(sinograms, recorded, replace(settings, views=len(sinograms.data)))
    return own[:3] == layout[:3] and AUTO not in (measurement.photons, measurement.centre)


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
