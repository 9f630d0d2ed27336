import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import conv2d, pad

from gloredi.methods.networks import fast_layers
from gloredi.methods.networks.fast_layers import InBands, InBlocks
from gloredi.methods.networks.winograd import Winograd


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 3), st.integers(2, 150), st.integers(2, 150))
def test_winograd_is_the_reflect_padded_convolution(count, height, width):
    torch.manual_seed(0)
    features, bias = torch.randn(count, 5, height, width), torch.randn(7)
    whole, first = torch.randn(3, 5, 3, 3), torch.randn(4, 2, 3, 3)
    padded = pad(features, (1, 1, 1, 1), "reflect")
    expected = torch.cat([conv2d(padded, whole), conv2d(padded[:, :2], first)], 1)
    error = Winograd([whole, first], bias)(features) - expected - bias[:, None, None]
    assert error.norm() < 1e-4 * expected.norm()


@pytest.mark.parametrize("rows", [8, 68, 200])
def test_bands_leave_no_seam(rows, monkeypatch):
    monkeypatch.setattr(fast_layers, "_BAND_PIXELS", 1)
    down = [
        nn.Conv2d(2, 2, k, s, k // 2, padding_mode="reflect") for k, s in ((7, 1), (3, 2), (3, 2))
    ]
    up = [nn.ConvTranspose2d(2, 2, 3, 2, 1, 1), nn.ConvTranspose2d(2, 2, 3, 2, 1, 1), down[0]]
    image = torch.randn(2, 2, rows, 12)
    for layers, inputs, outputs in ((down, 4, 1), (up, 1, 4)):
        banded = InBands(*layers, inputs=inputs, outputs=outputs, reach=2)
        assert torch.allclose(banded(image), nn.Sequential(*layers)(image), atol=1e-5)


def test_blocks_give_each_pixel_its_own_convolution():
    layer = nn.Conv2d(3, 1, 7, padding=3, padding_mode="reflect")
    image = torch.randn(2, 3, 8, 20)
    assert torch.allclose(InBlocks(layer)(image), layer(image), atol=1e-5)
