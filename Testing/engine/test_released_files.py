"""Testing/released/N holds small files of format version N, written by a release that had it."""

import csv
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from gloredi.io.results import read_result
from gloredi.io.volumes import SAMPLE
from gloredi.methods.model import load_model
from gloredi.methods.tensor_file import read_tensors
from gloredi.training import loop
from gloredi.training.job import train_model
from gloredi.training.preparation import prepare_to_resume
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from support.phantoms import disc, scan_of, small_ct

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize("version", "12")
def test_a_model_gives_the_image_that_its_release_gave(version, claim_bfloat16, tmp_path):
    claim_bfloat16(False)  # as when the image was stored
    stored = RELEASED / version / "student.safetensors"
    scan = scan_of(torch.from_numpy(disc(32, 12, 1, 2))[None], 9)
    load_model(str(stored)).save(tmp_path / "again")
    for path in (stored, tmp_path / "again"):
        model = load_model(str(path))
        model.network.prepare_for_use(torch.device("cpu"))
        with torch.no_grad():
            image = model.network(scan).numpy()
        assert np.abs(image - np.load(stored.with_name("student-disc.npy"))).max() < 1e-4
        assert (model.views, model.training[0]["steps"]) == ((8, 12), 12)


@pytest.mark.parametrize("version", "12")
def test_a_checkpoint_resumes_on_version_1_slices(version, tmp_path):
    shutil.copytree(RELEASED / version, tmp_path, dirs_exist_ok=True)
    recipe = Recipe(steps=16, size=32, views=(8, 12), variant="E", bank=3, rate=5e-3)
    with closing(SliceCache(RELEASED / "1" / "slices.npz")) as cache:
        history = loop.train(cache, tmp_path / "student.safetensors", recipe, resume=True)
    assert [step for step, _ in history.validations] == [0, 12, 16]
    start, stored, resumed = (score for _, score in history.validations)
    assert start < stored - 0.1 < resumed


def test_a_resumed_run_is_not_compared_with_a_start_that_was_scored_on_other_scans(tmp_path):
    shutil.copytree(RELEASED / "2", tmp_path, dirs_exist_ok=True)
    recipe = Recipe(steps=13, size=32, views=(8, 12), variant="E", bank=3, rate=5e-3)
    slices, model = RELEASED / "1" / "slices.npz", tmp_path / "student.safetensors"
    summary = train_model(slices, model, recipe, resume=True)
    assert (summary["steps"], summary["start_psnr_db"]) == (13, None)
    assert ", from " not in summary["message"]
    history = read_tensors(model.with_suffix(".checkpoint"), "checkpoint")[0]["history"]
    assert min(history["floors_db"].values()) > 20  # no group may fall below the kept model


def test_a_version_1_result_opens_with_figures_that_fit_its_images():
    result = read_result(RELEASED / "1" / "result")
    assert np.array_equal(result.reference.voxels, small_ct(2, 32).voxels.clip(-1000))
    for method in ("fbp", "gloredi"):
        error = getattr(result, method).voxels.clip(-1000, 2000) - result.reference.voxels
        rmse = np.sqrt(np.square(error, dtype=float).mean((1, 2))).mean()
        assert result.metrics[method]["wide"]["rmse_hu"] == pytest.approx(rmse, abs=0.1)


def test_a_version_1_measured_result_opens_as_measured():
    result = read_result(RELEASED / "1" / "measured")
    assert result.reference is None
    assert "measured" in result.report["notice"]
    for volume in result.images.values():
        assert volume.voxels[0][disc(32, 7, 1, 2) == 1].mean() == pytest.approx(0, abs=10)


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_version_1_batch_opens_and_is_never_mixed_with_todays(cli, refused, tmp_path):
    out = shutil.copytree(RELEASED / "1" / "batch", tmp_path / "out")
    before = summary(out)
    for row in before:
        figures = read_result(out / row["Case"] / "18-views").metrics["gloredi"]["wide"]
        assert round(figures["psnr_db"], 2) == float(row["Student PSNR (dB)"])
    batch = ["batch", RELEASED / "1" / "cases", "-o", out, "--views", 18]
    assert "18-views was made by" in refused(*batch)
    assert summary(out) == before
    assert "2 done, 0 kept" in cli(*batch, "--overwrite")[1]
    for old, new in zip(before, summary(out), strict=True):
        assert list(new)[: len(old)] == list(old)
        assert list(new.values())[:4] == list(old.values())[:4]
        assert float(new["FBP PSNR (dB)"]) == pytest.approx(float(old["FBP PSNR (dB)"]), abs=0.1)


def test_version_1_slices_are_known_to_be_of_their_scans(tmp_path):
    cases = shutil.copytree(RELEASED / "1" / "cases", tmp_path / "cases")
    for file in cases.rglob("*.nrrd"):
        os.utime(file, (10**9, 10**9))  # as when they were prepared
    slices = shutil.copy(RELEASED / "1" / "cases.slices.npz", tmp_path / "slices.npz")
    with closing(SliceCache(slices)) as cache:
        assert prepare_to_resume(cases, slices, cache.fingerprint, 0.1, 1000) == []
    assert slices.read_bytes() == (RELEASED / "1" / "cases.slices.npz").read_bytes()


def keys_of(record):
    """Every path of keys, as a script would follow it."""
    if isinstance(record, list):
        return set().union(*map(keys_of, record))
    if not isinstance(record, dict):
        return {()}
    return {(key, *rest) for key, inner in record.items() for rest in {(), *keys_of(inner)}}


@pytest.mark.parametrize(
    ("study", "arguments"),
    [
        ("evaluate", [RELEASED / "1" / "cases"]),
        ("sweep", [SAMPLE, "--size", 64]),
        ("lesion", [SAMPLE, "--size", 128, "--lps", 129, -215, -121]),
    ],
)
def test_what_reads_a_version_1_study_record_reads_todays(cli, tmp_path, study, arguments):
    released = json.loads((RELEASED / "1" / "studies" / f"{study}.json").read_text())
    assert cli(study, *arguments, "--views", 18, "-o", tmp_path)[0] == 0
    today = json.loads((tmp_path / f"{study}.json").read_text())
    assert keys_of(released) - keys_of(today) == set()
