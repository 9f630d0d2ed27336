import pytest
import torch

from gloredi.methods import loading
from gloredi.runtime.precision import convolution_dtype
from support.dead_bridge import lend_bridge_to_tests

lend_bridge_to_tests()


@pytest.fixture
def claim_bfloat16(monkeypatch):
    """Any CPU can compute in bfloat16, though one without the instructions does so slowly."""

    def forget():
        convolution_dtype.cache_clear()
        loading._placed_model.cache_clear()

    def claim(native):
        if native and torch.__version__ < "2.5":
            pytest.skip("this torch lacks some of bfloat16 on a CPU, and never gets to use it")
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native, raising=False)
        forget()

    monkeypatch.delenv("GLOREDI_FLOAT32", raising=False)
    yield claim
    forget()
