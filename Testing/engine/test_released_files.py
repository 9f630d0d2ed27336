"""Testing/released/N holds small files of format version N, written by a release that had it."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from gloredi.io.results import read_result
from gloredi.methods.model import load_model
from gloredi.training import loop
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


def test_a_version_1_result_opens_with_figures_that_fit_its_images():
    result = read_result(RELEASED / "1" / "result")
    assert np.array_equal(result.reference.voxels, small_ct(2, 32).voxels.clip(-1000))
    for method in ("fbp", "gloredi"):
        error = getattr(result, method).voxels.clip(-1000, 2000) - result.reference.voxels
        rmse = np.sqrt(np.square(error, dtype=float).mean((1, 2))).mean()
        assert result.metrics[method]["wide"]["rmse_hu"] == pytest.approx(rmse, abs=0.1)
