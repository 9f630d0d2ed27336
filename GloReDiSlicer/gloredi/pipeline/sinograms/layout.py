"""From what the user states, or an export has recorded, to where each ray and slice lies."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gloredi.ct.frame import Frame
from gloredi.ct.geometry import Geometry
from gloredi.ct.scanner import Scanner
from gloredi.errors import GloReDiError
from gloredi.io.sinograms import AUTO, RECORD, Measurement, Sinograms, damaged_record, read_angles
from gloredi.pipeline.sinograms.source import Layout
from gloredi.settings import Settings
from gloredi.volume import Volume, check_shape

_SAME_RAD = 1e-6
_MOST_TURNS = 32
_RADIANS_BELOW = 2 * math.tau + 0.01
"""Angles that span no more degrees than this are radians."""


def lay_out(
    sinograms: Sinograms, measurement: Measurement, settings: Settings
) -> tuple[Layout, Volume]:
    """And a volume without content, on the grid of the results."""
    size, pixel_mm, (_, count, bins) = measurement.size, measurement.pixel_mm, sinograms.data.shape
    if size is None or pixel_mm is None:
        raise GloReDiError(
            f"Use {Measurement.mention('size')} and {Measurement.mention('pixel_mm')} to give the "
            f"image's width and its pixel size. The detector has {bins} bins, each one pixel wide."
        )
    check_shape((count, size, size))
    record: Any = sinograms.record or {
        "slice_numbers": range(count),
        "heights_mm": np.arange(count) * pixel_mm,
        "wanted": (0, count),
    }
    try:
        wanted, heights_mm = range(*record["wanted"]), np.array(record["heights_mm"], float)
        numbers = [int(number) for number in record["slice_numbers"]]
        frame, grid = _grid(sinograms.record, size, pixel_mm, len(wanted))
    except (KeyError, TypeError, ValueError) as error:
        raise damaged_record(RECORD, error) from error
    scanner = Scanner(settings, size, frame.pixel_mm)
    geometry, turns = _angles(measurement, scanner, numbers)
    geometry = replace(geometry, detectors=bins)
    if measurement.centre not in (None, AUTO):
        if measurement.centre > bins - 1:
            raise GloReDiError(
                f"The detector's bins are 0 to {bins - 1}, so the axis cannot fall on "
                f"{measurement.centre:g}. Use {Measurement.mention('centre', AUTO)}."
            )
        geometry = with_centre(geometry, measurement.centre)
    return Layout(frame, geometry, turns, heights_mm, wanted), grid


def with_centre(geometry: Geometry, centre: float) -> Geometry:
    return replace(geometry, offset=centre - (geometry.detectors - 1) / 2)


def _grid(record: Any, size: int, pixel_mm: float, count: int) -> tuple[Frame, Volume]:
    """An export goes back onto its reference's grid, unless another size is asked for."""
    if record:
        stored, grid = record["frame"], record["grid"]
        frame = Frame(
            **{name: tuple(stored[name]) for name in ("shape", "spacing_mm", "scanned")},
            pixel_mm=stored["pixel_mm"],
        )
        if frame.size == size and math.isclose(frame.pixel_mm, pixel_mm, rel_tol=1e-4):
            voxels = np.broadcast_to(np.int16(0), grid["shape"])
            origins = grid["origins"] and np.array(grid["origins"], float)
            volume = Volume(voxels, np.array(grid["affine"], float), origins)
            if volume.stack().hu.shape != (count, *frame.shape):
                raise ValueError("its grid does not hold its slices")
            return frame, volume
    heights = record["heights_mm"] if record else []
    step_mm = abs(heights[-1] - heights[0]) / (len(heights) - 1) if len(heights) > 1 else pixel_mm
    voxels = np.broadcast_to(np.int16(0), (count, size, size))
    frame = Frame.around((size, size), (pixel_mm, pixel_mm), None)
    return frame, Volume(voxels, np.diag([pixel_mm, pixel_mm, step_mm, 1]))


def _angles(
    measurement: Measurement, scanner: Scanner, numbers: list[int]
) -> tuple[Geometry, list[float]]:
    """The geometry with the first slice's angles or the usual ones, and each slice's turn."""
    geometry, turns = scanner.geometry, [scanner.turn_rad(number) for number in numbers]
    if measurement.angles is None:
        return geometry, turns
    angles = read_angles(measurement.angles, geometry.views, len(numbers))
    if np.abs(angles - np.add.outer(turns, geometry.angles_rad)).max() < _SAME_RAD:
        return geometry, turns
    if (span := math.degrees(np.ptp(angles))) < _RADIANS_BELOW:
        raise GloReDiError(
            f"The angles span only {span:.3g} degrees, so they seem to be radians. Save "
            f"numpy.degrees(angles) for {Measurement.mention('angles')}."
        )
    if angles.strides[0] == 0:
        return replace(geometry, angles_rad=tuple(angles[0].tolist())), turns
    turned = angles - angles[0]
    own = (turned[:, 0] / (10 * _SAME_RAD)).round() * (10 * _SAME_RAD)
    if np.ptp(turned, axis=1).max() > 10 * _SAME_RAD or len(set(own)) > _MOST_TURNS:
        raise GloReDiError(
            "Each slice's angles must be the first slice's, all turned alike, in at most "
            f"{_MOST_TURNS} ways. Reconstruct slices with other angles on their own."
        )
    return replace(geometry, angles_rad=tuple(angles[0].tolist())), own.tolist()
