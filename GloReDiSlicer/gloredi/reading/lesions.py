"""Choosing a place for a lesion where nobody has pointed at an organ."""

import numpy as np
from scipy import ndimage

from gloredi.reading.design import Design
from gloredi.studies.places import room_mm, tissue_map
from gloredi.studies.spheres import Sphere
from gloredi.volume import Stack

_CLEAR_DIAMETERS = 0.8
"""From a lesion's centre, the tissue is even this far."""
_EVEN_WITHIN_HU = 30
_BODY_HU = -400
_SLICES_TRIED, _PLACES_TRIED = 40, 200


def place_lesion(stack: Stack, design: Design, rng: np.random.Generator) -> Sphere | None:
    """At random, in even tissue of the design's range inside the patient; None if there is none.

    A lesion on the edge of an organ, or across a vessel, would be missed in every condition.
    """
    heights, reach = np.asarray(stack.heights_mm), _CLEAR_DIAMETERS * design.diameter
    low, high = heights[stack.wanted.start], heights[stack.wanted.stop - 1]
    from_ends = np.minimum(np.abs(heights - low), np.abs(heights - high))
    whole = [index for index in stack.wanted if from_ends[index] >= design.diameter / 2]
    candidates = whole or [stack.wanted[len(stack.wanted) // 2]]
    half = [max(1, round(reach / mm / 2**0.5)) for mm in stack.spacing_mm]
    for index in rng.permutation(candidates)[:_SLICES_TRIED].tolist():
        touched = np.flatnonzero(np.abs(heights - heights[index]) <= design.diameter / 2).tolist()
        planes = [stack.hu[one] for one in sorted({touched[0], index, touched[-1]})]
        maps = np.array([tissue_map(plane, stack.spacing_mm) for plane in planes])
        fits = ((maps >= design.tissue[0]) & (maps <= design.tissue[1])).all(0) & _body(maps[0])
        places = np.argwhere(room_mm(fits, stack.spacing_mm) >= reach)
        for row, column in rng.permutation(places)[:_PLACES_TRIED].tolist():
            rows = slice(max(row - half[0], 0), row + half[0] + 1)
            columns = slice(max(column - half[1], 0), column + half[1] + 1)
            if np.ptp(maps[:, rows, columns]) <= max(_EVEN_WITHIN_HU, abs(design.contrast) / 4):
                return Sphere(index, row, column, design.diameter, design.contrast)
    return None


def _body(hu: np.ndarray) -> np.ndarray:
    """With the lungs, and without the table."""
    parts, _ = ndimage.label(hu > _BODY_HU)
    sizes = np.bincount(parts.ravel(), minlength=2)[1:]
    return ndimage.binary_fill_holes(parts == 1 + sizes.argmax())
