import math

import astra
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gloredi.ct import sparse
from gloredi.ct.fbp import fbp
from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.simulator import project_exactly, project_with_tomopy
from support.phantoms import disc, disc_sinogram

SOURCES = [math.inf, 1075 / 256, 1.2]


def difference(ours, truth):
    return np.linalg.norm(np.asarray(ours) - truth) / np.linalg.norm(truth)


def astra_project(image, geometry, kind="line"):
    angles = np.arange(geometry.views) * np.pi / geometry.views
    if geometry.is_fan:
        # ASTRA's source starts below the image, where ours does; its detector lies at the centre.
        scan = astra.create_proj_geom(
            "fanflat", 1, geometry.detectors, 2 * angles, geometry.source, 0
        )
        kind = "line_fanflat"
    else:
        scan = astra.create_proj_geom("parallel", 1, geometry.detectors, angles)
    projector = astra.create_projector(kind, scan, astra.create_vol_geom(*image.shape))
    handle, sinogram = astra.create_sino(image, projector)
    astra.data2d.delete(handle)
    astra.projector.delete(projector)
    return sinogram


@pytest.mark.parametrize("name", ["project-96px-18views", "project-97px-37views"])
def test_simulator_gives_the_numbers_that_tomopy_gave(data, name):
    recorded = np.load(data / "tomopy" / f"{name}.npz")
    views, _, detectors = recorded["projections"].shape
    projector = Projector(Geometry(recorded["object"].shape[1], views, detectors))
    ours = project_exactly(projector, torch.from_numpy(recorded["object"]))
    assert difference(ours.transpose(0, 1), recorded["projections"]) < 1e-4


@pytest.mark.parametrize(("size", "views"), [(96, 18), (97, 37), (65, 36), (256, 72)])
def test_real_tomopy_gives_the_numbers_of_the_simulator(size, views):
    pytest.importorskip("tomopy")
    projector = Projector(Geometry.covering(size, views))
    images = torch.rand(2, size, size, generator=torch.Generator().manual_seed(0))
    assert (
        difference(
            project_with_tomopy(projector, images), project_exactly(projector, images).numpy()
        )
        < 1e-4
    )


@pytest.mark.parametrize("widths", SOURCES)
@pytest.mark.parametrize(("size", "views"), [(64, 36), (65, 18), (97, 37), (128, 8)])
def test_simulator_matches_astra(size, views, widths):
    image = np.random.default_rng(0).random((size, size), np.float32)
    geometry = Geometry.covering(size, views, widths * size)
    ours = project_exactly(Projector(geometry), torch.from_numpy(image)[None])[0]
    assert difference(ours, astra_project(image, geometry)) < 1e-4


def test_reconstruction_projector_matches_astras_linear_one():
    image = np.random.default_rng(0).random((64, 64), np.float32)
    geometry = Geometry.covering(64, 30)
    ours = Projector(geometry).project(torch.from_numpy(image)[None])[0]
    assert difference(ours, astra_project(image, geometry, "linear")) < 1e-4


@pytest.mark.parametrize("widths", SOURCES)
def test_projection_of_a_disc_is_its_chords(widths):
    geometry = Geometry.covering(128, 22, widths * 128)
    ours = project_exactly(Projector(geometry), torch.from_numpy(disc(128, 35, 17, -9))[None])[0]
    assert difference(ours, disc_sinogram(geometry, 35, 17, -9)) < 0.01


@pytest.mark.parametrize("by", ["formula", "astra"])
@pytest.mark.parametrize("widths", SOURCES)
@pytest.mark.parametrize("size", [128, 129])
def test_water_disc_comes_back_within_2_hu_and_a_tenth_of_a_pixel(size, widths, by):
    geometry, shape = Geometry.covering(size, 360, widths * size), (38, 12.3, -7.6)
    sinogram = (
        disc_sinogram(geometry, *shape)
        if by == "formula"
        else astra_project(disc(size, *shape), geometry)
    )
    image = fbp(Projector(geometry), torch.from_numpy(sinogram)[None])[0].numpy()
    assert abs(1000 * (image[disc(size, 32, *shape[1:]) == 1].mean() - 1)) < 2
    mass, axis = image * (disc(size, 43, *shape[1:]) == 1), np.arange(size) - (size - 1) / 2
    assert (mass.sum(0) @ axis / mass.sum(), mass.sum(1) @ axis / mass.sum()) == pytest.approx(
        shape[1:], abs=0.1
    )


@pytest.mark.parametrize("detectors", [511, 512, 513])
def test_ramp_neither_biases_nor_cups(detectors):
    geometry = Geometry(358, 180, detectors)
    image = fbp(Projector(geometry), torch.from_numpy(disc_sinogram(geometry, 170))[None])[
        0
    ].numpy()
    rim = (disc(358, 160) == 1) & (disc(358, 140) == 0)
    assert 1000 * image[rim].mean() == pytest.approx(1000, abs=2)
    assert 1000 * image[disc(358, 30) == 1].mean() == pytest.approx(1000, abs=2)


def test_corners_are_seen():
    geometry = Geometry.covering(96, 240)
    image = fbp(Projector(geometry), torch.from_numpy(disc_sinogram(geometry, 8, 39, 39))[None])[0]
    assert image[disc(96, 5, 39, 39) == 1].mean() == pytest.approx(1, abs=0.005)


geometries = st.builds(
    lambda size, views, widths: Geometry.covering(size, views, widths * size),
    st.integers(8, 40),
    st.integers(2, 25),
    st.sampled_from([*SOURCES, 0.78]),
)


@given(geometries, st.sampled_from(Kernel), st.integers(1, 3))
def test_back_projection_and_the_gradient_are_the_transpose(geometry, kernel, slices):
    torch.manual_seed(0)
    projector = Projector(geometry)
    x = torch.rand(slices, geometry.size, geometry.size, requires_grad=True)
    y = torch.rand(slices, geometry.views, geometry.detectors)
    product = (projector.project(x, kernel) * y).sum()
    back = projector.back_project(y, kernel)
    assert product.item() == pytest.approx((x * back).sum().item(), rel=1e-4)
    assert torch.equal(torch.autograd.grad(product, x)[0], back)


@given(geometries)
def test_a_slice_projects_alike_alone_and_in_a_batch(geometry):
    projector, images = Projector(geometry), torch.rand(3, geometry.size, geometry.size)
    assert torch.allclose(
        projector.project(images)[1], projector.project(images[1:2])[0], atol=1e-4
    )


def test_matrices_too_large_to_keep_give_the_same_result(monkeypatch):
    geometry, images = Geometry.covering(160, 61), torch.rand(1, 160, 160)
    kept = fbp(projector := Projector(geometry), projector.project(images))
    monkeypatch.setattr(sparse, "KEPT_BYTES", 1000)
    assert torch.allclose(fbp(projector := Projector(geometry), projector.project(images)), kept)


def test_the_grids_of_one_scan_share_their_memory(monkeypatch):
    geometry, images = Geometry.covering(160, 61), torch.rand(1, 80, 80)
    expected = Projector(geometry).resized(80).project(images)
    allowance = [sparse.Allowance(1000), sparse.Allowance()]
    monkeypatch.setattr("gloredi.ct.projector.Allowance", iter(allowance).__next__)
    (projector := Projector(geometry)).project(torch.rand(1, 160, 160))
    spent = [one.bytes for one in allowance]
    assert spent[0] <= 0
    assert torch.allclose(projector.resized(80).project(images), expected)
    assert [one.bytes for one in allowance] == spent
