import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from gloredi.errors import Cancelled, GloReDiError
from gloredi.methods import tensor_file
from gloredi.methods.model import load_model
from gloredi.training import distillation, loop
from gloredi.training.recipe import Recipe
from gloredi.volume import Volume
from support.phantoms import disc, save
from support.processes import patched, two_ranks

QUICK = ["--size", 32, "--views", 8, 12]
RECIPE = Recipe(steps=6, size=32, views=(8, 12), variant="E", bank=3)


def state(output):
    return tensor_file.read_tensors(loop.checkpoint_path(output), "checkpoint")[1]


def assert_same(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if not torch.equal(first[name], second[name])] == []


@pytest.mark.parametrize("model", ["gloredi-dc", "gloredi", "ddnet", "fbpconvnet"])
def test_a_few_steps_give_a_model_that_run_accepts(cli, scans, tmp_path, model):
    output = tmp_path / "Dr Müller" / "m.safetensors"
    how = (
        ["--steps", 4, "--size", 64]
        if model == "gloredi-dc"
        else ["--steps", 1, "--size", 32, "--model", model, "--variant", "N"]
    )
    status, said, _ = cli("train", scans, "-o", output, *how)
    assert status == 0
    assert "Patients: 2 to train, 1 held out" in said
    assert output.with_suffix(".curves.png").stat().st_size > 5000
    assert (
        cli("run", scans / "patient0" / "ct.nrrd", "-o", tmp_path / "out", "--model", output)[0]
        == 0
    )
    assert (
        json.loads((tmp_path / "out" / "report.json").read_text())["model"]["architecture"] == model
    )


@pytest.mark.parametrize("options", [{}, {"model": "gloredi", "blocks": (1, 1), "variant": "S"}])
def test_a_cancelled_run_resumes_to_the_very_same_state(cache, tmp_path, options):
    def stop_halfway(done, total, label):
        if done >= total / 2:
            raise Cancelled

    recipe = replace(RECIPE, **options)
    whole, halves = tmp_path / "whole.safetensors", tmp_path / "halves.safetensors"
    expected = loop.train(cache, whole, recipe)
    with pytest.raises(Cancelled):
        loop.train(cache, halves, recipe, progress=stop_halfway)
    assert loop.train(cache, halves, recipe, resume=True).losses == expected.losses
    assert_same(state(halves), state(whole))
    assert {name.split(".")[0] for name in state(whole)} == {"student", "teacher", "bank"}


KILL_WHILE_SAVING = """
import os, pathlib, gloredi.training.loop as loop
loop.CHECKPOINT_SECONDS, write, calls = 0, pathlib.Path.write_bytes, []
def dying(path, content):
    calls.append(path)
    write(path, content[: 1000 if len(calls) == 4 else None])
    if len(calls) == 4:
        os._exit(9)
pathlib.Path.write_bytes = dying
"""


def test_a_run_killed_while_saving_resumes(refused, scans, tmp_path):
    def command(name):
        return "train", scans, "-o", tmp_path / f"{name}.safetensors", "--steps", 5, *QUICK

    assert patched(KILL_WHILE_SAVING, *command("killed")).returncode == 9
    assert "--resume" in refused(*command("killed"))
    assert "seed 0, not 3" in refused(*command("killed"), "--resume", "--seed", 3)
    assert patched("", *command("killed"), "--resume").returncode == 0
    assert patched("", *command("whole")).returncode == 0
    assert_same(state(tmp_path / "killed.safetensors"), state(tmp_path / "whole.safetensors"))


def test_a_loss_that_is_not_finite_or_a_full_disk_replaces_nothing(cache, tmp_path, monkeypatch):
    output = tmp_path / "m.safetensors"
    loop.train(cache, output, replace(RECIPE, steps=2))
    good = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full(path, content):
        path.write_text("part")
        raise OSError(28, "No space left on device")

    for target, name, fault, cause in (
        (distillation, "pixel_loss", lambda image, _: image.sum() * math.nan, "not finite"),
        (type(output), "write_bytes", full, "No space left"),
    ):
        with monkeypatch.context() as patch, pytest.raises(GloReDiError, match=cause):
            patch.setattr(target, name, fault)
            loop.train(
                cache, output, replace(RECIPE, steps=8 if name == "pixel_loss" else 3), resume=True
            )
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == good


def test_a_fine_tune_that_harms_keeps_the_starting_weights(cache, tmp_path):
    history = loop.train(
        cache,
        tmp_path / "m.safetensors",
        Recipe(init="gloredi-dc", steps=3, size=64, rate=0.005, variant="N"),
    )
    assert history.validations[1][1] < history.validations[0][1]
    assert_same(
        load_model(str(tmp_path / "m.safetensors")).network.state_dict(),
        load_model("gloredi-dc").network.state_dict(),
    )


def test_a_budget_in_minutes(cache, tmp_path):
    history = loop.train(
        cache, tmp_path / "m.safetensors", replace(RECIPE, steps=None, minutes=0.02)
    )
    assert 1.2 <= history.seconds < 60
    assert load_model(str(tmp_path / "m.safetensors")).training[0]["settings"]["minutes"] == 0.02


def test_a_short_fine_tune_improves_on_a_new_folders_held_out_patients(cli, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(6):  # rods in a dense shell, unlike any body
        rods = [
            sum(disc(48, 2.5, *rng.uniform(-11, 11, 2)) for _ in range(9)).clip(max=1)
            for _ in range(4)
        ]
        hu = 2500 * (disc(48, 22) - disc(48, 19) + np.stack(rods)) - 1000
        save(
            Volume(hu, np.diag([2.0, 2, 2, 1])),
            tmp_path / ("new" if number else "unseen") / f"{number}.nrrd",
        )
    mine = tmp_path / "mine.safetensors"
    said = cli(
        "train",
        tmp_path / "new",
        "-o",
        mine,
        "--init",
        "gloredi-dc",
        "--steps",
        40,
        "--size",
        48,
        "--views",
        9,
        "--geometry",
        "parallel",
        "--variant",
        "N",
    )[1]
    assert ", from " in said
    cli(
        "evaluate",
        tmp_path / "unseen",
        "--views",
        9,
        "--model",
        "gloredi-dc",
        mine,
        "--json",
        tmp_path / "e.json",
    )
    _, shipped, tuned = (
        row["metrics"]["wide"]["psnr_db"]
        for row in json.loads((tmp_path / "e.json").read_text())["rows"]
    )
    assert tuned > shipped + 0.5


def test_an_existing_model_and_the_starting_one_are_safe(cli, refused, scans, tmp_path):
    output = tmp_path / "m.safetensors"
    load_model("gloredi-dc").save(output)
    assert "--overwrite" in refused("train", scans, "-o", output, "--steps", 1)
    assert "is an input" in refused("train", scans, "-o", output, "--init", output, "--overwrite")
    assert "no " in refused("train", scans, "-o", output, "--resume")
    assert "not in both" in refused("train", scans, "-o", output, "--steps", 1, "--minutes", 1)


BARE_SERVER = "sys.modules |= dict.fromkeys('SimpleITK pydicom nibabel matplotlib PIL'.split())"


def test_prepared_slices_train_with_no_imaging_library(prepared, tmp_path):
    done = patched(
        BARE_SERVER, "train", prepared, "-o", tmp_path / "m.safetensors", "--steps", 1, *QUICK
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("variant", "ES")
def test_two_ranks_train_one_model(scans, tmp_path, variant):
    output = tmp_path / "m.safetensors"
    done = two_ranks("train", scans, "-o", output, "--steps", 3, "--variant", variant, *QUICK)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained 3 steps") == 1
    assert load_model(str(output)).training[0]["slices"] == 3 * 2 * 2
    (bank,) = (tensor for name, tensor in state(output).items() if name.startswith("bank"))
    assert len(bank.unique(dim=0)) == 12  # each rank drew slices of its own


def test_one_command_prints_the_variant_table(cli, prepared):
    status, said, _ = cli("variants", prepared, "--steps", 1, "--seeds", 4, 5, *QUICK)
    assert status == 0
    assert [line.split()[0] for line in said.splitlines()] == ["Variant", "N", "P", "S", "E"]


@pytest.mark.cuda
def test_cuda_trains_and_resumes(cache, tmp_path):
    output, recipe = tmp_path / "m.safetensors", replace(RECIPE, device="cuda", steps=30)
    loop.train(cache, output, recipe)
    history = loop.train(cache, output, replace(recipe, steps=60), resume=True)
    assert history.validations[-1][1] > history.validations[0][1]


def test_resuming_never_changes_the_scans_unnoticed(cli, refused, scans, tmp_path):
    output = ["-o", tmp_path / "m.safetensors", *QUICK]
    cli("train", scans, *output, "--steps", 1, "--init", "gloredi-dc")
    assert "other scans" in refused("train", scans / "patient0", *output, "--steps", 1, "--resume")
    assert cli("train", scans, *output, "--steps", 1, "--resume")[0] == 0
    cli("prepare", scans / "patient0", "-o", tmp_path / "k.slices.npz")
    assert "holds other slices" in refused("train", scans, "-o", tmp_path / "k.safetensors")
