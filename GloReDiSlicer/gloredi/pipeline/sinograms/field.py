"""The field on which measured data are reconstructed, and the rays that the detector missed.

A method that fits the sinogram must be given room for everything that the rays went through. It
would otherwise pile what lies outside into the image's rim.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from gloredi.ct.geometry import Geometry
from gloredi.errors import GloReDiError
from gloredi.pipeline.sinograms.moments import is_whole_turn
from gloredi.settings import MAX_SIZE, NEAREST_SOURCE_WIDTHS

_WIDEST_FIELD = MAX_SIZE * 3 // 2
_HULL_POINTS = 257
_SMOOTHING_BINS = 2
"""By which a shadow's spans are too wide."""


def half_width(geometry: Geometry, spans: np.ndarray) -> float:
    """Of the smallest centred square around all that lies in every view's shadow."""
    spans = spans - geometry.centre + [_SMOOTHING_BINS, -_SMOOTHING_BINS]
    seen = spans[:, 0] <= spans[:, 1]
    if not seen.any():
        return 0
    reach = float(np.abs(spans[seen]).max()) + 1
    axis = np.linspace(-reach, reach, _HULL_POINTS)
    x, y = (one.ravel() for one in np.meshgrid(axis, axis))
    for angle, (first, last) in zip(np.array(geometry.angles_rad)[seen], spans[seen], strict=True):
        cos, sin = math.cos(angle), math.sin(angle)
        place = (x * cos - y * sin) / np.maximum(1 - (x * sin + y * cos) / geometry.source, 1e-6)
        inside = (first - 0.5 <= place) & (place <= last + 0.5)
        x, y = x[inside], y[inside]
    return float(np.abs([x, y]).max()) if len(x) else reach


def field_size(geometry: Geometry, reach: float, is_guessed: bool) -> int:
    """The image's size, or more by whole pixels on each side, to hold `reach` from the axis."""
    size = geometry.size
    if reach <= size / 2 + 0.5:
        return size
    if 2 * reach > _WIDEST_FIELD and not is_guessed:
        raise GloReDiError(
            f"The object is {2 * reach:.0f} bins wide, and the limit is {_WIDEST_FIELD}. "
            "Average neighbouring bins, and state the larger pixel size."
        )
    widest = min(_WIDEST_FIELD, geometry.source / NEAREST_SOURCE_WIDTHS)
    return size + 2 * max(0, int(min(1.02 * reach + 2, widest / 2) - size / 2))


def widened(geometry: Geometry, size: int) -> tuple[Geometry, tuple[int, int]]:
    """On a field of `size`, with a detector that sees all of it; and the bins added at each end."""
    half = (Geometry.covering(size, 2, geometry.source).detectors - 1) / 2
    before = max(0, math.ceil(half - geometry.centre - 1e-6))
    after = max(0, math.ceil(half - (geometry.detectors - 1 - geometry.centre) - 1e-6))
    return _with_bins(replace(geometry, size=size), before, after), (before, after)


def _with_bins(geometry: Geometry, before: int, after: int) -> Geometry:
    offset = geometry.offset + (before - after) / 2
    return replace(geometry, detectors=geometry.detectors + before + after, offset=offset)


def mirrored(geometry: Geometry) -> Geometry:
    """With the bins that opposite views can supply, where a detector is set off to one side."""
    more = int(2 * abs(geometry.offset)) * is_whole_turn(geometry.angles_rad)
    return _with_bins(geometry, *((more, 0) if geometry.offset < 0 else (0, more)))


def with_opposite_rays(views: np.ndarray, geometry: Geometry) -> np.ndarray:
    """(views, bins) on the detector of `mirrored(geometry)`."""
    wide = mirrored(geometry)
    before = round(wide.centre - geometry.centre)
    filled = np.pad(views, [(0, 0), (before, wide.detectors - geometry.detectors - before)])
    angles = np.array(geometry.angles_rad)
    for column in (*range(before), *range(before + geometry.detectors, wide.detectors)):
        offset = column - wide.centre
        low, share = divmod(min(max(geometry.centre - offset, 0), geometry.detectors - 1.001), 1)
        opposite = views[:, int(low) : int(low) + 2] @ [1 - share, share]
        later = angles + math.pi - 2 * math.atan(offset / geometry.source)
        filled[:, column] = np.interp(later, angles, opposite, period=2 * math.pi)
    return filled


@dataclass(frozen=True)
class Tails:
    """Continues each view past the detector as a cylinder that has its last value and slope."""

    per_pixel: float
    """The attenuation that the cylinder is taken to have."""
    longest: float

    def _cylinders(self, outwards: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The last value, and how far the cylinder's middle lies inside and its rim outside."""
        count = max(4, outwards.shape[1] // 16)
        squares = np.square(outwards[:, -count:].clip(min=0) / (2 * self.per_pixel))
        places = np.arange(1 - count, 1)
        slope, square = np.polyfit(places, (squares + places**2).T, 1)
        inside = (-slope / 2).clip(min=0)
        length = np.sqrt(square.clip(min=0) + inside**2) - inside
        return outwards[:, -2:].mean(1).clip(min=0), inside, length.clip(1e-3, self.longest)

    def length(self, views: np.ndarray) -> float:
        return max(float(self._cylinders(one)[2].max()) for one in (views, views[:, ::-1]))

    def added(self, views: np.ndarray, before: int, after: int) -> np.ndarray:
        def tail(outwards: np.ndarray, count: int) -> np.ndarray:
            value, inside, length = (one[:, None] for one in self._cylinders(outwards))
            places = np.arange(1, count + 1)
            left = 1 - places * (places + 2 * inside) / (length * (length + 2 * inside))
            return value * np.sqrt(left.clip(min=0))

        tails = tail(views[:, ::-1], before)[:, ::-1], views, tail(views, after)
        return np.concatenate(tails, 1, dtype=np.float32)
