"""How noisy a sinogram is, as the number of photons that would make it so."""

import numpy as np

from gloredi.pipeline.sinograms.moments import Moments, Setup
from gloredi.pipeline.sinograms.shadow import ends_of
from gloredi.settings import PHOTONS

_ENOUGH_SPARE = 20
_TEXTURE = 0.01
"""Of the peak. A roughness below it may be all texture, and rays through air then say more."""
_THICKEST = 20
"""A larger line integral lets no photon through, so it is in other units."""


def estimate_photons(views: np.ndarray, setup: Setup) -> float:
    """The count whose mean deviation is the data's, which is what the methods go by.

    The roughness of a view includes the object's fine texture. The misfit of its moments includes
    a scanner's faults. Each is thus an upper bound, and the lower one is taken.
    """
    moments = Moments(views)
    misfit, deviation = moments.whole_misfit(setup), moments.noise
    if misfit.spare.sum() >= _ENOUGH_SPARE:
        rough = np.square(deviation).mean() + 1e-30
        left = np.average(misfit.left, weights=misfit.spare)
        deviation = deviation * min(1, np.sqrt(left / rough))
    usual = np.exp(moments.views.clip(max=_THICKEST) / 2).mean()
    photons = (usual / max(deviation.mean(), 1e-12)) ** 2
    in_air = np.diff(ends_of(moments.views), axis=2).var() / 2
    if not moments.shadow.is_cut and in_air and deviation.mean() < _TEXTURE * moments.shadow.peak:
        photons = min(max(1 / in_air, photons / 4), 30 * photons)
    return float(f"{np.clip(photons, PHOTONS.low, PHOTONS.high):.2g}")
