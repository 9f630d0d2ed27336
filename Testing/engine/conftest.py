import pytest
import torch

from gloredi.methods.networks.precision import convolution_dtype
from gloredi.pipeline import engine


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
