from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from gloredi import Settings, Volume, process
from gloredi.ct.scanner import Scanner
from gloredi.runtime import chunks
from support.phantoms import disc, disc_sinogram, restored, small_ct

LINKED = ["gloredi-dc", "tv"]


def drifting(slices, gap_mm=1.5):
    """The sample, moving by a tenth of a pixel in each slice."""
    plane = small_ct(1, 32).voxels[0].astype(np.float32)
    places = np.arange(slices) / 10
    voxels = [
        (1 - at % 1) * np.roll(plane, int(at), 1) + at % 1 * np.roll(plane, int(at) + 1, 1)
        for at in places
    ]
    return Volume(np.stack(voxels), np.diag([8.0, 8, gap_mm, 1]))


def student(volume, **options):
    result = process(volume, Settings(**{"views": 9, "stagger": True} | options))
    return result.gloredi.voxels.astype(int)


@pytest.mark.parametrize(
    ("geometry", "views", "gap"), [("parallel", 12, 15), ("paper", 12, 30), ("paper", 9, 20)]
)
def test_three_slices_share_the_gap_between_two_directions(geometry, views, gap):
    scanner = Scanner(Settings(views=views, geometry=geometry, stagger=True, photons=None), 64, 1)
    image = torch.from_numpy(disc(64, 12, 14, -9))
    scan = scanner.simulate(image.expand(4, -1, -1), range(5, 9))
    for sinogram, thirds in zip(scan.sinograms.numpy(), (2, 0, 1, 2), strict=True):
        chords = disc_sinogram(scanner.geometry.turned(np.radians(gap * thirds / 3)), 12, 14, -9)
        assert np.linalg.norm(sinogram - chords) < 0.03 * np.linalg.norm(chords)


@pytest.mark.parametrize("model", LINKED)
def test_neither_chunks_nor_a_range_nor_the_storage_order_matter(
    model, claim_bfloat16, monkeypatch
):
    claim_bfloat16(False)
    volume = drifting(30)
    whole = student(volume, model=model)
    assert np.abs(student(volume, model=model, slices=(14, 15)) - whole[14:16]).max() <= 2
    monkeypatch.setattr(chunks, "_MOST_SLICES", 7)
    flipped = student(restored(volume, (0, 1, 2), (-1, 1, 1)), model=model)
    assert np.abs(flipped[::-1] - whole).max() <= 2


@pytest.mark.parametrize("model", LINKED)
def test_a_slice_reads_its_neighbours_only_if_they_are_staggered_and_near(model):
    def influence(gap_mm, stagger):
        volume = drifting(3, gap_mm)
        other = replace(volume, voxels=volume.voxels + np.array([0, 0, 60])[:, None, None])
        before, after = (student(one, model=model, stagger=stagger)[1] for one in (volume, other))
        return np.abs(after - before).max()

    assert influence(1.5, True) > 3
    assert influence(1.5, False) == influence(12.5, True) == 0


@pytest.mark.parametrize("model", LINKED)
@pytest.mark.parametrize("volume", [drifting(1), drifting(3, 15)])
def test_a_lone_slice_is_reconstructed_as_without_staggering(model, volume, claim_bfloat16):
    claim_bfloat16(False)
    staggered, plain = (student(volume, model=model, stagger=on) for on in (True, False))
    assert np.abs(staggered - plain).max() <= 1


@pytest.mark.parametrize("way", [1, -1])
def test_only_the_lone_slices_of_a_series_keep_their_views(way):
    origins = np.outer([0, 2, 30, 60, 62, 64, 66], [0, 0, way])
    volume = replace(drifting(7, way), origins=origins)
    staggered, plain = (student(volume, model="fbp", stagger=on) for on in (True, False))
    kept = np.abs(staggered - plain).max((1, 2)) <= 1
    assert kept.tolist() == [True, False, True, True, False, False, True]
    alone = student(volume, model="fbp", slices=(2, 2))
    assert np.abs(alone - plain[2]).max() <= 1


def test_no_slice_reads_across_a_gap_in_the_series():
    volume = drifting(4)
    origins = np.outer([0, 1.5, 40, 41.5], [0, 0, 1])
    whole = student(replace(volume, origins=origins), model="tv")
    assert np.abs(whole[:2] - student(volume.part((0, 1)), model="tv")).max() <= 1


def test_total_variation_gains_from_staggered_views():
    volume = drifting(6)
    staggered, plain = (
        student(volume, model="tv", stagger=on) - volume.voxels for on in (True, False)
    )
    assert staggered.std() < 0.85 * plain.std()


def test_a_model_without_links_takes_a_staggered_scan_slice_by_slice():
    model = Path(__file__).parents[1] / "released" / "2" / "student.safetensors"
    metrics = process(drifting(4), Settings(views=9, stagger=True, model=model)).metrics
    assert metrics["gloredi"]["wide"]["psnr_db"] > metrics["fbp"]["wide"]["psnr_db"]
