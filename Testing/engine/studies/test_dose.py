import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gloredi import Settings, Volume, process, read_volume, run_study
from gloredi.ct.dose import dose_of, dose_text, estimate_photons
from gloredi.io.volumes import SAMPLE
from gloredi.settings import FILTERS
from support.phantoms import disc, restored, save, small_ct

WATER = Volume((1000 * disc(160, 72) - 1000)[None], np.diag([1.2, 1.2, 5, 1]))


def dense(volume, photons, kernel="ramp"):
    return process(volume, Settings(views=720, photons=photons, filter=kernel, model="fbp")).fbp


@pytest.mark.parametrize("kernel", FILTERS)
@pytest.mark.parametrize("photons", [1e4, 1e6])
def test_the_estimate_recovers_a_dense_scans_photons(kernel, photons):
    assert 1 / 2 < estimate_photons(dense(WATER, photons, kernel)) / photons < 2


def test_it_does_so_through_real_anatomy_whichever_the_kernel():
    found = [estimate_photons(dense(small_ct(1, 256), 5e4, kernel)) / 5e4 for kernel in FILTERS]
    assert 1 / 2 < min(found) <= max(found) < 2
    assert max(found) / min(found) < 1.4


def test_it_does_not_depend_on_how_the_volume_is_stored_or_on_a_painted_patch():
    sample = read_volume(SAMPLE)
    own = estimate_photons(sample)
    assert estimate_photons(restored(sample, (0, 2, 1), (1, -1, 1))) == own
    painted = sample.voxels.copy()
    painted[:, 300:380, 200:400] = 0
    assert estimate_photons(replace(sample, voxels=painted)) == pytest.approx(own, rel=0.3)


@pytest.mark.parametrize("volume", [WATER, small_ct(1, 64), small_ct(1, 128)])
def test_there_is_no_estimate_without_noise_to_read(volume):
    dose = dose_of(volume, Settings())
    assert dose["share"] is None
    assert "own_photons=" in dose_text(dose)


def test_a_share_counts_views_photons_and_the_width_of_a_ray():
    def share(**settings):
        return dose_of(WATER, Settings(own_photons=5e5, **settings))["share"]

    assert share(views=72, photons=1e6) == pytest.approx(0.2)
    assert share(views=720, photons=1e4) == pytest.approx(0.02)
    assert share(views=72, photons=1e6, size=80) == pytest.approx(0.1)
    assert share(photons=None) is None


def test_run_states_its_share_of_the_scans_own_dose(cli, tmp_path):
    ct = save(dense(WATER, 1e5), tmp_path / "ct.nrrd")
    said = cli("run", ct, "-o", tmp_path / "a", "--photons", 1e5, "--model", "fbp")[1]
    dose = json.loads((tmp_path / "a" / "report.json").read_text())["dose"]
    assert 0.05 < dose["share"] < 0.2
    assert dose_text(dose) in said
    said = cli("run", ct, "-o", tmp_path / "b", "--own-photons", 2e6, "--model", "fbp")[1]
    assert "5% of this scan's own dose, as given" in said


def test_equal_doses_are_the_runs_that_they_name(cli, tmp_path):
    ct = save(small_ct(3, 64), tmp_path / "ct.nrrd")
    said = cli("dose", ct, "-o", tmp_path / "d", "--views", 18, 72, "--own-photons", 2e6)[1]
    rows = json.loads((tmp_path / "d" / "dose.json").read_text())["rows"]
    assert [row["dose_share"] for row in rows] == pytest.approx([0.025] * 4 + [0.1] * 4)
    assert [(row["views"], row["photons"]) for row in rows[:2]] == [(18, 2e6), (720, 5e4)]
    same = Settings(views=720, photons=5e4, electronic_noise=10, slices=(1, 1))
    assert rows[3]["metrics"] == process(small_ct(3, 64), same).metrics["gloredi"]
    assert "Electronic noise: 10 photons" in said
    assert "FBP has the higher PSNR with lower current" in said
    assert Image.open(tmp_path / "d" / "dose.png").width > 5 * 300


def test_enough_electronic_noise_lets_fewer_views_win():
    def verdict(noise):
        options = {"views": 72, "photons": 2e6, "model": "fbp", "electronic_noise": noise}
        return run_study("dose", small_ct(1, 128), **options).record["summary"].splitlines()[0]

    assert "with lower current, by" in verdict(0)
    assert "with fewer views, by" in verdict(300)


def test_doses_that_cannot_be_matched_are_refused(refused, tmp_path):
    start = "dose", save(small_ct(1), tmp_path / "ct.nrrd"), "-o", tmp_path / "d"
    assert "need fewer views" in refused(*start, "--views", 720)
    assert "fewer than 100" in refused(*start, "--photons", 1000)
    assert "--full-views" in refused(*start, "--model", "gloredi")
    assert not (tmp_path / "d").exists()
