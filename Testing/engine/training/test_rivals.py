import json
import math
from statistics import fmean
from types import SimpleNamespace

import pytest
import torch

from gloredi.errors import Cancelled
from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.methods.model import load_model
from gloredi.methods.networks.base import Restoration
from gloredi.methods.networks.dudonet import DuDoNet
from gloredi.methods.networks.dudotrans import DuDoTrans
from gloredi.training import rivals
from gloredi.training.batches import Batches
from gloredi.training.contest import Contest
from gloredi.training.costs import peak_bytes
from gloredi.training.distillation import Distiller
from gloredi.training.loop import train
from gloredi.training.losses import pixel_loss, restoration_loss
from gloredi.training.recipe import Recipe
from gloredi.training.starting import starting_model
from gloredi.training.validation import Validation

CPU = torch.device("cpu")
DUAL_DOMAIN = ["dudonet", "dudotrans", "ddptrans"]
TINY = {"size": 32, "views": 8, "geometry": "parallel", "photons": 1e6, "device": "cpu"}


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    """At its published width, a step of DuDoNet takes seconds."""
    monkeypatch.setattr(DuDoNet.__init__, "__defaults__", (4,))
    monkeypatch.setattr(DuDoTrans.__init__, "__defaults__", (16,))
    monkeypatch.setattr(rivals, "COST_SIZE", 32)


class PlainFbp(torch.nn.Module):
    def forward(self, scan):
        return scan.fbp


@pytest.mark.parametrize(("name", "steps"), [("dudonet", 30), ("dudotrans", 30), ("ddptrans", 12)])
def test_briefly_trained_it_beats_fbp_on_a_held_out_patient(cache, tmp_path, name, steps):
    recipe = Recipe(model=name, steps=steps, variant="N", rate=4e-3, **TINY)
    train(cache, tmp_path / "m.safetensors", recipe, validate=False)
    model = load_model(str(tmp_path / "m.safetensors"))
    score = Validation(cache, cache.split(recipe.validation_share)[1], model, recipe, CPU).psnr_db
    assert fmean(score(model.network).values()) > fmean(score(PlainFbp()).values()) + 1


@pytest.mark.parametrize(("name", "variant"), list(zip(DUAL_DOMAIN, "ESP", strict=True)))
def test_both_domains_learn_beside_a_teacher(cache, name, variant):
    """Filling in views beats FBP by itself, so the test above does not show that."""
    recipe = Recipe(model=name, variant=variant, bank=2, batch=1, **TINY)
    model = starting_model(recipe)
    distiller = Distiller(model.network, recipe)
    batch = Batches(cache, cache.split(0)[0], model, recipe, CPU)[0]

    @torch.no_grad()
    def losses():
        restoration = model.network.encoder(batch.scan).restoration
        images = restoration.image, model.network(batch.scan)
        return restoration_loss(restoration, batch.target), *(
            pixel_loss(image, batch.target) for image in images
        )

    distiller.set_mode(settled=name == "ddptrans")  # without its dropout
    at_first = losses()[0]
    for _ in range(14):
        distiller.step([batch], 5e-4)
    restored, draft, final = losses()
    assert restored < at_first
    assert final < draft
    assert [len(bank) for bank in distiller.banks.values()] == [2]


def test_the_sinogram_and_its_image_weigh_as_the_final_image_does():
    target, truth = torch.ones(1, 10, 10), torch.full((1, 4, 16), 10.0)

    def loss(ray_error):
        error = lambda difference: difference.abs().mean((1, 2))  # noqa: E731
        restored = Restoration(truth + ray_error, target + 0.1, lambda _: truth, error)
        return restoration_loss(restored, target).item()

    assert loss(1) == pytest.approx(math.log(0.1 + 0.002) + pixel_loss(target + 0.1, target).item())
    worse_image = pixel_loss(target + 1, target) - pixel_loss(target + 0.5, target)
    assert loss(10) - loss(5) == pytest.approx(worse_image.item(), abs=0.01)


def test_dudotrans_learns_from_a_scan_without_noise(cache):
    recipe = Recipe(model="dudotrans", variant="N", **TINY | {"photons": (None,)})
    model = starting_model(recipe)
    batch = Batches(cache, cache.split(0)[0], model, recipe, CPU)[0]
    assert math.isfinite(Distiller(model.network, recipe).step([batch], 1e-3))


def test_every_architecture_gets_the_same_samples(cache):
    recipes = Contest(size=32, views=(8, 16)).recipes()
    assert recipes.keys() == ARCHITECTURES.keys()
    assert {name for name in recipes if recipes[name].variant != "N"} == {"gloredi", "gloredi-dc"}
    model = starting_model(recipes["ddnet"])
    first, *others = (Batches(cache, cache.split(0)[0], model, r, CPU)[3] for r in recipes.values())
    assert all(torch.equal(first.scan.sinograms, other.scan.sinograms) for other in others)


def test_peak_memory_counts_what_is_held_at_once():
    def work():
        for _ in range(3):
            held = SimpleNamespace(one=torch.empty(10**6), other=torch.empty(10**6 // 2))
            del held

    assert peak_bytes(work, CPU) == 6 * 10**6


def test_the_command_prints_and_records_the_comparison(cli, refused, scans, tmp_path):
    out = tmp_path / "Dr Müller"
    how = "--model", "ddnet", "dudonet", "--size", 32, "--views", 8, 16, "--steps", 2
    status, said, _ = cli("rivals", scans, "-o", out, *how)
    assert status == 0
    assert "Over FBP (dB)" in said
    assert "Patients: 2 to train, 1 scored" in said
    names = {"rivals.json", "rivals.png", "ddnet.safetensors", "dudonet.safetensors"}
    assert {path.name for path in out.iterdir()} == names
    text = (out / "rivals.json").read_text()
    assert "ller" not in text
    record = json.loads(text)
    assert record["format_version"] == 1
    assert [row[:2] for row in record["table"][1:]] == [
        [method, views] for views in (8, 16) for method in ("FBP", "ddnet", "dudonet")
    ]
    fbp, _, dudonet = record["table"][1:4]
    assert dudonet[-2] == pytest.approx(dudonet[2] - fbp[2], abs=0.02)
    model = load_model(str(out / "dudonet.safetensors"))
    assert record["methods"]["dudonet"]["checksum"] == model.checksum
    assert model.training[0]["validation_psnr_db"] is None  # the scored patients chose nothing
    assert record["costs"]["ddnet"]["peak_bytes"] > 4 * record["costs"]["ddnet"]["parameters"] > 2e6
    assert "--overwrite" in refused("rivals", scans, "-o", out, *how)


def test_a_stopped_comparison_resumes_to_the_same_figures(cache, prepared, tmp_path, refused):
    contest = Contest(model=("dudonet", "ddptrans"), steps=4, batch=1, **TINY)

    def stop(done, total, label):
        if done >= 1.25:  # with dropout still to come
            raise Cancelled

    with pytest.raises(Cancelled):
        rivals.compare(cache, tmp_path / "stopped", contest, progress=stop)
    again = "rivals", prepared, "-o", tmp_path / "stopped", "--model", *contest.model
    assert "--resume" in refused(*again, "--steps", 4)
    assert "--steps 4" in refused(*again, "--steps", 9, "--resume")
    resumed = rivals.compare(cache, tmp_path / "stopped", contest, resume=True)
    whole = rivals.compare(cache, tmp_path / "whole", contest)
    assert resumed["rows"] == whole["rows"]
    assert resumed["costs"]["dudonet"]["step_seconds"] is None
