import pytest

from gloredi.pipeline import process
from gloredi.settings import Settings
from gloredi.studies.running import run_study
from support.phantoms import small_ct


@pytest.mark.parametrize(("views", "least_db"), [(18, 31.0), (36, 34.3)])
def test_the_defaults_are_a_fair_rival_on_real_scans(data, views, least_db):
    options = {"views": views, "model": "tv", "size": 256, "geometry": "paper"}
    _, tv = run_study("evaluate", data / "ct" / "validation", **options).record["rows"]
    assert tv["metrics"]["wide"]["psnr_db"] >= least_db


@pytest.mark.parametrize("photons", [1e4, None])
@pytest.mark.parametrize("views", [4, 72, 720])
def test_it_beats_fbp_at_any_dose_and_view_count(views, photons):
    metrics = process(small_ct(1), Settings.of(model="tv", views=views, photons=photons)).metrics
    assert metrics["gloredi"]["wide"]["psnr_db"] > metrics["fbp"]["wide"]["psnr_db"]
