"""The ASTRA Toolbox as an independent truth. A test that calls it is skipped without it."""

import numpy as np
import pytest


def difference(ours, truth):
    return np.linalg.norm(np.asarray(ours) - truth) / np.linalg.norm(truth)


def astra_project(image, geometry, kind="line"):
    astra = pytest.importorskip("astra")
    angles = np.array(geometry.angles_rad)
    if geometry.is_fan:
        # ASTRA's source starts below the image, where ours does; its detector lies at the centre.
        scan = astra.create_proj_geom("fanflat", 1, geometry.detectors, angles, geometry.source, 0)
        kind = "line_fanflat"
    else:
        scan = astra.create_proj_geom("parallel", 1, geometry.detectors, angles)
    projector = astra.create_projector(kind, scan, astra.create_vol_geom(*image.shape))
    handle, sinogram = astra.create_sino(image, projector)
    astra.data2d.delete(handle)
    astra.projector.delete(projector)
    return sinogram


def astra_fbp(data, degrees, size):
    astra = pytest.importorskip("astra")
    grid = astra.create_vol_geom(size, size)
    beam = astra.create_proj_geom("parallel", 1, data.shape[2], np.radians(degrees))
    projector = astra.OpTomo(astra.create_projector("linear", beam, grid))
    return np.stack([projector.reconstruct("FBP", views) for views in data.swapaxes(0, 1).copy()])
