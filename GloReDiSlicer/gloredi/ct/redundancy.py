"""Each ray's weight in a back-projection, also where the views leave part of the turn out."""

import math

import numpy as np

from gloredi.ct.geometry import Geometry

_HOLE_GAPS, _HOLE_RAD = 4, math.radians(20)
"""A hole is a gap of at least this many usual gaps, and this wide."""
_FADE_RAD = math.radians(30)


def ray_shares(geometry: Geometry) -> np.ndarray:
    """(views, detectors), or (views, 1) where all the rays of a view count alike.

    The views beside a hole do not stand in for it. A fan sees most lines from both ends, and a ray
    takes over from its opposite as that one's view fades into the hole, as in Parker's weights.
    """
    weights, gaps = geometry.directions
    usual = float(np.median(gaps))
    if gaps.max() < max(_HOLE_GAPS * usual, _HOLE_RAD):
        return weights[:, None]
    period, angles = geometry.period, np.array(geometry.angles_rad)
    around = np.sort(angles % period)
    after = np.diff(around, append=around[0] + period)
    hole, start = after.max(), around[after.argmax()]
    beside = np.isclose(gaps, hole)
    weights = np.where(beside, weights * usual / (hole + usual) * 2, weights)[:, None]
    if not geometry.is_fan:
        return weights

    def cover(angle: np.ndarray) -> np.ndarray:
        from_middle = np.abs((angle - start - hole / 2 + math.pi) % period - math.pi)
        depth = (from_middle - (hole - usual) / 2) / _FADE_RAD
        return np.sin(depth.clip(0, 1) * math.pi / 2) ** 2

    tilts = np.arctan((np.arange(geometry.detectors) - geometry.centre) / geometry.source)
    own, opposite = cover(angles[:, None]), cover(angles[:, None] + math.pi - 2 * tilts)
    return weights * 2 * own / (own + opposite)
