"""CUDA's code paths on a pretended card, and at the same time without torch's bridge to NumPy."""

from contextlib import closing
from dataclasses import replace
from functools import partialmethod

import numpy as np
import pytest
import torch

from gloredi.ct.geometry import Geometry
from gloredi.ct.scanner import Scanner
from gloredi.errors import Cancelled
from gloredi.io.volumes import read_volume
from gloredi.methods.catalogue import ARCHITECTURES, methods
from gloredi.methods.model import load_model
from gloredi.methods.total_variation import TotalVariation
from gloredi.pipeline import process
from gloredi.runtime.arrays import to_tensor
from gloredi.runtime.device import choose_device
from gloredi.settings import Acquisition, Settings
from gloredi.studies.catalogue import STUDIES
from gloredi.studies.running import run_study
from gloredi.training import validation
from gloredi.training.preparation import prepare
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from support.phantoms import disc, disc_sinogram, small_ct

LIVER = (-200 + 35 * 440 / 128, -180 + 64 * 440 / 128, 35)


def test_the_card_is_as_strict_as_a_real_one(card):
    there, here = torch.ones(3, device="cuda"), torch.ones(3)
    assert (there * torch.tensor(2.0))[torch.arange(2)].device.type == "cuda"
    for mixed in (lambda: there + here, lambda: here[there.long()], lambda: here[0].add_(there[0])):
        with pytest.raises(RuntimeError, match="same device"):
            mixed()
    with pytest.raises(TypeError, match="cuda:0"):
        np.from_dlpack(there)
    card.launches.clear()
    card.waits.clear()
    assert (there.view(1, 3) + 1).sum().item() == 6
    assert (card.launches.total(), card.waits.total()) == (2, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"also": [name for name in methods() if name not in ("fbp", Settings.model)]},
        {"stagger": True, "also": ["tv"], "photons": 1e3, "electronic_noise": 5, "size": 48},
        {"geometry": "fan", "views": 37, "filter": "hann"},
        {"views": 181, "size": 112},
    ],
    ids=["every method", "staggered", "fan", "gridded"],
)
def test_a_run_gives_the_voxels_of_the_cpu(card, monkeypatch, options):
    monkeypatch.setattr(
        TotalVariation, "__init__", partialmethod(TotalVariation.__init__, rounds=12)
    )
    settings = Settings.of(**{"views": 18, "simulator": "builtin"} | options)
    here = process(small_ct(3), replace(settings, device="cpu"))
    assert not card.launches
    there = process(small_ct(3), settings)
    assert there.report["device"] == "CUDA (pretended)"
    for key, image in here.images.items():
        assert np.abs(image.voxels - there.images[key].voxels).max() <= 1


@pytest.mark.skipif(torch.__version__ < "2.5", reason="its CPU cannot stand in for bfloat16")
def test_a_card_with_bfloat16_convolves_in_it(card, small_model):
    card.capability = 8, 0
    here, there = (
        process(small_ct(1), Settings.of(model=small_model, views=18, device=d))
        for d in ("cpu", "cuda")
    )
    assert (here.report["precision"], there.report["precision"]) == ("float32", "bfloat16")
    assert 0 < np.abs(here.gloredi.voxels - there.gloredi.voxels).mean() < 5


def test_float32_also_turns_off_tf32(card, monkeypatch):
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    choose_device("cuda")
    assert torch.backends.cudnn.allow_tf32
    monkeypatch.setenv("GLOREDI_FLOAT32", "1")
    choose_device("cuda")
    left_on = torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32
    torch.backends.cudnn.allow_tf32 = True  # its default
    assert not left_on


@pytest.mark.parametrize("bins", [slice(None), slice(14, -14)], ids=["whole", "truncated"])
def test_measured_data_gives_the_voxels_of_the_cpu(card, cli, small_model, tmp_path, bins):
    chords = disc_sinogram(Geometry.covering(32, 18), 12)[:, bins]
    np.save(tmp_path / "disc.npy", 0.02 * chords[:, None].repeat(2, 1))
    for device in ("cpu", "cuda"):
        how = ["--size", 32, "--pixel-mm", 1, "--model", small_model, "--device", device]
        assert cli("reconstruct", tmp_path / "disc.npy", "-o", tmp_path / device, *how)[0] == 0
        assert bool(card.launches) == (device == "cuda")
    here, there = (read_volume(tmp_path / name / "gloredi.nrrd").voxels for name in ("cpu", "cuda"))
    assert np.abs(here - there).max() <= 1


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_finds_what_it_does_on_the_cpu(card, scans, name):
    study = STUDIES[name]
    small = {"model": "fbp", "views": 18, "lps": LIVER, "diameter": 30, "full_views": 72}
    small |= {"places": 16, "repeats": 1, "seeds": 2}
    known = {*study.parameters.declared(), *study.settings}
    options = {key: value for key, value in small.items() if key in known}
    subject = scans if study.subject == "folder" else small_ct(3, 128)
    here, there = (run_study(name, subject, device=d, **options).record for d in ("cpu", "cuda"))
    assert there["device"] == "CUDA (pretended)"
    assert there["table"] == here["table"]


@pytest.mark.parametrize("model", ARCHITECTURES)
def test_each_network_computes_its_gradients_on_the_card(card, model):
    network = ARCHITECTURES[model].make(*[1, 1] * (model == "gloredi"))
    network.place(torch.device("cuda"))
    image = to_tensor(disc(32, 12), np.float32)[None].cuda()
    network(Scanner(Acquisition(9), 32, 1).simulate(image.repeat(2, 1, 1), [0, 1])).sum().backward()
    gradients = [one.grad for one in network.parameters() if one.grad is not None]
    assert gradients and all(one.is_cuda for one in gradients)


def test_training_resumes_on_the_card_and_ends_where_the_cpu_does(card, train):
    def cancel(_done, _total, label):
        if label.startswith("step 1"):
            raise Cancelled

    _, here = train("cpu", device="cpu")
    with pytest.raises(Cancelled):
        train("card", cancel)
    header, there = train("card", resume=True)
    assert card.launches and header["history"]["steps"] == 2
    torch.testing.assert_close(there, here)


def test_validation_runs_on_the_card(card, scans, small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "SLICES_PER_CASE", 1)
    prepare(scans, tmp_path / "slices.npz")
    model, device = load_model(small_model), torch.device("cuda", 0)
    model.network.place(device)
    with closing(SliceCache(tmp_path / "slices.npz")) as cache:
        cases = validation.Validation(cache, np.arange(3), model, Recipe(views=(12,)), device)
        assert min(cases.psnr_db(model.network).values()) > 15


def test_an_old_card_is_told_which_build_it_needs(card):
    def fail(_name):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    card.capability, card.before = (6, 1), fail
    assert "need the build cu126" in choose_device("auto").description
