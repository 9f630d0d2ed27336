import gc
import math
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gloredi.ct import sparse
from gloredi.ct.fbp import fbp
from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.simulator import project_exactly, project_with_tomopy
from gloredi.ct.tracing import Tracer
from support.phantoms import disc, disc_sinogram
from support.toolbox import astra_project, difference

SOURCES = [math.inf, 1075 / 256, 1.2]


@pytest.mark.parametrize("name", ["project-96px-18views", "project-97px-37views"])
def test_simulator_gives_the_numbers_that_tomopy_gave(data, name):
    recorded = np.load(data / "tomopy" / f"{name}.npz")
    angles, detectors = tuple(recorded["theta"].tolist()), recorded["projections"].shape[2]
    projector = Projector(Geometry(recorded["object"].shape[1], angles, detectors))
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
    geometry = replace(Geometry.covering(358, 180), detectors=detectors)
    image = fbp(Projector(geometry), torch.from_numpy(disc_sinogram(geometry, 170))[None])[
        0
    ].numpy()
    rim = (disc(358, 160) == 1) & (disc(358, 140) == 0)
    assert 1000 * image[rim].mean() == pytest.approx(1000, abs=2)
    assert 1000 * image[disc(358, 30) == 1].mean() == pytest.approx(1000, abs=2)


def test_corners_are_seen():
    geometry = Geometry.covering(96, 240)
    image = fbp(Projector(geometry), torch.from_numpy(disc_sinogram(geometry, 8, 39, 39))[None])[0]
    assert image.numpy()[disc(96, 5, 39, 39) == 1].mean() == pytest.approx(1, abs=0.005)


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
    monkeypatch.setattr(sparse, "_BLOCKS_PER_BAND", 1)
    projector = Projector(geometry, allowance=sparse.Allowance(1000))
    assert torch.allclose(fbp(projector, projector.project(images)), kept)
    assert projector.bytes < 3e6


@pytest.mark.parametrize("widths", SOURCES)
def test_rays_that_are_too_many_to_store_are_followed_to_the_same_result(monkeypatch, widths):
    geometry, images = Geometry.covering(150, 31, widths * 150), torch.rand(2, 150, 150)
    stored = (storing := Projector(geometry)).project(images).numpy()
    monkeypatch.setattr("gloredi.ct.projector._MOST_STORED_PAIRS", 0)
    assert difference((projector := Projector(geometry)).project(images), stored) < 1e-5
    assert projector.bytes < storing.bytes / 2


def test_the_grids_of_one_scan_share_their_memory(monkeypatch):
    geometry, images = Geometry.covering(160, 61), torch.rand(1, 80, 80)
    expected = Projector(geometry).resized(80).project(images)
    allowance = sparse.Allowance(1000)
    (projector := Projector(geometry, allowance=allowance)).project(torch.rand(1, 160, 160))
    spent = allowance.spent
    assert spent >= 1000
    assert torch.allclose(projector.resized(80).project(images), expected)
    assert allowance.spent == spent


@st.composite
def any_geometries(draw):
    """Angles on a coarse dial repeat and mirror each other; those on a fine one hardly ever do."""
    dial = draw(st.sampled_from([4, 8, 12, 3600]))
    marks = draw(st.lists(st.integers(-dial, dial), min_size=1, max_size=6))
    turns = draw(st.sampled_from([[0], [0, 2], [0, 1], [0, 1, 2, 3]]))
    signs = draw(st.sampled_from([[1], [1, -1]]))
    angles = [2 * np.pi * (s * mark / dial + t / 4) for mark in marks for t in turns for s in signs]
    size = draw(st.integers(12, 25))
    geometry = Geometry.covering(size, angles, size * draw(st.sampled_from(SOURCES)))
    offset, more = draw(st.sampled_from([(0, 0), (0, 0), (2.3, 6), (-4.25, 0), (0, -8)]))
    return replace(geometry, offset=offset, detectors=geometry.detectors + more)


def ray_through_pixels(geometry, image):
    """Each ray sampled at many points: it knows nothing of symmetries or footprints."""
    angle = np.array(geometry.angles_rad)[:, None, None]
    through = (np.arange(geometry.detectors) - geometry.centre)[:, None] * np.exp(-1j * angle)
    direction = np.sin(angle) + 1j * np.cos(angle)
    if geometry.is_fan:
        direction = np.exp(1j * np.angle(geometry.source * direction - through))
    points = through + direction * np.arange(-geometry.size, geometry.size, 0.02)
    rows, columns = (
        np.floor(axis + geometry.size / 2 + 1).astype(int).clip(0, geometry.size + 1)
        for axis in (points.imag, points.real)
    )
    return 0.02 * np.pad(image, 1)[rows, columns].sum(-1)


@settings(max_examples=60)
@given(any_geometries())
def test_any_angles_and_any_centre_are_projected_where_they_lie(geometry):
    image = np.random.default_rng(0).random((geometry.size,) * 2, np.float32)
    projector, images = Projector(geometry), torch.from_numpy(image)[None]
    ours = project_exactly(projector, images)
    assert difference(ours[0], ray_through_pixels(geometry, image)) < 0.01
    rays = torch.rand_like(ours)
    linear, back = projector.project(images), projector.back_project(rays, Kernel.LINEAR)
    assert (linear * rays).sum().item() == pytest.approx((images * back).sum().item(), rel=1e-4)
    assert (
        difference(Tracer(geometry, projector.device).project(images, False), linear.numpy()) < 1e-3
    )


@pytest.mark.parametrize(
    ("views", "turn", "count"), [(36, 0, 8), (18, 0.3, 4), (9, 0, 4), (9, 1, 2)]
)
def test_every_symmetry_of_even_views_is_found(views, turn, count):
    assert len(Geometry.covering(32, views).turned(turn).symmetries) == count


@pytest.mark.parametrize(
    ("degrees", "widths", "offset"),
    [
        (np.arange(360.0), math.inf, 0),
        (np.linspace(0, 180, 200), math.inf, 3.4),
        (np.r_[0:90:0.3, 90:180:1.0], math.inf, 0),
        (np.arange(400) * 111.246 - 700, math.inf, -2),
        (np.r_[0:100:0.4, 100:360:1.0], 1.5, 2.6),
    ],
)
def test_fbp_weighs_uneven_and_repeated_views(degrees, widths, offset):
    def error(geometry):
        shapes = (20, -18, 4), (14, 22, -9)
        sinogram = sum(disc_sinogram(geometry, *shape) for shape in shapes)
        image = fbp(Projector(geometry), torch.from_numpy(sinogram)[None])[0].numpy()
        return np.abs(image - sum(disc(96, *shape) for shape in shapes)).mean()

    uneven = Geometry.covering(96, np.radians(degrees), 96 * widths)
    uneven = replace(uneven, detectors=uneven.detectors + 8, offset=offset)
    assert error(uneven) < 1.1 * error(Geometry.covering(96, 360, 96 * widths))


@pytest.mark.parametrize("widths", SOURCES)
def test_slices_that_cycle_through_geometries_each_get_their_own(widths):
    geometry, turns = Geometry.covering(40, 12, 40 * widths), [0.1, 0.2, 0, 0.1]
    images = np.random.default_rng(0).random((4, 40, 40), np.float32)
    ours = Projector(geometry).turned(turns).trace(torch.from_numpy(images))
    for image, sinogram, turn in zip(images, ours, turns, strict=True):
        assert difference(sinogram, astra_project(image, geometry.turned(turn))) < 1e-4


@given(geometries, st.sampled_from([Kernel.LINEAR, Kernel.FBP]))
def test_slices_whose_views_mirror_each_other_share_a_matrix_and_not_their_rays(geometry, kernel):
    turns = [thirds / 3 * geometry.period / geometry.views for thirds in (2, 0, 1, 2)]
    projector = Projector(geometry)
    images, rays = (
        torch.rand(4, *[geometry.size] * 2),
        torch.rand(4, geometry.views, geometry.detectors),
    )
    forth, back = (
        projector.turned(turns).project(images, kernel),
        projector.turned(turns).back_project(rays, kernel),
    )
    for index, turn in enumerate(turns):
        own = Projector(geometry.turned(turn))
        assert difference(forth[index], own.project(images[index, None], kernel)[0].numpy()) < 1e-4
        assert (
            difference(back[index], own.back_project(rays[index, None], kernel)[0].numpy()) < 1e-4
        )
    assert not projector.related(geometry.turned(turns[0]))._operators


def test_a_staggered_scans_matrices_are_freed_without_the_garbage_collector():
    gc.disable()
    try:
        projector = Projector(Geometry.covering(16, 4))
        projector.turned([0, np.pi / 12, np.pi / 6]).resized(8).project(torch.rand(3, 8, 8))
        coarser = weakref.ref(projector.resized(8))
        projector.turned([0, np.pi / 12]).project(torch.rand(2, 16, 16))
        del projector
        assert coarser() is None
    finally:
        gc.enable()
