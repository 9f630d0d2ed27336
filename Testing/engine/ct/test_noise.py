import numpy as np
import pytest
import scipy.stats
import torch

from gloredi.ct.noise import add_noise, poisson_quantile, variance_after_logarithm


@pytest.mark.parametrize("mean", [0, 0.01, 1, 7.5, 19.9, 20.1, 300, 1e4])
def test_counts_are_poisson_quantiles(mean):
    normal = torch.randn(20_000, generator=torch.Generator().manual_seed(0))
    ours = poisson_quantile(torch.full_like(normal, mean), normal).numpy()
    truth = scipy.stats.poisson.ppf(scipy.stats.norm.cdf(normal.double()), mean)
    assert np.abs(ours - truth).max() <= 1
    assert (ours != truth).mean() < 0.005


def test_variance_follows_beer_lambert():
    noisy = add_noise(torch.full((1, 200, 200), 4.0), 1e6, 0, [[0]])
    assert noisy.mean() == pytest.approx(4, abs=2e-4)
    assert noisy.var() == pytest.approx(np.exp(4) / 1e6, rel=0.03)


def test_noise_belongs_to_the_seed_and_not_to_the_batch():
    clean = torch.full((3, 9, 20), 2.0)
    together = add_noise(clean, 1e4, 0, [[0, 0], [0, 1], [1, 1]])
    assert torch.equal(together[1], add_noise(clean[:1], 1e4, 0, [[0, 1]])[0])
    assert not torch.equal(together[0], together[1])
    assert not torch.equal(together[1], together[2])


def test_a_ray_that_nothing_passes_stays_finite():
    assert add_noise(torch.full((1, 2, 2), 500.0), 1e4, 0, [[0]]).unique() == pytest.approx(
        np.log(1e4)
    )


@pytest.mark.parametrize("electronic", [0, 10, 40])
def test_the_variance_that_methods_are_told_is_that_of_the_noise(electronic):
    clean = torch.full((1, 200, 200), 5.0)
    told = variance_after_logarithm(clean, 1e5, electronic).mean().item()
    assert add_noise(clean, 1e5, electronic, [[0]]).var().item() == pytest.approx(told, rel=0.04)
