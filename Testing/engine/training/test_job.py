"""Replacing an earlier run, and resuming with another budget."""

import errno
import os
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from gloredi.errors import Cancelled, GloReDiError
from gloredi.methods.model import load_model
from gloredi.training.job import train_model
from gloredi.training.preparation import prepare, prepare_to_resume
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from support.phantoms import save, save_patients, small_ct

RECIPE = Recipe(model="ddnet", steps=1, size=32, views=8, geometry="parallel", photons=1e6, batch=1)


def content(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_an_earlier_run_stays_whole_until_its_replacement_has_finished(scans, tmp_path):
    output, longer = tmp_path / "m.safetensors", replace(RECIPE, steps=3, seed=1)
    train_model(scans, output, RECIPE)
    before = content(tmp_path)
    assert len(before) == 4

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch, pytest.raises(GloReDiError, match="No space"):
        patch.setattr("gloredi.methods.tensor_file.save", full_disk)
        train_model(scans, output, longer, overwrite=True)
    assert content(tmp_path) == before

    def stop(_done, _total, label):
        if label.startswith("step 2"):
            raise Cancelled

    with pytest.raises(Cancelled):
        train_model(scans, output, longer, overwrite=True, progress=stop)
    assert content(tmp_path) == before | {"m.unfinished": False}

    assert train_model(scans, output, replace(longer, steps=4), resume=True)["steps"] == 4
    after = content(tmp_path)
    assert after.keys() == before.keys()
    assert not after.items() & before.items()
    assert load_model(str(output)).training[-1]["settings"]["seed"] == 1


def slices_in(path):
    with closing(SliceCache(path)) as cache:
        parts = [[cache[number] for number in part] for part in cache.split(0.1)]
        return *parts, cache.fingerprint


def test_a_larger_budget_gets_more_slices_and_keeps_the_held_out_ones(tmp_path):
    scans, path = save_patients(tmp_path / "scans", slices=8), tmp_path / "s.npz"
    prepare(scans, path, draws=1)
    training, held_out, fingerprint = slices_in(path)
    for file in scans.rglob("*.nrrd"):
        os.utime(file, (0, 0))  # as after a copy to another machine
    assert prepare_to_resume(scans, path, fingerprint, 0.1, draws=500) == []
    more, still_held_out, same = slices_in(path)
    assert (len(training), len(more), same) == (2, 16, fingerprint)
    assert {one.patient for one in more} == {one.patient for one in training}
    assert np.array_equal([one.hu for one in still_held_out], [one.hu for one in held_out])

    os.utime(save(small_ct(8, seed=4), scans / "patient0" / "ct.nrrd"), (0, 0))
    with pytest.raises(GloReDiError, match="other scans"):
        prepare_to_resume(scans, path, fingerprint, 0.1, draws=500)
