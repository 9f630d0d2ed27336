"""The shipped weights on the bundled slice, which they were not trained on."""

from dataclasses import replace

import numpy as np
import pytest

from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.pipeline import process
from gloredi.settings import Settings
from support.phantoms import disc


def run(**options):
    return process(read_volume(SAMPLE), Settings.of(**options))


def psnr(result, method):
    return result.metrics[method]["wide"]["psnr_db"]


@pytest.mark.parametrize(
    ("options", "least_db"),
    [
        ({"views": 18}, 40),
        ({"views": 72}, 45),
        ({"views": 36, "geometry": "fan"}, 42),
        ({"views": 36, "geometry": "paper", "size": 256}, 43),
        ({"views": 36, "geometry": "paper", "size": 256, "model": "gloredi"}, 34),
    ],
)
def test_quality(options, least_db):
    assert psnr(run(**options), "gloredi") > least_db


@pytest.mark.parametrize("photons", [1e4, None])
@pytest.mark.parametrize("views", [9, 720])
def test_the_default_model_beats_fbp_at_the_corners_of_its_range(views, photons):
    result = run(views=views, photons=photons, size=256)
    assert psnr(result, "gloredi") > psnr(result, "fbp")


@pytest.mark.parametrize("photons", [1e4, None])
@pytest.mark.parametrize("views", [9, 144])
def test_the_default_model_is_no_worse_than_fbp_in_air(views, photons):
    air = np.random.default_rng(0).normal(-998, 4, (2, 48, 64))
    air[1] = -1000
    volume = replace(read_volume(SAMPLE), voxels=air)
    result = process(volume, Settings.of(views=views, photons=photons))
    student, fbp = (
        np.square(one.stack().hu.clip(-1000) - result.reference.stack().hu).mean((1, 2))
        for one in (result.gloredi, result.fbp)
    )
    assert (student <= fbp).all()


def test_the_livers_mean_is_within_3_hu():
    result, liver = run(), disc(512, 15, -106, 34) == 1
    reference, student = (
        volume.stack().hu[0][liver] for volume in (result.reference, result.gloredi)
    )
    assert reference.std() < 25
    assert abs(np.mean(student - reference)) < 3


def test_no_size_costs_half_a_decibel_though_the_couch_touches_the_edge():
    native = psnr(run(views=36), "gloredi")
    for size in (528, 544, 1024):
        assert psnr(run(views=36, size=size), "gloredi") > native - 0.5


def test_staggered_views_show_more_of_a_thin_chest_at_the_same_dose(data):
    slab = read_volume(data / "ct" / "validation-slabs" / "thin" / "LIDC-IDRI-0004-chest.nrrd")
    plain, staggered = (
        psnr(process(slab.part((4, 9)), Settings(views=18, stagger=on)), "gloredi")
        for on in (False, True)
    )
    assert staggered > plain + 1.3
