"""Taking from a case's versions whatever tells them apart, other than their quality."""

import numpy as np
from scipy import ndimage

from gloredi.hounsfield import AIR_HU
from gloredi.reading.handout import VOXEL

_USUAL_MAX_HU = 3071
_COARSEST_STEP_HU = 16
_FLAT_PIXELS = 5
"""Real air is noisy, so no square of this size lies wholly at or below -1000 HU."""


class Disguise:
    """A scan has traits that no reconstruction has, and each version is given them.

    Its corners are padded with one value, its values end at the scanner's limits, and they may
    come in steps of several HU.
    """

    def __init__(self, scan_hu: np.ndarray) -> None:
        """`scan_hu` is on the grid of the versions, and has no inserted lesion."""
        self._padding = [np.packbits(_padding(plane)) for plane in scan_hu]
        self._highest = int(np.clip(scan_hu.max(), _USUAL_MAX_HU, np.iinfo(VOXEL).max))
        values = np.unique(np.rint(scan_hu[len(scan_hu) // 2]).astype(np.int64))
        values = values[(values > AIR_HU) & (values < _USUAL_MAX_HU)]
        step = int(np.gcd.reduce(np.diff(values))) if len(values) > 20 else 1
        self._step = step if step <= _COARSEST_STEP_HU else 1
        self._offset = int(values[0]) % self._step if len(values) else 0

    def __call__(self, hu: np.ndarray) -> np.ndarray:
        disguised = np.empty(hu.shape, VOXEL)
        for plane, target, padding in zip(hu, disguised, self._padding, strict=True):
            steps = np.rint((plane.astype(np.float32) - self._offset) / self._step)
            target[:] = (steps * self._step + self._offset).clip(AIR_HU, self._highest)
            is_padding = np.unpackbits(padding, count=plane.size).reshape(plane.shape)
            target[is_padding.astype(bool) | (plane <= AIR_HU)] = AIR_HU
        return disguised


def _padding(plane: np.ndarray) -> np.ndarray:
    """Flat air that reaches the image's edge. Gas inside the patient does not."""
    air = plane <= AIR_HU
    flat = ndimage.maximum_filter(ndimage.minimum_filter(air, _FLAT_PIXELS), _FLAT_PIXELS)
    regions, _ = ndimage.label(flat)
    at_edge = np.unique(np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
    return flat & np.isin(regions, at_edge)
