from contextlib import closing

import numpy as np
import pytest
import torch

from gloredi.errors import GloReDiError
from gloredi.training.batches import Batches
from gloredi.training.preparation import prepare
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from gloredi.training.starting import starting_model
from gloredi.volume import Volume
from support.dicom import PATIENT_ID, write_series
from support.phantoms import save, small_ct


def test_a_mixed_tree_is_split_by_patient_and_keeps_no_identifier(tmp_path):
    scans = tmp_path / "scans"
    write_series(scans / "2020" / "x", small_ct(3))
    write_series(scans / "2021" / "y", small_ct(2))
    save(small_ct(200), scans / "Smith" / "long.nii.gz")
    save(small_ct(2), scans / "Smith" / "again" / "short.nrrd")
    save(
        Volume((small_ct().voxels > 0).astype(np.uint8), np.eye(4)), scans / "Smith" / "labels.nrrd"
    )
    save(small_ct(4), scans / "Jones.mha")
    (skipped,) = prepare(scans, path := tmp_path / "s.npz")
    assert "Smith/labels" in skipped
    assert not any(word.encode() in path.read_bytes() for word in ("Smith", "Jones", PATIENT_ID))
    with closing(SliceCache(path)) as cache:
        assert sorted(np.bincount(cache.patients)) == [4, 5, 202]
        training, held_out = cache.split(0.3)
        assert len(held_out)
        assert not set(cache.patients[training]) & set(cache.patients[held_out])
        shares = np.bincount(cache.patients, cache.chances(np.arange(len(cache))))
        assert shares.max() < 0.67  # of 96% of the slices
    written = path.stat().st_mtime_ns
    prepare(scans, path, overwrite=False)
    assert path.stat().st_mtime_ns == written


def test_one_patient_cannot_be_validated(tmp_path):
    prepare(save(small_ct(), tmp_path / "one.nrrd"), tmp_path / "s.npz")
    with (
        closing(SliceCache(tmp_path / "s.npz")) as cache,
        pytest.raises(GloReDiError, match="second patient"),
    ):
        cache.split(0.1)


def test_batches_vary_in_everything_and_depend_only_on_their_step(cache):
    recipe = Recipe(size=(32, 48), variant="N")

    def batches(rank=0):
        return Batches(
            cache, cache.split(0)[0], starting_model(recipe), recipe, torch.device("cpu"), rank
        )

    source = batches()
    drawn = [source[step] for step in range(32)]
    geometries = [batch.scan.projector.geometry for batch in drawn]
    assert {one.size for one in geometries} == {32, 48}
    assert {one.is_fan for one in geometries} == {False, True}
    assert min(one.views for one in geometries) < 18 < 144 < max(one.views for one in geometries)
    noise = torch.cat([batch.scan.variance.mean((1, 2)) for batch in drawn])
    assert noise.max() > 1e6 * noise.min()
    assert torch.equal(batches()[31].scan.sinograms, drawn[31].scan.sinograms)
    assert not torch.equal(batches(rank=1)[31].target, drawn[31].target)
