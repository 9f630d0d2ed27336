import pytest
import torch

from gloredi import engine
from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.networks.precision import convolution_dtype
from gloredi.pipeline import process
from gloredi.settings import Settings


@pytest.fixture
def claim_bfloat16(monkeypatch):
    """Any CPU can compute in bfloat16, though one without the instructions does so slowly."""

    def forget():
        convolution_dtype.cache_clear()
        engine._placed_model.cache_clear()

    def claim(native):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
        forget()

    monkeypatch.delenv("GLOREDI_FLOAT32", raising=False)
    yield claim
    forget()


@pytest.mark.parametrize("model", ["gloredi-dc", "gloredi"])
def test_bfloat16_costs_under_a_twentieth_of_a_decibel(claim_bfloat16, model):
    settings, scores = Settings.of(model=model, size=128, device="cpu"), []
    for native in (False, True):
        claim_bfloat16(native)
        scores.append(process(read_volume(SAMPLE), settings).metrics["gloredi"]["wide"]["psnr_db"])
    assert 0 < abs(scores[0] - scores[1]) < 0.05
