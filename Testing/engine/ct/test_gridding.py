"""Many parallel views, which are projected through the image's spectrum."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gloredi.ct import gridding
from gloredi.ct.fbp import fbp
from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.sparse import Allowance
from support.phantoms import disc, disc_sinogram
from support.toolbox import astra_fbp, astra_project, difference


@st.composite
def dense_geometries(draw):
    size, views = draw(st.integers(112, 131)), draw(st.integers(161, 200))
    even = np.linspace(0, 1, views, endpoint=draw(st.booleans()))
    turns = draw(st.sampled_from([even, np.random.default_rng(views).random(views)]))
    degrees = draw(st.sampled_from([0, -90, 17.3])) + turns * draw(
        st.sampled_from([180, -180, 360, 40, 900])
    )
    geometry = Geometry.covering(size, np.radians(degrees))
    offset, more = draw(st.sampled_from([(0, 0), (2.3, 7), (-40.25, 0), (0, -90), (11, 200)]))
    assert gridding.is_gridded(geometry)
    return replace(geometry, offset=offset, detectors=geometry.detectors + more)


@settings(max_examples=40)
@given(dense_geometries())
def test_a_blob_in_any_corner_is_projected_to_its_formula(geometry):
    x, y = np.random.default_rng(geometry.views).choice([-35, 38], 2)
    axis, angles = np.arange(geometry.size) - (geometry.size - 1) / 2, np.array(geometry.angles_rad)
    blob = np.exp(-((axis - x) ** 2 + (axis[:, None] - y) ** 2) / 32)
    middle = geometry.centre + x * np.cos(angles) - y * np.sin(angles)
    # Linear interpolation along a row adds a sixth of a pixel squared to its variance.
    variance = 16 + np.maximum(np.cos(angles) ** 2, np.sin(angles) ** 2)[:, None] / 6
    squares = (np.arange(geometry.detectors) - middle[:, None]) ** 2
    truth = 16 * np.sqrt(2 * np.pi / variance) * np.exp(-squares / (2 * variance))
    ours = Projector(geometry).project(torch.from_numpy(blob).float()[None])[0].numpy()
    assert np.abs(ours - truth).max() < 0.001 * np.sqrt(32 * np.pi)


@settings(max_examples=25)
@given(dense_geometries(), st.sampled_from(Kernel))
def test_back_projection_and_the_gradient_are_the_transpose(geometry, kernel):
    torch.manual_seed(0)
    projector = Projector(geometry)
    x = torch.randn(2, geometry.size, geometry.size, requires_grad=True)
    forth = projector.project(x, kernel)
    y = forth.detach() + 10 * torch.randn_like(forth)
    product, back = (forth * y).sum(), projector.back_project(y, kernel)
    assert product.item() == pytest.approx((x * back).sum().item(), rel=1e-5)
    assert torch.equal(torch.autograd.grad(product, x)[0], back)


@pytest.mark.parametrize(("size", "views"), [(128, 360), (129, 211)])
def test_sharp_shapes_are_projected_and_come_back_as_in_astra(size, views):
    geometry = Geometry.covering(size, views)
    image = disc(size, 50, 4, -7) + disc(size, 9, -20, 3) + disc(size, 6, 52, 52)
    projector, measured = Projector(geometry), astra_project(image, geometry, "linear")
    assert difference(projector.project(torch.from_numpy(image)[None])[0], measured) < 1e-3
    ours = fbp(projector, torch.from_numpy(measured)[None])[0]
    theirs = astra_fbp(measured[:, None], np.degrees(geometry.angles_rad), size)[0]
    assert difference(ours, image) < 1.1 * difference(theirs, image)


def test_water_that_fills_the_image_is_flat_within_half_an_hu():
    geometry = Geometry.covering(256, 720)
    image = fbp(Projector(geometry), torch.from_numpy(disc_sinogram(geometry, 125))[None])
    blocks = torch.nn.functional.avg_pool2d(image, 8)[0].numpy()
    assert np.abs(1000 * (blocks[disc(32, 13) == 1] - 1)).max() < 0.5


def test_sectors_too_large_to_keep_give_the_same_result(monkeypatch):
    geometry, images = Geometry.covering(120, 181), torch.rand(1, 120, 120)
    kept = fbp(whole := Projector(geometry), whole.project(images))
    monkeypatch.setattr(gridding, "_POINTS_PER_SECTOR", 1000)
    projector = Projector(geometry, allowance=Allowance(1000))
    assert torch.allclose(fbp(projector, projector.project(images)), kept, atol=1e-4)
    assert projector.bytes < whole.bytes / 5
    assert not projector.is_whole
