"""Against the real TomoPy, which only conda has."""

import math
import multiprocessing

import numpy as np
import pytest
import torch

from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.simulator import project_with_tomopy
from gloredi.pipeline import process
from gloredi.runtime.arrays import to_array, to_tensor
from gloredi.settings import Settings
from support.phantoms import disc, small_ct

tomopy = pytest.importorskip("tomopy")


def test_its_core_gives_what_its_public_function_does():
    geometry = Geometry.covering(64, 18)
    image = disc(64, 12, 9, -5)[None].astype(np.float32)
    ours = to_array(project_with_tomopy(Projector(geometry), to_tensor(image)))
    theirs = tomopy.project(image, np.array(geometry.angles_rad), sinogram_order=True, ncore=1)
    width = min(ours.shape[2], theirs.shape[2])
    ours, theirs = (one[..., (one.shape[2] - width) // 2 :][..., :width] for one in (ours, theirs))
    assert np.abs(ours - theirs).max() < 0.01
    assert ours.sum(2) == pytest.approx(math.pi * 12**2, rel=0.01)


@pytest.mark.parametrize(("size", "views"), [(64, 18), (65, 37)])
def test_staggered_views_on_two_lanes_start_no_process(monkeypatch, size, views):
    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", pytest.fail)
    options = {"stagger": True, "size": size, "views": views, "model": "fbp", "photons": None}
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        real, builtin = (
            process(small_ct(7, 128), Settings.of(simulator=name, device="cpu", **options))
            for name in ("tomopy", "builtin")
        )
    finally:
        torch.set_num_threads(threads)
    assert real.report["simulator"] == "tomopy"
    assert np.abs(real.fbp.voxels - builtin.fbp.voxels).max() <= 1
