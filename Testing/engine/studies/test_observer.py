import numpy as np
import pytest
from scipy import stats

from gloredi.studies.observer import PATCH_RADII, channels, detectability
from gloredi.studies.places import groups_in
from gloredi.studies.sites import APART_DIAMETERS

RADIUS, SIGMA = 4, 20
OFFSETS = np.argwhere(np.ones((17, 17))) - 8
OFFSETS = OFFSETS[np.hypot(*OFFSETS.T) <= PATCH_RADII * RADIUS]
RADII = np.hypot(*OFFSETS.T) / RADIUS
TEMPLATES = channels(RADII)


def signal(d_prime):
    """A smooth bump, of which the ideal observer in white noise gets its norm over sigma."""
    bump = np.exp(-2 * RADII**2)
    return bump * d_prime * SIGMA / np.linalg.norm(bump)


@pytest.mark.parametrize("d_prime", [0.5, 2, 6])
def test_it_matches_the_closed_form_in_white_noise(d_prime):
    absent, other = np.random.default_rng(0).normal(60, SIGMA, (2, 4000, 2, len(RADII)))
    found = detectability((other + signal(d_prime)) @ TEMPLATES, absent @ TEMPLATES)
    assert found.d_prime == pytest.approx(d_prime, abs=0.03 + 0.02 * d_prime)
    scores = [(one @ signal(1)).ravel() for one in (other + signal(d_prime), absent)]
    assert found.auc == pytest.approx(stats.mannwhitneyu(*scores)[0] / 8000**2, abs=0.01)


@pytest.mark.parametrize("places", [16, 128])
@pytest.mark.parametrize("anatomy", [0, 0.9])
def test_its_intervals_cover_as_often_as_they_claim(places, anatomy):
    """Some of the variance, as anatomy does, stays the same in each repeat at a place."""
    rng, covered, estimates = np.random.default_rng(1), [], []
    for _ in range(600):
        fixed, fresh = (rng.normal(0, SIGMA, (places, n, TEMPLATES.shape[1])) for n in (1, 3))
        absent = anatomy**0.5 * fixed + (1 - anatomy) ** 0.5 * fresh
        found = detectability(absent + signal(2) @ TEMPLATES, absent)
        covered.append(found.d_prime_interval[0] < 2 < found.d_prime_interval[1])
        estimates.append(found.d_prime)
        assert covered[-1] == (found.auc_interval[0] < 0.92135 < found.auc_interval[1])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
    assert np.mean(estimates) == pytest.approx(2, rel=0.03)


def test_they_also_cover_where_the_places_patches_overlap_most():
    rng, covered = np.random.default_rng(2), []
    groups = groups_in({0: np.ones((42, 42), bool)}, (1, 1), APART_DIAMETERS[-1] * 2 * RADIUS, 128)
    pixels = np.concatenate([group.places for group in groups])[:, None] + OFFSETS + 8
    for _ in range(600):
        absent = rng.normal(0, SIGMA, (58, 58))[pixels[..., 0], pixels[..., 1]][:, None]
        low, high = detectability((absent + signal(2)) @ TEMPLATES, absent @ TEMPLATES)[1]
        covered.append(low < 2 < high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


def test_it_discounts_an_organ_whose_hu_change_from_place_to_place():
    rng = np.random.default_rng(3)
    absent = rng.normal(0, SIGMA, (2000, 1, len(RADII))) + rng.normal(0, 300, (2000, 1, 1))
    found = detectability((absent + signal(2)) @ TEMPLATES, absent @ TEMPLATES)
    expected = np.linalg.norm(signal(2) - signal(2).mean()) / SIGMA
    assert found.d_prime == pytest.approx(expected, rel=0.04)


def test_an_image_without_noise_gives_a_finite_figure():
    absent = np.zeros((16, 1, TEMPLATES.shape[1]))
    assert np.isfinite(detectability(absent + signal(1) @ TEMPLATES, absent).d_prime)
