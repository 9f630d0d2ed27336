import pytest

from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.pipeline import process
from gloredi.settings import Settings


@pytest.mark.parametrize("model", ["gloredi-dc", "gloredi"])
def test_bfloat16_costs_under_a_twentieth_of_a_decibel(claim_bfloat16, model):
    settings, scores = Settings.of(model=model, size=128, device="cpu"), []
    for native in (False, True):
        claim_bfloat16(native)
        scores.append(process(read_volume(SAMPLE), settings).metrics["gloredi"]["wide"]["psnr_db"])
    assert 0 < abs(scores[0] - scores[1]) < 0.05
