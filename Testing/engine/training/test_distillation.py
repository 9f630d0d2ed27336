import pytest
import torch

from gloredi.training.batches import Batches
from gloredi.training.distillation import Distiller
from gloredi.training.recipe import Recipe
from gloredi.training.starting import starting_model

SMALL = {"gloredi-dc": {}, "gloredi": {"blocks": (1, 1)}}


def set_up(cache, model="gloredi-dc", **options):
    recipe = Recipe(model=model, size=32, views=8, steps=9, **SMALL[model], **options)
    start = starting_model(recipe)
    return Distiller(start.network, recipe), Batches(
        cache, cache.split(0)[0], start, recipe, torch.device("cpu")
    )


def weights(distiller):
    roles = {"student": distiller.student, "teacher": distiller.teacher}
    return {
        f"{role} {part}": torch.cat(
            [p.detach().flatten() for p in getattr(learner.pair, part).parameters()]
        )
        for role, learner in roles.items()
        if learner
        for part in ("encoder", "decoder")
    }


def changed(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}


@pytest.mark.parametrize("model", SMALL)
@pytest.mark.parametrize(
    ("variant", "by_the_teachers_step"),
    [
        ("E", {"teacher encoder"}),
        ("P", {"teacher encoder", "teacher decoder"}),
        ("S", {"teacher encoder", "teacher decoder", "student decoder"}),
    ],
)
def test_which_weights_each_variant_updates(cache, model, variant, by_the_teachers_step):
    distiller, batches = set_up(cache, model, variant=variant)
    start, batch = weights(distiller), batches[0]
    assert batch.teacher_scan.projector.geometry.views == 2 * batch.scan.projector.geometry.views
    distiller.teach(distiller.teacher, batch.teacher_scan, batch.target, 1e-3)
    assert changed(start, weights(distiller)) == by_the_teachers_step
    distiller.step([batch], 1e-3)
    assert changed(start, weights(distiller)) == by_the_teachers_step | {
        "student encoder",
        "student decoder",
    }


def test_the_teachers_decoder_is_a_moving_average_in_variant_e(cache):
    distiller, batches = set_up(cache, variant="E", teacher_factor=3)
    assert batches[0].teacher_scan.projector.geometry.views == 24
    distiller.step([batches[0]], 1e-3)
    before = weights(distiller)
    distiller.step([batches[1]], 1e-3)
    expected = 0.9 * before["teacher decoder"] + 0.1 * before["student decoder"]
    assert torch.allclose(weights(distiller)["teacher decoder"], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "pulls"),
    [
        ({"alpha": 0, "beta": 0}, False),
        ({"alpha": 1, "beta": 0}, True),
        ({"alpha": 0, "beta": 1, "bank": 2}, True),
        ({"alpha": 0, "beta": 1, "bank": 300}, False),
        ({"distillation": "l1"}, True),
        ({"distillation": "l2", "alpha": 10}, True),
    ],
)
def test_only_the_distillation_losses_tell_e_from_n(cache, options, pulls):
    gradients = []
    for variant in "EN":
        distiller, batches = set_up(cache, variant=variant, **options)
        distiller.step([batches[0]], 0)
        first = next(distiller.student.pair.encoder.parameters())
        first.register_hook(gradients.append)
        distiller.step([batches[1]], 0)
    assert distiller.teacher is None
    assert ((gradients[0] - gradients[1]).norm() > 1e-3 * gradients[1].norm()) == pulls


@pytest.mark.parametrize(("kind", "expected"), [("l1", 0.5 * 2), ("l2", 0.5 * 5)])
def test_pixelwise_distillation_losses(cache, kind, expected):
    distiller, _ = set_up(cache, variant="E", distillation=kind, alpha=0.5)
    assert distiller._pull(torch.tensor([1.0, -3]), torch.zeros(2)) == expected


def test_the_bank_keeps_the_latest_vectors(cache):
    distiller, batches = set_up(cache, variant="E", bank=3)
    distiller.step([batches[0]], 1e-3)
    (first,) = distiller.banks.values()
    distiller.step([batches[1]], 1e-3)
    (second,) = distiller.banks.values()
    assert len(second) == 3
    assert torch.equal(second[2], first[0])


@pytest.mark.parametrize(
    ("options", "variant"),
    [
        ({}, "N"),
        ({"distillation": "l1"}, "E"),
        ({"alpha": 1}, "E"),
        ({"bank": 4, "variant": "S"}, "S"),
    ],
)
def test_an_option_of_the_distillation_brings_a_teacher(options, variant):
    assert Recipe(**options).implied_variant == variant
