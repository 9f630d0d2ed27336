"""Testing/released/N holds small files of format version N, written by the release that had it."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from gloredi.networks.model import load_model
from gloredi.training import loop
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from support.phantoms import disc, scan_of

VERSION_1 = Path(__file__).parents[1] / "released" / "1"


def test_a_version_1_model_gives_the_image_that_its_release_gave(tmp_path):
    scan = scan_of(torch.from_numpy(disc(32, 12, 1, 2))[None], 9)
    load_model(str(VERSION_1 / "student.safetensors")).save(tmp_path / "again")
    for path in (VERSION_1 / "student.safetensors", tmp_path / "again"):
        model = load_model(str(path))
        model.network.prepare_for_use(torch.device("cpu"))
        with torch.no_grad():
            image = model.network(scan).numpy()
        assert np.abs(image - np.load(VERSION_1 / "student-disc.npy")).max() < 1e-4
        assert (model.views, model.training[0]["steps"]) == ((8, 12), 12)


def test_a_version_1_checkpoint_resumes_on_version_1_slices(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    recipe = Recipe(steps=16, size=32, views=(8, 12), variant="E", bank=3, rate=5e-3)
    with closing(SliceCache(tmp_path / "slices.npz")) as cache:
        history = loop.train(cache, tmp_path / "student.safetensors", recipe, resume=True)
    assert [step for step, _ in history.validations] == [0, 12, 16]
    start, stored, resumed = (score for _, score in history.validations)
    assert start < stored - 0.1 < resumed
