"""Lesions that we put into a volume."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gloredi.hounsfield import AIR_HU
from gloredi.volume import Stack, Volume

_THICKEST_MM = 10.0
"""Slices that lie further apart have gaps between them."""
_SAMPLES = 4


class Sphere(NamedTuple):
    """Centred on the stack's slice `number`, counted from 0, at a fractional row and column."""

    number: int
    row: float
    column: float
    diameter_mm: float
    contrast_hu: float


def slice_thickness_mm(volume: Volume) -> float:
    """The usual distance between its axial slices, as a volume does not hold their thickness."""
    gaps = np.abs(np.diff(volume.stack().heights_mm))
    usual = np.median(gaps) if len(gaps) else volume.spacing_mm[volume.axial_axis]
    return min(float(usual), _THICKEST_MM)


def with_spheres(stack: Stack, spheres: Iterable[Sphere], thickness_mm: float) -> Stack:
    """A copy in which each voxel gains the contrast times its share inside a sphere."""
    hu = np.maximum(stack.hu.astype(np.float32), AIR_HU)
    for sphere in spheres:
        radius = sphere.diameter_mm / 2
        (rows, down), (columns, across) = (
            _samples(centre, radius, mm, length)
            for centre, mm, length in zip(sphere[1:3], stack.spacing_mm, hu.shape[1:], strict=True)
        )
        half_chord = np.sqrt((radius**2 - down[:, :, None, None] ** 2 - across**2).clip(min=0))
        heights = np.subtract(stack.heights_mm, stack.heights_mm[sphere.number])
        for number in np.flatnonzero(np.abs(heights) < radius + thickness_mm / 2):
            top = np.minimum(half_chord, heights[number] + thickness_mm / 2)
            bottom = np.maximum(-half_chord, heights[number] - thickness_mm / 2)
            share = (top - bottom).clip(min=0).mean((1, 3)) / thickness_mm
            hu[number, rows, columns] += sphere.contrast_hu * share
    return replace(stack, hu=hu)


def _samples(centre: float, radius: float, mm: float, length: int) -> tuple[slice, np.ndarray]:
    """The pixels that a sphere reaches along one axis, and points in each, in mm from `centre`."""
    start = max(int(np.floor(centre - radius / mm)), 0)
    stop = max(min(int(np.ceil(centre + radius / mm)) + 1, length), start)
    within = (np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5
    return slice(start, stop), (np.arange(start, stop)[:, None] + within - centre) * mm
