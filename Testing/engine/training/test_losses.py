import numpy as np
import pytest
import scipy.fft
import torch

from gloredi.training.losses import band_vectors, contrastive_loss, directional_loss, pixel_loss
from gloredi.training.soap import Soap

rng = np.random.default_rng(0)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def loss_at(density, error):
    """Of a slice of even density, of which one half is wrong by `error`."""
    target = torch.full((1, 4, 4), float(density))
    return pixel_loss(target + torch.tensor([error, error, 0, 0]), target).item()


def test_halving_an_error_gains_as_much_in_a_hard_scan_as_in_an_easy_one():
    hard, easy = (loss_at(1, 2 * error) - loss_at(1, error) for error in (0.8, 0.1))
    assert hard > 0.5
    assert easy == pytest.approx(hard, rel=0.02)


def test_the_same_error_costs_most_in_soft_tissue_and_least_in_metal():
    assert loss_at(1, 0.1) > loss_at(0.2, 0.1) + 0.3 > loss_at(8, 0.1) + 1
    assert loss_at(1, 0.1) == pytest.approx(loss_at(1, -0.1), abs=1e-5)


def test_the_pixel_loss_of_a_perfect_image_is_finite_and_least():
    assert -10 < loss_at(1, 0) < loss_at(1, 0.001)


def test_directional_loss_takes_a_cosine_at_each_position():
    s, t = rng.normal(size=(2, 2, 5, 3, 3))
    cosines = [unit(s[b, :, i, j]) @ unit(t[b, :, i, j]) for b, i, j in np.ndindex(2, 3, 3)]
    assert directional_loss(tensor(s), tensor(t)).item() == pytest.approx(
        1 - np.mean(cosines), rel=1e-5
    )


@pytest.mark.parametrize(("band", "kept"), [((0.2, 0.5), slice(13, 33)), ((0, 1), slice(None))])
def test_band_is_the_supplements_square_of_the_dct(band, kept):
    latent = rng.normal(size=(2, 3, 64, 64))
    expected = unit(
        scipy.fft.dctn(latent, axes=(2, 3), norm="ortho")[:, :, kept, kept].reshape(2, -1)
    )
    assert np.allclose(band_vectors(tensor(latent), band), expected, atol=1e-5)


def test_contrastive_loss_anchors_on_students_and_teachers_only():
    pool = unit(rng.normal(size=(3 + 3 + 4, 8)))
    terms = []
    for anchor in range(6):
        scores = np.exp(pool @ pool[anchor] / 0.07)
        terms.append(-np.log(scores[(anchor + 3) % 6] / np.delete(scores, anchor).sum()))
    ours = contrastive_loss(tensor(pool[:3]), tensor(pool[3:6]), tensor(pool[6:]))
    assert ours.item() == pytest.approx(np.mean(terms), rel=1e-4)


def test_soap_beats_adam_where_inputs_are_correlated():
    def final_loss(make_step):
        torch.manual_seed(0)
        layer, truth = torch.nn.Conv2d(4, 4, 3), torch.nn.Conv2d(4, 4, 3).requires_grad_(False)
        step = make_step(layer)
        for done in range(300):
            x = torch.randn(2, 1, 1, 1) + 0.05 * torch.randn(2, 4, 8, 8)
            loss = (layer(x) - truth(x)).square().mean()
            loss.backward()
            step(0.02 * (1 - done / 300))
        return loss.item()

    def adam(layer):
        optimiser = torch.optim.Adam(layer.parameters())

        def step(rate):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()

        return step

    assert final_loss(lambda layer: Soap(layer.parameters()).step) < final_loss(adam) / 10
