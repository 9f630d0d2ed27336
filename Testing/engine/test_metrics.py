import numpy as np
import pytest
import torch

from gloredi.pipeline.metrics import measure
from support.phantoms import sample_hu


@pytest.mark.parametrize(
    ("window", "low", "high"), [("wide", -1000, 2000), ("soft_tissue", -200, 300)]
)
def test_figures_match_scikit_image(window, low, high):
    theirs = pytest.importorskip("skimage.metrics")
    reference = sample_hu()[200:301, 100:250].astype(np.float32)
    image = reference + np.random.default_rng(0).normal(0, 40, reference.shape).astype(np.float32)
    ours = measure(torch.from_numpy(reference)[None], {"a": torch.from_numpy(image)[None]})["a"][
        window
    ]
    a, b = ((hu.clip(low, high).astype(float) - low) / (high - low) for hu in (reference, image))
    assert ours["psnr_db"] == pytest.approx(
        [theirs.peak_signal_noise_ratio(a, b, data_range=1)], abs=1e-3
    )
    assert ours["rmse_hu"] == pytest.approx(
        [(high - low) * np.sqrt(np.mean((a - b) ** 2))], rel=1e-4
    )
    # Scikit-image drops a border of five, which is just the paper's zero padding.
    ssim = theirs.structural_similarity(
        np.pad(a, 5), np.pad(b, 5), data_range=1, gaussian_weights=True, use_sample_covariance=False
    )
    assert ours["ssim"] == pytest.approx([ssim], abs=1e-4)


def test_a_perfect_slice_has_finite_figures():
    air = torch.full((1, 8, 8), -1000.0)
    assert measure(air, {"a": air})["a"]["wide"]["psnr_db"] == [100]
