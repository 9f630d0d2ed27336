import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gloredi import GloReDiError, Settings, Volume, process, read_volume, run_study
from gloredi.pipeline.engine import Engine
from gloredi.progress import silent
from gloredi.studies.slabs import scan_slabs
from gloredi.studies.spheres import Sphere, with_spheres
from support.phantoms import disc, restored, save, small_ct

AFFINE = np.diag([2.0, 2.0, 5.0, 1.0])
LIVER = (60, 96, 10)


def two_organs(sigma=10, slices=5):
    """In fat: one of 60 HU around (x, y) = (70, 96) mm, and one of 150 HU around (150, 96)."""
    plane = 900 * disc(96, 47) - 1000 + 160 * disc(96, 24, -13) + 250 * disc(96, 14, 27)
    noise = np.random.default_rng(0).normal(0, sigma, (slices, 96, 96))
    return Volume((plane + noise * (plane > -200)).astype(np.float32), AFFINE)


def lesion(volume, **options):
    defaults = {"lps": LIVER, "diameter": 10, "contrast": -10, "views": 36, "model": "fbp"}
    return run_study("lesion", volume, **defaults | options).record


@given(st.floats(4, 14), st.floats(-1, 1), st.floats(0.5, 5))
def test_a_sphere_adds_its_own_volume(diameter, shift, thickness):
    volume = Volume(np.zeros((31, 40, 24)), np.diag([1, 0.6, thickness, 1]))
    sphere = Sphere(15, 20 + shift, 12 - shift, diameter, 1)
    added = with_spheres(volume.stack(), [sphere], thickness).hu
    assert added.sum() * 0.6 * thickness == pytest.approx(np.pi / 6 * diameter**3, rel=0.02)
    assert (added.sum((0, 2)) @ np.arange(40)) / added.sum() == pytest.approx(20 + shift, abs=0.03)


def test_the_references_d_prime_is_that_of_its_white_noise_and_its_places_are_the_organs():
    record = lesion(two_organs(), repeats=1)
    axis = (np.arange(400) - 199.5) / 40
    chord = 2 * np.sqrt((25 - axis**2 - axis[:, None] ** 2).clip(min=0))
    pixels = np.pad(np.minimum(chord / 5, 1), 80).reshape(7, 80, 7, 80).mean((1, 3))
    low, high = record["rows"][0]["d_prime_interval"]
    assert low < np.linalg.norm(10 * pixels) / 10 < high < 1.4 * low
    slices, rows, columns = np.transpose(record["places"])
    assert len(slices) > 100
    assert set(slices) == {0, 2, 4}
    assert np.hypot(rows - 47.5, columns - 34.5).max() < 24 - 4


def test_d_prime_rises_with_the_views_on_real_ct(data):
    """At half the size, where it takes a quarter of the time."""
    series = read_volume(next((data / "ct" / "validation-series").iterdir()))
    point = (series.affine @ (140, 240, 21, 1))[:3]
    options = {"views": (18, 36, 144), "size": 256, "places": 64, "repeats": 1}
    record = run_study("lesion", series, lps=point, diameter=8, contrast=-30, **options).record
    reference, *rows = record["rows"]
    for method in ("fbp", "gloredi"):
        few, more, many = (row["d_prime"] for row in rows if row["method"] == method)
        assert few < more < many < reference["d_prime_interval"][1]
        assert few < 0.5 * reference["d_prime"]


def test_the_answer_names_the_fewest_views_that_are_enough(cli, tmp_path):
    ct = save(two_organs(slices=1), tmp_path / "ct.nrrd")
    how = "--lps", 60, 96, 0, "--model", "fbp", "--diameter", 10, "--own-photons", 1e6
    said = cli("lesion", ct, "-o", tmp_path / "l", *how, "--views", 6, 90, 180, "--keep", 60)[1]
    record = json.loads((tmp_path / "l" / "lesion.json").read_text())
    kept = [row["d_prime"] / record["rows"][0]["d_prime"] for row in record["rows"][1::2]]
    assert kept[0] < 0.6 <= min(kept[1:])
    assert record["fewest_views"]["fbp"] == 90
    assert "needs 90 views (12% of this scan's dose)" in said.splitlines()[0]
    assert "CNR" not in said
    assert "more than 6 views" in lesion(two_organs(slices=3), views=6, places=16)["answer"]


def test_a_segment_holds_every_place_however_it_is_stored(cli, refused, tmp_path):
    volume = two_organs()
    labels = np.zeros(volume.voxels.shape, np.uint8)
    labels[:, 30:66, 16:50], labels[2:] = 1, labels[2:] + 2 * (disc(96, 14, 27) == 1)
    stored = restored(replace(volume, voxels=labels), (2, 0, 1), (-1, 1, -1))
    start = "lesion", save(volume, tmp_path / "ct.nrrd"), "--model", "fbp", "--views", 18
    start += "--diameter", 6, "--segment", save(stored, tmp_path / "Miller.nii.gz")
    assert cli(*start, "-o", tmp_path / "a", "--label", 2, "--places", 32)[0] == 0
    text = (tmp_path / "a" / "lesion.json").read_text()
    places = np.array(json.loads(text)["places"], int)
    assert len(places) == 32
    assert (labels[tuple(places.T)] == 2).all()
    assert "Miller" not in text
    assert "segment is empty" in refused(*start, "-o", tmp_path / "b", "--label", 7)


def test_an_organ_without_room_gives_the_contrast_and_says_why_there_is_no_more():
    record = lesion(two_organs(slices=1), lps=(150, 96, 0), diameter=30, views=180)
    assert record["rows"][1]["contrast_kept"] == pytest.approx(1, abs=0.03)
    assert record["rows"][1]["d_prime"] is None
    assert "room for fewer than 16" in record["answer"]


def test_slabs_that_share_a_run_are_each_as_if_alone():
    volume, engine = small_ct(7), Engine(Settings(views=18, stagger=True))
    slabs = [volume.stack((index, index), 2) for index in (0, 3, 3, 5)]
    for slab, images in zip(slabs, scan_slabs(engine, slabs, 4, silent), strict=True):
        assert np.abs(images["gloredi"] - engine.images(slab)["gloredi"][0]).mean() < 1


def test_a_finding_keeps_the_contrast_that_runs_of_its_seeds_show():
    volume = two_organs(0, 1)
    volume.voxels[0] -= 40 * disc(96, 4, -17.5, 0.5)
    options = {"views": (12, 180), "model": "fbp", "photons": 1e5, "seed": 4, "seeds": 3}
    record = run_study("finding", volume, lps=(60, 96, 0), diameter=16, **options).record
    reference, few, _, many, _ = record["rows"]
    assert reference["contrast_hu"] == pytest.approx(-40, abs=0.1)
    assert many["contrast_kept_interval"][0] < 1 < many["contrast_kept_interval"][1]
    assert few["chance"] > 3 * many["chance"]
    hu = process(volume, Settings(views=180, model="fbp", photons=1e5, seed=6)).fbp.voxels[0]
    radii = np.hypot(*(np.indices((96, 96)).T - (48, 30)).T) / 4
    contrast = hu[radii <= 0.75].mean() - np.median(hu[(radii >= 1.25) & (radii <= 2)])
    assert many["contrast_kept_by_seed"][2] == pytest.approx(contrast / -40, abs=0.02)
    with pytest.raises(GloReDiError, match="Nothing stands out"):
        run_study("finding", volume, lps=(80, 110, 0), **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sweep", {}),
        ("dose", {"full_views": 72}),
        ("finding", {"lps": (150, 96, 10), "diameter": 56, "seeds": 2}),
        ("lesion", {"lps": LIVER, "places": 16, "repeats": 1, "neighbours": 1}),
    ],
)
def test_every_study_takes_staggered_views_and_further_methods(name, options):
    def table(stagger):
        shared = {"views": 18, "size": 48, "also": "tv", "stagger": stagger}
        return run_study(name, two_organs(), **shared, **options).record["table"]

    staggered = table(True)
    assert {"FBP", "gloredi-dc", "tv"} <= {row[0] for row in staggered}
    assert staggered != table(False)
