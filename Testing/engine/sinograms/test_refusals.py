"""Data that do not fit the stated scan are refused with their cause; data that do are not."""

import re

import numpy as np
import pytest
import torch
from pydicom.data import get_testdata_file

from gloredi import GloReDiError, read_volume, reconstruct
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.pipeline.sinograms.values import check_values
from support.phantoms import disc_sinogram, sample_hu

QUICK = {"size": 64, "pixel_mm": 2, "model": "fbp"}
TURN = np.arange(36) * 10


@pytest.fixture
def refusal(refused, tmp_path):
    def run(data, *options):
        np.save(tmp_path / "s.npy", data)
        grid = ["--size", 64, "--pixel-mm", 2]
        message = refused("reconstruct", tmp_path / "s.npy", "-o", tmp_path / "o", *grid, *options)
        assert not (tmp_path / "o").exists()
        return message

    return run


@pytest.mark.parametrize("photons", [None, 1e5])
@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        ({"shift": 4}, "scan: the axis seems to fall on bin 51.5.*--centre auto"),
        ({"shift": 0.5, "bins": 80}, "scan: the axis seems to fall on bin 40.0"),
        ({"shift": -1}, "scan: the axis seems to fall on bin 46.5"),
        ({"shift": 3, "bins": 40, "degrees": 90}, "scan: the axis seems to fall on bin 22.5"),
        ({"degrees": TURN}, r"cover 360 degrees\. Use --angles"),
        ({"degrees": TURN, "shift": 4}, "360 degrees, and the axis"),
        ({"degrees": np.linspace(0, 180, 36)}, "180 degrees, with the end point. Use --angles"),
        ({"degrees": np.linspace(0, 360, 37)}, "360 degrees, with the end point"),
        ({"degrees": np.arange(54) * 5}, "about 2[67]"),
        ({"source": 100}, r"360 degrees, and the beam seems to be a fan.*--geometry fan"),
    ],
)
def test_another_scan_is_named(phantom, refusal, scan, cause, photons):
    assert re.search(cause, refusal(phantom.measured(**scan, photons=photons)))


@pytest.mark.parametrize(
    ("scan", "stated", "cause"),
    [
        ({"source": 100}, {}, r"a fan, from about (19|20)\d mm"),
        ({"source": 100}, {"geometry": "fan", "source_mm": 900}, r"from about (19|20)\d mm"),
        ({}, {"geometry": "fan", "source_mm": 200}, "parallel"),
        ({"source": 100, "degrees": -TURN}, {"geometry": "fan", "source_mm": 200}, "other way"),
    ],
)
def test_another_beam_is_named(phantom, scan, stated, cause):
    with pytest.raises(GloReDiError, match=cause):
        reconstruct(phantom.measured(**{"degrees": TURN} | scan), angles=TURN, **stated, **QUICK)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda views: np.exp(-views), "logarithm"),
        (lambda views: 40 * np.exp(-views), "logarithm"),
        (lambda views: (6e4 * np.exp(-views)).astype("u2"), "logarithm"),
        (lambda views: np.exp(-views[:, 28:-28]), "logarithm"),
        (lambda views: np.exp(-0.4 * views[:, 28:-28]), "logarithm"),
        (lambda views: np.exp(-0.1 * views[:, 32:-32]), "logarithm"),
        (lambda views: np.exp(-2.5 * views[:, 32:-32]), "logarithm"),
        (lambda views: 40 * np.exp(-0.4 * views[:, 32:-32]), "logarithm"),
        (lambda views: 0 * views, "no object"),
        (lambda views: -views, "with the minus"),
        (lambda views: 1000 * views, "not line integrals"),
        (lambda views: views.T, r"\(detector, angles\).*data\.T"),
        (lambda views: views[None], r"\(slices, angles, detector\)"),
        (lambda views: np.stack([views] * 12), r"transpose\(1, 0, 2\)"),
        (lambda views: np.stack([views] * 20, 2), r"transpose\(0, 2, 1\)"),
        (lambda views: np.random.default_rng(0).permutation(views), "--angles"),
        (lambda views: views * np.linspace(0.5, 1.5, 36)[:, None], "--angles"),
        (lambda views: np.where(views > 2.4, np.inf, views), "infinite values, first in view"),
        (lambda views: views[0], "shape"),
        (lambda views: np.array([{}]), "not a whole .npy"),
    ],
)
def test_what_is_no_sinogram_in_our_form_is_named(phantom, refusal, change, cause):
    assert re.search(cause, refusal(change(phantom.measured(photons=1e5))))


@pytest.mark.parametrize(
    ("angles", "cause"),
    [(np.radians(TURN), "radians"), (TURN[1:], "36 views"), (TURN * np.nan, "finite")],
)
def test_unusable_angles_are_named(phantom, angles, cause):
    with pytest.raises(GloReDiError, match=cause):
        reconstruct(phantom.measured(TURN), angles=angles, **QUICK)


@pytest.mark.parametrize(
    ("name", "loader"), [("s.tif", "tifffile"), ("s.h5", "h5py"), ("s.MAT", "loadmat")]
)
def test_another_format_gets_the_line_that_converts_it(tmp_path, name, loader):
    (tmp_path / name).write_bytes(b"other" * 40)
    with pytest.raises(GloReDiError, match=f"numpy.save.*{loader}"):
        reconstruct(tmp_path / name, **QUICK)


def test_an_axis_that_the_views_do_not_show_is_not_guessed(phantom):
    degrees = np.arange(20) * 5
    with pytest.raises(GloReDiError, match="do not show where the axis is"):
        reconstruct(phantom.measured(degrees, 36), angles=degrees, centre="auto", **QUICK)


def test_an_axis_too_near_for_a_refusal_is_mended_unless_it_was_stated():
    geometry = Geometry(64, tuple(np.radians(np.arange(36) * 5)), 92, offset=0.35)
    views = sum(0.05 * disc_sinogram(geometry, *disc) for disc in [(25, 1, 0), (5, 9, -12)])
    assert reconstruct(views, **QUICK).report["input"]["centre"] == pytest.approx(45.85, abs=0.06)
    report = reconstruct(views, centre=45.5, **QUICK).report
    assert report["input"]["centre"] == 45.5
    assert "fits a little better" in report["notes"][0]


def of_sample(degrees, bins, shift=0):
    density = torch.tensor(sample_hu().reshape(1, 64, 8, 64, 8).mean((2, 4)) / 1000 + 1).float()
    geometry = Geometry(64, tuple(np.radians(degrees)), bins, offset=shift)
    return 0.1 * Projector(geometry).project(density)[0].numpy()


def test_truncated_views_in_another_order_are_named():
    with pytest.raises(GloReDiError, match=r"data\.T"):
        reconstruct(of_sample(np.arange(90) * 2, 24).T, **QUICK)


@pytest.mark.parametrize(
    ("arc", "shift", "cause"), [(220, 0, "cover about 220 degrees. Use"), (180, 0.8, "bin 20.3")]
)
def test_a_truncated_scans_own_fault_is_named(arc, shift, cause):
    with pytest.raises(GloReDiError, match=cause):
        reconstruct(of_sample(np.arange(36) * arc / 36, 40, shift), **QUICK)


@pytest.mark.parametrize(("bins", "shift", "photons"), [(24, -3, 30), (32, 2, 100), (40, -3, 30)])
def test_a_truncated_half_turns_axis_is_found_or_else_not_guessed(bins, shift, photons):
    views = of_sample(np.arange(72) * 2.5, bins, shift)
    found = reconstruct(views, centre="auto", **QUICK).report["input"]["centre"]
    assert found == pytest.approx((bins - 1) / 2 + shift, abs=0.5)
    counts = np.random.default_rng(0).poisson(photons * np.exp(-views)).clip(1)
    with pytest.raises(GloReDiError, match="do not show where the axis is"):
        reconstruct(-np.log(counts / photons), centre="auto", **QUICK)


def test_a_head_whose_rest_grazes_the_detectors_end_is_not_taken_for_a_shorter_arc():
    astra = pytest.importorskip("astra")
    head = read_volume(get_testdata_file("693_UNCR.dcm")).stack().hu[0].clip(-1000) / 1000 + 1
    beam = astra.create_proj_geom("parallel", 4, 134, np.radians(np.arange(36) * 5))
    scanner = astra.OpTomo(astra.create_projector("linear", beam, astra.create_vol_geom(512, 512)))
    views = scanner.FP(head.astype("f4")).reshape(36, 67, 2).mean(2) / 120
    assert reconstruct(views, **QUICK).report["input"]["truncated"]


def test_truncation_is_seen_where_no_single_view_shows_it():
    views = of_sample(np.arange(36) * 10, 38) / 30
    counts = np.random.default_rng(0).poisson(1e3 * np.exp(-views))
    assert reconstruct(-np.log(counts / 1e3), angles=TURN, **QUICK).report["input"]["truncated"]


def of_discs(discs, degrees, bins, photons=1e6):
    """Each disc is a radius, a place and a weight."""
    geometry = Geometry(64, tuple(np.radians(degrees)), bins)
    views = sum(weight * disc_sinogram(geometry, *disc) for *disc, weight in discs)
    return -np.log(np.random.default_rng(0).poisson(photons * np.exp(-views)) / photons)


@pytest.mark.parametrize("bins", [32, 44])
def test_a_faint_pipe_that_is_wider_than_the_detector_is_not_refused(bins):
    views = of_discs([(27, 1, 0, 0.03), (22, 1, 0, -0.03)], np.arange(90) * 2, bins)
    notes = " ".join(reconstruct(views, **QUICK).report["notes"])
    assert "hollow object" in notes


@pytest.mark.parametrize(("wall", "weight"), [(1, 0.02), (2, 0.1), (5, 0.08), (5, 0.2)])
@pytest.mark.parametrize("photons", [1e4, 1e6])
def test_nor_is_a_thin_or_a_dense_one(wall, weight, photons):
    discs = [(27, 1, 0, weight), (27 - wall, 1, 0, -weight)]
    views = of_discs(discs, np.arange(36) * 5, 46, photons)
    assert "hollow object" in check_values(views)[0]


def test_a_square_tube_that_is_wider_than_the_detector_is_not_taken_for_a_whole_turn():
    side = np.arange(-20, 20, 2)
    wall = [place for x in side for place in ((x, -20), (20, x), (-x, 20), (-20, -x))]
    views = of_discs([(2, *place, 0.1) for place in wall], np.arange(60) * 3, 38)
    assert reconstruct(views, **QUICK).report["input"]["truncated"]


@pytest.mark.parametrize("bins", [36, 92])
def test_a_faint_object_in_much_noise_is_not_refused(bins):
    views = of_discs([(25, 1, 0, 0.0025)], np.arange(36) * 5, bins, photons=1e3)
    assert reconstruct(views, **QUICK).fbp.slice_count == 1


@pytest.mark.parametrize("degrees", [np.arange(8) * 45, np.arange(18) * 14])
def test_a_few_views_of_a_wide_fan_are_not_refused(phantom, degrees):
    views, fan = phantom.measured(degrees, 120, source=70), {"geometry": "fan", "source_mm": 140}
    result = reconstruct(views, angles=degrees, **fan, **QUICK | {"model": "tv"})
    assert result.report["input"]["residual"] < 0.05
    assert phantom.error(result.gloredi) < 0.5 * phantom.error(result.fbp)


def test_a_speck_in_much_noise_is_not_refused():
    views = of_discs([(6, 9, -7, 0.04)], np.arange(72) * 2.5, 92, photons=1e3)
    assert reconstruct(views, **QUICK).report["input"]["residual"] < 0.05


def test_shuffled_views_of_a_nearly_round_object_are_refused_but_a_shaking_one_is_not():
    random, degrees = np.random.default_rng(0), np.arange(72) * 2.5
    views = of_discs([(26, 0, 0, 0.04), (4, 10, -8, 0.02)], degrees, 96)
    with pytest.raises(GloReDiError, match="do not follow their angles"):
        reconstruct(random.permutation(views), **QUICK)
    places = random.normal(0, 0.2, (72, 2))
    shaking = np.concatenate([of_discs([(26, *place, 0.04)], [0], 96) for place in places])
    assert reconstruct(shaking, **QUICK).fbp.slice_count == 1


def test_the_check_can_be_turned_off(phantom):
    assert reconstruct(phantom.measured(shift=4), check_fit=False, **QUICK).fbp.slice_count == 1


@pytest.mark.parametrize("seed", range(24))
def test_good_data_are_not_refused(seed):
    """Any mix of few views, noise, truncation, a fan, beam hardening, stripes and flicker."""
    random = np.random.default_rng(seed)
    count, bins = random.choice([4, 9, 18, 45]), random.choice([36, 50, 96])
    source, shift = random.choice([np.inf, np.inf, 120]), random.choice([0, 2.3])
    degrees = np.arange(count) * (random.choice([180, 360]) if source == np.inf else 360) / count
    geometry = Geometry(64, tuple(np.radians(degrees)), bins, source, shift)
    discs = [(random.uniform(8, 26), *random.uniform(-5, 5, 2))]
    discs += [(3, *random.uniform(-12, 12, 2)) for _ in range(random.integers(3))]
    views = 0.04 * sum(disc_sinogram(geometry, *one) for one in discs)
    if seed % 2:
        faults = random.normal(0, 0.004, bins) + random.normal(0, 0.004, (count, 1))
        views = views - 0.04 * views**2 + faults
    photons = random.choice([1e3, 1e4, 1e6])
    views = -np.log(random.poisson(photons * np.exp(-views)) / photons)
    beam = {} if source == np.inf else {"geometry": "fan", "source_mm": 2 * source}
    result = reconstruct(views, angles=degrees, centre=geometry.centre, **beam, **QUICK)
    assert result.report["input"]["centre"] == pytest.approx(geometry.centre)
