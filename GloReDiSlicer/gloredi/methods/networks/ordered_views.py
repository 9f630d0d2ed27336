"""A scan's views as a picture that a network can read: in order, and as dense as it wants."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gloredi.ct import projector_cache
from gloredi.ct.fbp import fbp
from gloredi.ct.projector import Projector
from gloredi.ct.resample import rebin
from gloredi.ct.scan import Scan
from gloredi.ct.simulator import project_exactly
from gloredi.runtime.arrays import to_tensor
from gloredi.settings import FULL_SCAN_VIEWS

_FULL_SCAN_SIZE = 256
"""Smaller slices are filled to fewer views, in proportion."""
_SAME_DIRECTION_RAD = 1e-5


class OrderedViews:
    """One row for each direction of the beam, by rising angle from the scan's first view.

    Views of one direction are averaged. If `filled`, every gap is cut into `factor` equal parts
    by linear interpolation, so that there are at least as many rows as a full scan has.
    """

    def __init__(self, scan: Scan, filled: bool) -> None:
        self._projector, geometry = scan.projector, scan.geometry
        turned = np.array(geometry.angles_rad) - geometry.angles_rad[0]
        periods = np.floor((turned + _SAME_DIRECTION_RAD / 2) / geometry.period)
        folded = turned - periods * geometry.period
        _, first, rows, counts = np.unique(np.round(folded / _SAME_DIRECTION_RAD), True, True, True)
        share = geometry.size / max(scan.whole_size or geometry.size, _FULL_SCAN_SIZE)
        full = round(FULL_SCAN_VIEWS * share * geometry.period / (2 * math.pi))
        self.factor = math.ceil(full / len(first)) if filled else 1
        parts = np.arange(self.factor) / self.factor
        gaps = np.diff(folded[first], append=geometry.period)
        self.turns_rad = (folded[first, None] + gaps[:, None] * parts).flatten()
        """Of each row, from the first view."""
        self._is_unchanged = np.array_equal(self.turns_rad, turned)

        views = scan.sinograms
        is_opposite = to_tensor(periods % 2, bool).to(views.device)[:, None]
        views = torch.where(is_opposite, self._after_a_period(views), views)
        measured = views.new_zeros(len(views), len(first), geometry.detectors)
        measured.index_add_(1, to_tensor(rows).to(views.device), views)
        measured /= to_tensor(counts).to(views)[:, None]
        following = torch.cat([measured[:, 1:], self._after_a_period(measured[:, :1])], 1)
        between = measured[:, :, None].lerp(
            following[:, :, None], to_tensor(parts).to(views)[:, None]
        )
        self.sinograms = between.flatten(1, 2)
        """(slices, rows, detectors). Every `factor`th row was measured."""

    def fbp(self, sinograms: Tensor) -> Tensor:
        """The image of sinograms that have these rows."""
        return self._projector.each(lambda own, group: fbp(self._of_rows(own), group), sinograms)

    def project(self, images: Tensor) -> Tensor:
        """The noise-free sinograms, with these rows, of the scan's slices."""
        return self._projector.each(
            lambda own, group: project_exactly(self._of_rows(own), group), images
        )

    def _after_a_period(self, views: Tensor) -> Tensor:
        """A fan is then back where it was. A parallel view is mirrored about the axis."""
        geometry = self._projector.geometry
        if geometry.is_fan:
            return views
        mirrored = views.flip(-1)
        if geometry.offset:
            return rebin(mirrored, geometry.detectors, 1, -2 * geometry.offset)
        return mirrored

    def _of_rows(self, own: Projector) -> Projector:
        if self._is_unchanged:
            return own
        angles = own.geometry.angles_rad[0] + self.turns_rad
        geometry = replace(own.geometry, angles_rad=tuple(angles.tolist()))
        # Training keeps many scans' projectors at once, and cannot afford a dense one for each.
        if torch.is_grad_enabled():
            return projector_cache.SHARED.get(geometry, own.device)
        return own.related(geometry)
