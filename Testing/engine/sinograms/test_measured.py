"""Measured data that are as stated give the phantom."""

import json

import numpy as np
import pytest

from gloredi import read_result, reconstruct
from gloredi.ct.geometry import Geometry
from gloredi.report import MEASURED_NOTICE
from support.phantoms import disc, disc_sinogram

GRID = {"size": 64, "pixel_mm": 2}
FAN = {"geometry": "fan", "source_mm": 240}


@pytest.mark.parametrize(("size", "bins"), [(96, 138), (97, 140), (96, 97), (96, 200), (96, 80)])
def test_the_command_takes_tomopys_layout(cli, tmp_path, size, bins):
    geometry = Geometry(size, tuple(np.arange(90) * np.pi / 90), bins)
    views = disc_sinogram(geometry, 25, 11, -6) * 0.0192 * 2
    np.save(tmp_path / "s.npy", np.stack([views, 1.1 * views], 1))
    options = ["--size", size, "--pixel-mm", 2, "--photons", "none"]
    assert cli("reconstruct", tmp_path / "s.npy", "-o", tmp_path / "out", *options)[0] == 0
    result = read_result(tmp_path / "out")
    for volume in result.images.values():
        inside = volume.voxels[:, disc(size, 21, 11, -6) == 1]
        assert inside.mean(1) == pytest.approx([0, 100], abs=3)
        assert volume.spacing_mm.tolist() == [2, 2, 2]
    assert result.report["notice"] == MEASURED_NOTICE


@pytest.mark.parametrize(
    "degrees",
    [
        np.linspace(0, 180, 36),
        np.arange(37) * 360 / 37,
        np.linspace(90, -90, 40, endpoint=False),
        np.arange(40) * 111.246,
        np.sort(np.random.default_rng(0).uniform(0, 180, 50)),
    ],
)
def test_any_angles_serve_with_an_axis_that_is_found(phantom, degrees):
    data = phantom.measured(degrees, shift=4.3, photons=1e6)
    result = reconstruct(data, angles=degrees, centre="auto", **GRID)
    assert result.report["input"]["centre"] == pytest.approx(51.8, abs=0.05)
    assert phantom.error(result.gloredi) < 30


def test_the_flags_take_a_file_of_angles_and_a_bin(phantom, cli, tmp_path):
    np.save(tmp_path / "a.npy", degrees := np.arange(35) * 360 / 35)
    np.save(tmp_path / "s.npy", phantom.measured(degrees, shift=-3))
    options = ["--size", 64, "--pixel-mm", 2, "--angles", tmp_path / "a.npy", "--centre", 44.5]
    assert cli("reconstruct", tmp_path / "s.npy", "-o", tmp_path / "out", *options)[0] == 0
    assert phantom.error(read_result(tmp_path / "out").gloredi) < 30
    assert tmp_path.name not in json.dumps(read_result(tmp_path / "out").report)


@pytest.mark.parametrize("photons", [1e3, 1e4, 1e6])
def test_the_estimated_noise_serves_as_well_as_the_true_one(phantom, photons):
    data = phantom.measured(photons=photons)
    guessed, told = (reconstruct(data, photons=one, **GRID) for one in ("auto", photons))
    assert 0.5 < guessed.report["settings"]["photons"] / photons < 2
    assert phantom.error(guessed.gloredi) < 1.1 * phantom.error(told.gloredi)


@pytest.mark.parametrize("size", [32, 44])
def test_a_small_image_shows_the_middle_of_the_object(phantom, size):
    result = reconstruct(phantom.measured(), size=size, pixel_mm=2)
    middle = slice(32 - size // 2, 32 + size // 2)
    assert np.abs(result.gloredi.voxels[0] - phantom.hu[middle, middle]).mean() < 20
    assert result.gloredi.voxels.max() < 1300


def test_truncated_views_leave_no_bright_rim_and_are_mentioned(phantom):
    result = reconstruct(phantom.measured(bins=40), **GRID)
    for volume in result.images.values():
        assert np.abs(volume.voxels[0] - phantom.hu)[disc(64, 19) == 1].mean() < 50
    assert "past the detector" in " ".join(result.report["notes"])


@pytest.mark.parametrize(("source", "beam"), [(np.inf, {}), (120, FAN)])
def test_a_detector_that_sees_one_side_is_completed_from_the_other(phantom, source, beam):
    data = phantom.measured(degrees := np.arange(91) * 360 / 91, 44, -14, source)
    result = reconstruct(data, angles=degrees, centre=7.5, model="fbp", **GRID, **beam)
    assert phantom.error(result.fbp) < 40


@pytest.mark.parametrize("density", [0.001, 0.1, 52])
def test_faint_and_dense_samples_keep_their_values(phantom, density):
    pixel_mm = min(2, 2 / density)
    data = phantom.measured() * density * pixel_mm / 2
    result = reconstruct(data, size=64, pixel_mm=pixel_mm)
    for volume in result.images.values():
        found = (volume.voxels[0] / 1000 + 1) / density
        means = [found[disc(64, *one) == 1].mean() for one in ((6, 0, 12), (4, 10, -8))]
        assert means == pytest.approx([1, 2], rel=0.02)


@pytest.mark.parametrize("air", [0.3, -0.1])
def test_a_wrong_flat_field_is_taken_off(phantom, air):
    result = reconstruct(phantom.measured(photons=1e6) + air, **GRID)
    assert result.report["input"]["air"] == pytest.approx(air, abs=0.002)
    assert phantom.error(result.gloredi) < 30


def test_an_empty_slice_is_air(phantom):
    data = np.stack([0 * phantom.measured(), phantom.measured()], 1)
    assert (reconstruct(data, model="fbp", **GRID).fbp.voxels[0] == -1000).all()


def test_a_dead_bin_is_mentioned_and_noise_is_not(phantom):
    def notes(data):
        return " ".join(reconstruct(data, model="fbp", **GRID).report["notes"])

    assert "dead" not in notes(data := phantom.measured(photons=300))
    data[:, 30] = 5
    assert "bin 30 often" in notes(data)


def test_a_fans_short_scan_is_as_good_as_its_whole_turn(phantom):
    def error(degrees):
        data = phantom.measured(degrees, source=120)
        return phantom.error(reconstruct(data, angles=degrees, model="fbp", **GRID, **FAN).fbp)

    assert error(np.arange(20, 240, 3)) < 1.5 * error(np.arange(0, 360, 3))
