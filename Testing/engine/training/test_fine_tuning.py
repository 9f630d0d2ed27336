from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from gloredi.errors import GloReDiError
from gloredi.methods.model import load_model
from gloredi.training import batches, loop, slots
from gloredi.training.preparation import prepare
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from gloredi.training.starting import starting_model
from gloredi.training.validation import Validation
from support.phantoms import save_patients

UNLINKED = str(Path(__file__).parents[2] / "released" / "2" / "student.safetensors")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    prepare(save_patients(folder / "scans", slices=6), folder / "slices.npz")
    with closing(SliceCache(folder / "slices.npz")) as cache:
        yield cache


def scripted(monkeypatch, *scores):
    results = iter(scores)
    monkeypatch.setattr(Validation, "psnr_db", lambda *_: next(results))


def test_a_fine_tune_is_validated_at_the_sizes_and_doses_of_its_start(series):
    recipe = Recipe(init="gloredi-dc", size=32, photons=1e5, views=9)
    model = starting_model(recipe)
    scores = Validation(series, np.arange(6), model, recipe, CPU).psnr_db(model.network)
    assert set(scores) >= {
        "32 pixels",
        "64 pixels",
        "1e+06 photons",
        "10000 photons",
        "a noise-free dose",
    }


def test_a_gain_on_average_does_not_excuse_a_loss_at_one_size(series, tmp_path, monkeypatch):
    scripted(monkeypatch, {"32 pixels": 30, "64 pixels": 40}, {"32 pixels": 33, "64 pixels": 39})
    recipe = Recipe(init=UNLINKED, steps=1, views=(4, 40), size=64)
    history = loop.train(series, output := tmp_path / "m.safetensors", recipe)
    assert (history.kept_step, history.worse_at, history.best_psnr_db) == (0, "64 pixels", 35)
    assert load_model(str(output)).description() == load_model(UNLINKED).description()


def test_staggered_training_links_an_older_model_and_counts_its_slices(
    series, tmp_path, monkeypatch
):
    drawn, draw = [], batches.Batches.__getitem__
    monkeypatch.setattr(
        batches.Batches, "__getitem__", lambda *given: drawn.append(draw(*given)) or drawn[-1]
    )
    recipe = Recipe(init=UNLINKED, steps=6, stagger=True, validation_share=0)
    loop.train(series, output := tmp_path / "m.safetensors", recipe)
    model = load_model(str(output))
    assert {batch.scan.gaps_mm is None for batch in drawn} == {True, False}
    assert model.training[-1]["slices"] == sum(len(batch.target) for batch in drawn)
    links = [v for name, v in model.network.named_parameters() if ".links." in name]
    assert links
    assert all(weights.any() for weights in links)


def test_staggered_training_needs_adjacent_slices(cache, tmp_path):
    with pytest.raises(GloReDiError, match="adjacent slices"):
        loop.train(cache, tmp_path / "m.safetensors", Recipe(steps=1, size=32, stagger=True))


def test_the_matrices_that_wait_for_their_turn_are_bounded(series, monkeypatch):
    recipe = Recipe(size=64, variant="N", batch=1)
    made = batches.Batches(series, np.arange(6), starting_model(recipe), recipe, CPU)
    roomy = [made[step].scan.sinograms for step in range(12)]
    monkeypatch.setattr(batches, "_KEPT_BYTES", 0)
    assert all(torch.equal(made[step].scan.sinograms, one) for step, one in enumerate(roomy))
    assert sum(kept.cache.bytes > 0 for kept in made._kept[CPU].values()) == 1


def test_a_dense_scan_is_trained_on_a_patch(series, monkeypatch):
    monkeypatch.setitem(slots.PACES, "cpu", slots.Pace(160, 100 * 64**2))
    for views, size in ((100, 64), (400, 32)):
        recipe = Recipe(size=64, views=views, variant="N")
        model = replace(starting_model(recipe), geometries=("parallel",))
        scan = batches.Batches(series, np.arange(6), model, recipe, CPU)[0].scan
        assert (scan.geometry.size, scan.geometry.views) == (size, views * size // 64)


def test_training_the_links_alone_leaves_every_other_weight_as_it_was(series, tmp_path):
    recipe = Recipe(init=UNLINKED, steps=2, stagger=True, links_only=True, validation_share=0)
    loop.train(series, output := tmp_path / "m.safetensors", recipe)
    before, after = (load_model(str(one)).network.state_dict() for one in (UNLINKED, output))
    assert all(torch.equal(after[name], weights) for name, weights in before.items())
    assert all(after[name].any() for name in after if name not in before)
