"""Large batches: their parts, the processes that draw them, and a GPU's recordings of them."""

import gc
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import torch

from gloredi.runtime import replays
from gloredi.runtime.arrays import to_array
from gloredi.training import batches, feed, slots
from gloredi.training.distillation import Distiller
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import Slice, SliceCache, write_cache
from gloredi.training.starting import starting_model
from support.phantoms import small_ct

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture
def series(tmp_path):
    slices = (Slice(hu, 6, 0, 2.5 * bool(at)) for at, hu in enumerate(small_ct(8).voxels))
    write_cache(tmp_path / "s.npz", slices)
    with closing(SliceCache(tmp_path / "s.npz")) as cache:
        yield cache


def set_up(series, device=CPU, **options):
    recipe = Recipe(**{"size": 32, "variant": "N", "steps": 9} | options)
    model = starting_model(recipe)
    model.network.place(device)
    return Distiller(model.network, recipe), batches.Batches(
        series, np.arange(8), model, recipe, device
    )


def gradients_of(distiller, parts):
    """What the optimiser is given, which then takes no step."""
    found, optimiser = [], distiller.student.optimiser

    def take(_rate):
        for one in optimiser.parameters:
            found.append(torch.zeros_like(one) if one.grad is None else one.grad)
            one.grad = None

    optimiser.step = take
    distiller.step(parts, 0)
    return torch.cat([one.flatten() for one in found])


def test_a_large_batch_comes_in_parts_of_different_geometries(series):
    _, made = set_up(series, batch=26, views=(8, 12, 16, 20))
    steps = list(islice(feed.steps_from(made, 0), 3))
    assert [[len(part.target) for part in parts] for parts in steps] == [[9, 9, 8]] * 3
    assert all(len({part.scan.geometry for part in parts}) > 1 for parts in steps)
    assert torch.equal(next(feed.steps_from(made, 2))[1].target, steps[2][1].target)


def test_a_step_follows_the_mean_of_its_parts(series, monkeypatch):
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_: torch.ones(()))
    distiller, made = set_up(series, batch=1, views=(8, 12), stagger=True)
    parts = {part.scan.gaps_mm is None: part for part in map(made.__getitem__, range(10))}
    plain, staggered = (gradients_of(distiller, [parts[key]]) for key in (True, False))
    both = gradients_of(distiller, [parts[True], parts[False]])
    torch.testing.assert_close(both, (plain + staggered) / 2)


def test_a_part_holds_the_scans_of_its_own_targets(series):
    _, made = set_up(series, batch=12, views=(8, 12), stagger=True, photons=(None,))
    parts = [made[index] for index in range(10)]
    ends = [part.scan.gaps_mm.isinf().sum() for part in parts if part.scan.gaps_mm is not None]
    assert set(map(int, ends)) == {4}  # two slabs of six
    for part in parts:
        expected = part.scan.projector.project(part.target)
        assert (part.scan.sinograms - expected).norm() < 0.03 * expected.norm()


def test_other_processes_draw_the_same_parts(series, monkeypatch):
    _, made = set_up(series, views=8, variant="E")
    here = [made[index] for index in (3, 4)]
    monkeypatch.setattr(feed, "processes", lambda _: 1)
    with closing(feed.steps_from(set_up(series, views=8, variant="E")[1], 3)) as steps:
        for own, (other,) in zip(here, steps, strict=False):
            torch.testing.assert_close(other.target, own.target)
            torch.testing.assert_close(other.teacher_scan.sinograms, own.teacher_scan.sinograms)


@pytest.mark.cuda
@pytest.mark.parametrize("model", ["gloredi-dc", "gloredi"])
def test_recorded_steps_train_as_plain_ones_do(series, monkeypatch, model):
    monkeypatch.setattr(slots, "SLOTS", 2)
    monkeypatch.setitem(slots.PACES, "cuda", slots.PACES["cuda"]._replace(steps=8))
    monkeypatch.setattr(slots, "_UNEVEN_SHARE", 0.5)
    monkeypatch.setattr(batches, "PART_SLICES", 4)

    def changes():
        distiller, made = set_up(series, CUDA, init=model, size=64, batch=8, stagger=True)
        distiller.set_mode(settled=True)
        weights = distiller.student.optimiser.parameters
        start, losses = torch.cat([one.detach().flatten() for one in weights]), []
        for step in range(14):
            losses.append(distiller.step([made[2 * step], made[2 * step + 1]], 1e-4))
            gc.collect()
        return losses, to_array(torch.cat([one.flatten() for one in weights]) - start)

    recorded_losses, recorded = changes()
    monkeypatch.setattr(replays, "can_record", lambda _: False)
    plain_losses, plain = changes()
    assert recorded_losses == pytest.approx(plain_losses, abs=0.02)
    assert np.corrcoef(recorded, plain)[0, 1] > 0.8
