"""Where the rays of a scan lie, in pixels of a square image.

With x = column - (size - 1) / 2 and y likewise for the row, the view at angle t measures along
u = x cos t - y sin t, as TomoPy does. A fan's source stands at (sin t, cos t) times its distance.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

_SAME_ANGLE_RAD = 1e-6
"""It moves the corner of the largest image by about a thousandth of a pixel."""
_SEAM_RAD = 0.0123456789
"""Where the circle is cut to sort angles: far from any angle that a person would choose."""


class Symmetry(NamedTuple):
    """Quarter turns, after a mirror if `mirrored`, that map a scan onto itself."""

    quarters: int
    mirrored: bool
    views: np.ndarray
    """Which view each view becomes."""
    reversed: np.ndarray
    """Whether its detector then runs the other way."""


class Directions(NamedTuple):
    """How the views share the directions that the beam can have, in radians for each view."""

    weights: np.ndarray
    """Its weight in a back-projection. They add up to pi."""
    gaps: np.ndarray
    """The wider of the gaps to the two neighbouring directions."""


@dataclass(frozen=True)
class Geometry:
    """Views of a `size` x `size` image at any angles, on a flat detector.

    Its `detectors` bins are one pixel wide where they cross the axis.
    """

    size: int
    angles_rad: tuple[float, ...]
    detectors: int
    source: float = math.inf
    """The source's distance from the axis; infinite for a parallel beam."""
    offset: float = 0
    """From the detector's middle to where the axis falls, in bins."""

    def __post_init__(self) -> None:
        """These go into torch's calls, and torch 2.2 takes no NumPy scalar beside NumPy 2."""
        for name, kind in (("size", int), ("detectors", int), ("source", float), ("offset", float)):
            object.__setattr__(self, name, kind(getattr(self, name)))

    @classmethod
    def covering(
        cls, size: int, views: int | Iterable[float], source: float = math.inf
    ) -> "Geometry":
        """The geometry whose detector sees the image's corners in every view.

        `views` are angles, or a count spread evenly over 180 degrees, or over 360 for a fan.
        """
        if not isinstance(views, Iterable):
            turn = 2 * math.pi if math.isfinite(source) else math.pi
            views = np.arange(views) * (turn / views)
        width = math.ceil(2 * _shadow(size, source) + 2)
        # Equal parity keeps the rays of the first view off the boundaries between pixels.
        return cls(size, tuple(map(float, views)), width + (width - size) % 2, source)

    @property
    def views(self) -> int:
        return len(self.angles_rad)

    @property
    def is_fan(self) -> bool:
        return math.isfinite(self.source)

    @property
    def centre(self) -> float:
        """The bin on which the axis falls."""
        return (self.detectors - 1) / 2 + self.offset

    @property
    def covers_image(self) -> bool:
        return self.detectors / 2 - abs(self.offset) >= _shadow(self.size, self.source) + 1

    @property
    def period(self) -> float:
        """After this turn the beam has the same direction again."""
        return 2 * math.pi if self.is_fan else math.pi

    def resized(self, size: int) -> "Geometry":
        """The same views of the same field on a grid of `size` pixels, with a centred detector."""
        return Geometry.covering(size, self.angles_rad, self.source * size / self.size)

    def turned(self, angle_rad: float) -> "Geometry":
        return replace(self, angles_rad=tuple(angle + angle_rad for angle in self.angles_rad))

    @cached_property
    def directions(self) -> Directions:
        angles = (np.array(self.angles_rad) + _SEAM_RAD) % self.period
        order = angles.argsort()
        is_new = np.diff(angles[order], prepend=-1) > _SAME_ANGLE_RAD
        distinct, group = angles[order][is_new], np.empty(self.views, int)
        group[order] = is_new.cumsum() - 1
        after = np.diff(distinct, append=distinct[0] + self.period)
        before = np.roll(after, 1)
        shares = (before + after) / 2 / np.bincount(group) * (math.pi / self.period)
        return Directions(shares[group], np.maximum(before, after)[group])

    @cached_property
    def symmetries(self) -> list[Symmetry]:
        """Those of the eight turns and mirrors that these angles allow. The identity is first."""
        candidates = product(range(4), (False,) if self.offset else (False, True))
        found = [one for move in candidates if (one := self.move(*move, onto=self))]
        moves = {one[:2] for one in found}
        # Angles at the edge of the tolerance could admit two moves, and not their combination.
        is_group = all(
            ((q + (-r if m else r)) % 4, m ^ n) in moves for (q, m), (r, n) in product(moves, moves)
        )
        return found if is_group else found[:1]

    def move(self, quarters: int, mirrored: bool, onto: "Geometry") -> Symmetry | None:
        """How these turns and mirror take its views to those of `onto`, if they do."""
        # Opposite parallel views hold the same rays, but only on a centred detector.
        period = 2 * math.pi if self.offset else self.period
        angles = np.array(onto.angles_rad)
        moved = np.array(self.angles_rad) * (-1 if mirrored else 1) + quarters * math.pi / 2
        views = np.empty(self.views, np.int64)
        own, new = (((one + _SEAM_RAD) % period).argsort(kind="stable") for one in (angles, moved))
        views[new] = own
        periods = (moved - angles[views]) / period
        if np.abs(periods - periods.round()).max() * period > _SAME_ANGLE_RAD:
            return None
        return Symmetry(quarters, mirrored, views, (np.cos(periods * period) < 0) ^ mirrored)


def _shadow(size: int, source: float) -> float:
    """How far from the axis an image's corners can fall on the detector."""
    radius = size / math.sqrt(2)
    return radius / math.sqrt(1 - (radius / source) ** 2)
