import numpy as np
import pytest

from gloredi.ct.geometry import Geometry
from support.phantoms import disc, disc_sinogram

DISCS = [(25, 1, 0), (6, 10, -8), (4, -12, 5)]


class Phantom:
    """Water with two inserts of +1000 HU, for 64 pixels of 2 mm. Its sinograms are analytic."""

    hu = sum(disc(64, *one) for one in DISCS) * 1000 - 1000

    def measured(self, degrees=36, bins=96, shift=0, source=np.inf, photons=None):
        if np.isscalar(degrees):
            degrees = np.arange(degrees) * (180 if source == np.inf else 360) / degrees
        geometry = Geometry(64, tuple(np.radians(degrees)), bins, source, shift)
        clean = sum(disc_sinogram(geometry, *one) for one in DISCS) * 0.0192 * 2
        if photons is None:
            return clean
        return -np.log(np.random.default_rng(0).poisson(photons * np.exp(-clean)) / photons)

    def error(self, volume):
        """In HU, within the water."""
        hu, inside = volume.voxels[0], disc(64, 22) == 1
        return float(np.sqrt(np.square(hu - self.hu)[inside].mean()))


@pytest.fixture(scope="session")
def phantom():
    return Phantom()
