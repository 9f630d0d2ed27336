"""A run's sinogram goes out to another program, and that program's volume comes back."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from gloredi import (
    GloReDiError,
    Settings,
    Volume,
    process,
    read_result,
    reconstruct,
    score,
    sinogram_files,
    write_result,
)
from gloredi.pipeline.sinograms import export
from support.phantoms import restored, save, small_ct
from support.toolbox import astra_fbp


def exported(folder, volume, **options):
    settings = Settings(**{"views": 18} | options)
    result = process(volume, settings)
    write_result(result, folder, picture=False, attachments=sinogram_files(volume, settings))
    return result


def oblong():
    volume = small_ct(2, 32)
    return Volume(volume.voxels[:, 4:], volume.affine @ np.diag([1, 1.2, 1, 1]))


def psnr(result, key):
    return result.metrics[key]["wide"]["psnr_db"]


@pytest.fixture(scope="module")
def run():
    return process(small_ct(3), Settings(views=36, model="fbp", filter="hann"))


@pytest.mark.parametrize(
    ("volume", "options"),
    [
        (small_ct(3, 32), {}),
        (oblong(), {"geometry": "fan", "photons": 1e4, "electronic_noise": 5}),
        (small_ct(1), {"geometry": "paper", "size": 33, "photons": None}),
        (restored(small_ct(16, 32), (0, 2, 1), (-1, 1, -1)), {"stagger": True, "slices": (1, 2)}),
    ],
)
def test_reconstruct_gives_the_runs_voxels(tmp_path, monkeypatch, volume, options):
    monkeypatch.setattr(export, "_CHUNK_VALUES", 2 * 32**2)
    ran = exported(tmp_path, volume, **options)
    again = reconstruct(tmp_path / "sinogram.npy")
    for key, image in ran.images.items():
        assert np.array_equal(again.images[key].voxels, image.voxels)
        assert np.allclose(again.images[key].affine, image.affine)


def test_options_that_repeat_the_record_change_nothing_and_others_are_checked(tmp_path):
    ran = exported(tmp_path, small_ct(2, 32), photons=1e4)
    stated = {"size": 32, "pixel_mm": 13.75, "angles": np.arange(18) * 10, "photons": 1e4}
    again = reconstruct(tmp_path, **stated)
    assert np.array_equal(again.gloredi.voxels, ran.gloredi.voxels)
    with pytest.raises(GloReDiError, match="axis seems"):
        reconstruct(tmp_path, centre=20)


def test_the_arrays_alone_give_the_same_voxels(tmp_path):
    ran = exported(tmp_path, small_ct(5), model="fbp", stagger=True)
    data, angles = (np.load(tmp_path / name)[...] for name in ("sinogram.npy", "angles.npy"))
    assert angles[:, 0] == pytest.approx(np.array([0, 1, 2, 0, 1]) * 10 / 3)
    again = reconstruct(data[:, 1:], angles=angles[1:], size=64, pixel_mm=440 / 64, model="fbp")
    assert np.abs(again.fbp.voxels - ran.fbp.voxels[1:]).max() <= 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "newer"),
        ({"shape": [9, 1, 48]}, "another name"),
        ({"frame": 1}, "damaged"),
    ],
)
def test_a_record_that_does_not_serve_is_refused(tmp_path, change, cause):
    exported(tmp_path, small_ct(1, 32), model="fbp")
    path = tmp_path / "sinogram.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(GloReDiError, match=cause):
        reconstruct(tmp_path, model="fbp")


def tomopy_sirt(data, degrees, size):
    tomopy = pytest.importorskip("tomopy")
    grid = {"num_gridx": size, "num_gridy": size, "ncore": 1}
    return tomopy.recon(data, np.radians(degrees), algorithm="sirt", num_iter=100, **grid)


@pytest.mark.parametrize("program", [astra_fbp, tomopy_sirt])
def test_another_programs_image_lands_on_the_reference(cli, tmp_path, program):
    ct = save(restored(small_ct(2), (0, 1, 2), (-1, -1, 1)), tmp_path / "ct.nrrd")
    out, both = tmp_path / "out", tmp_path / "both"
    assert cli("run", ct, "-o", out, "--views", 48, "--model", "fbp", "--sinogram")[0] == 0
    image = program(np.load(out / "sinogram.npy"), np.load(out / "angles.npy"), 64)
    np.save(tmp_path / "Jane Doe.npy", image)
    status, printed, _ = cli("score", out, tmp_path / "Jane Doe.npy", "-o", both)
    assert status == 0
    assert "per-pixel" in printed
    assert "pixels off" not in printed
    result = read_result(both)
    assert psnr(result, "outside") > psnr(result, "fbp") - 1.5
    assert "Jane" not in (both / "report.json").read_text()


def test_the_recipes_of_the_docs_run(root, cli, tmp_path, monkeypatch):
    pytest.importorskip("astra")
    page = (root / "docs" / "sinograms.md").read_text(encoding="utf-8")
    theirs, ours = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    save(small_ct(1), tmp_path / "ct.nrrd")
    assert cli("run", "ct.nrrd", "-o", "out", "--views", 60, "--sinogram")[0] == 0
    exec(theirs.replace("512", "64"), {})
    assert "ASTRA" in cli("score", "out", "theirs.npy", "--name", "ASTRA")[1]
    exec(ours, {})
    assert np.array_equal(np.load("out/sinogram.npy"), np.load("from-python/sinogram.npy"))


@pytest.mark.parametrize("water", [1, 0.0192, 0.0192 * 440 / 64])
def test_our_own_image_gets_our_own_figures_in_any_units(run, water):
    array = np.pad((run.fbp.voxels / 1000 + 1) * water, [(0, 0), (3, 3), (3, 3)])
    result = score(run, array, name="Mine")
    assert np.array_equal(result.images["mine"].voxels, run.fbp.voxels)
    assert psnr(result, "mine") == pytest.approx(psnr(run, "fbp"), abs=1e-4)
    assert "mine" not in run.metrics


def test_a_volume_is_matched_in_the_patient_however_it_is_stored():
    volume = restored(small_ct(4, 32), (0, 1, 2), (-1, 1, 1))
    whole, part = (process(volume, Settings(model="fbp", slices=s)) for s in (None, (1, 2)))
    result = score(part, restored(whole.fbp, (2, 0, 1), (-1, -1, 1)))
    figures = result.report["per_slice"]
    assert figures["outside"]["wide"]["ssim"] == pytest.approx(figures["fbp"]["wide"]["ssim"])


def test_the_neighbours_of_a_staggered_range_are_left_out(tmp_path):
    volume = restored(small_ct(6, 32), (0, 1, 2), (-1, 1, 1))
    ran = exported(tmp_path, volume, model="fbp", stagger=True, slices=(1, 2))
    data, angles = (np.load(tmp_path / name) for name in ("sinogram.npy", "angles.npy"))
    image = np.concatenate([astra_fbp(data[:, [k]], angles[k], 32) for k in range(6)])
    result = score(ran, image)
    assert psnr(result, "outside") == pytest.approx(psnr(ran, "fbp"), abs=1.5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu[:, ::-1], r"array\[:, ::-1, :\]"),
        (lambda hu: hu[::-1], r"array\[::-1, :, :\]"),
        (lambda hu: hu.swapaxes(1, 2), r"array.swapaxes\(1, 2\) "),
        (lambda hu: hu[:, 1:, 1:], r"\(3, 64, 64\)"),
        (lambda hu: hu[1:], r"\(3, 64, 64\)"),
        (lambda hu: hu * np.nan, "NaN"),
        (lambda hu: hu + 1024, "units"),
        (lambda hu: (hu + 1000) / 300, "units"),
        (lambda hu: 0 * hu, "resemble"),
    ],
)
def test_what_would_be_scored_unfairly_is_refused(run, change, cause):
    with pytest.raises(GloReDiError, match=cause):
        score(run, change(run.fbp.voxels))


def test_a_volume_in_another_place_is_refused_and_a_small_shift_is_mentioned(run):
    moved = run.fbp.affine + np.outer([3, 0, 0, 0], [0, 0, 0, 1])
    with pytest.raises(GloReDiError, match="do not lie on"):
        score(run, replace(run.fbp, affine=moved))
    shifted = (run.fbp.voxels + np.roll(run.fbp.voxels, 1, 2)) / 2
    assert re.search("about 0.[456] pixels off", score(run, shifted).report["notes"][-1])
