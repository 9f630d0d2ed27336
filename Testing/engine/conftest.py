import pytest
import torch

from gloredi.methods import loading
from gloredi.runtime.precision import convolution_dtype


@pytest.fixture
def claim_bfloat16(monkeypatch):
    """Any CPU can compute in bfloat16, though one without the instructions does so slowly."""

    def forget():
        convolution_dtype.cache_clear()
        loading._placed_model.cache_clear()

    def claim(native):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native, raising=False)
        forget()

    monkeypatch.delenv("GLOREDI_FLOAT32", raising=False)
    yield claim
    forget()
