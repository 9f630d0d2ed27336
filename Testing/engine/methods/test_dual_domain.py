import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.scan import Scan
from gloredi.ct.scanner import Scanner
from gloredi.methods.networks.ddptrans import DDPTrans
from gloredi.methods.networks.dudonet import DuDoNet
from gloredi.methods.networks.dudotrans import DuDoTrans
from gloredi.methods.networks.ordered_views import OrderedViews
from gloredi.methods.networks.window_attention import WindowAttention
from gloredi.settings import GEOMETRIES, Acquisition
from support.phantoms import disc, disc_sinogram, scan_of

DISC = 16, 9, -5
EVEN = np.arange(24) * 7.5
NARROW = {"dudonet": lambda: DuDoNet(4), "dudotrans": lambda: DuDoTrans(4), "ddptrans": DDPTrans}


def analytic_scan(degrees, source=math.inf, offset=0):
    geometry = Geometry.covering(64, np.radians(degrees), source)
    geometry = replace(geometry, detectors=geometry.detectors + 8, offset=offset)
    sinograms = torch.from_numpy(disc_sinogram(geometry, *DISC))[None]
    return Scan(Projector(geometry), sinograms, 0 * sinograms)


@pytest.mark.parametrize("offset", [0, 2.5])
@pytest.mark.parametrize(
    ("degrees", "source"),
    [
        (EVEN, math.inf),
        (2 * EVEN, 70),
        (-EVEN + 40, math.inf),
        (np.arange(25) * 7.5, math.inf),
        (np.arange(48) * 7.5, math.inf),
        (np.arange(25) * 14.4, math.inf),
        (np.arange(34) * 111.246, math.inf),
        (np.arange(34) * 137.508, 70),
    ],
    ids=["even", "fan", "backwards", "both ends", "twice", "odd turn", "golden", "golden fan"],
)
def test_filled_views_are_close_to_those_of_a_full_scan(degrees, source, offset):
    views = OrderedViews(analytic_scan(degrees, source, offset), filled=True)
    full = analytic_scan(degrees[0] + np.degrees(views.turns_rad), source, offset).sinograms
    truth = torch.from_numpy(disc(64, *DISC))[None]
    assert views.sinograms.shape[1] >= (90 if math.isinf(source) else 180)
    errors = (views.sinograms - full).norm(dim=2) / full.norm(dim=2)
    assert errors.max() < 0.12
    assert errors[:, :: views.factor].max() < 1e-4
    assert (views.project(truth) - full).norm() < 0.03 * full.norm()
    assert (views.fbp(views.sinograms) - truth).norm() < 0.14 * truth.norm()


def test_filling_keeps_the_measured_views_and_a_full_scan():
    scan = analytic_scan(EVEN)
    views = OrderedViews(scan, filled=True)
    assert views.factor == 4
    assert torch.equal(views.sinograms[:, ::4], scan.sinograms)
    for same, filled in ((scan, False), (analytic_scan(np.arange(90) * 2), True)):
        views = OrderedViews(same, filled)
        assert torch.equal(views.fbp(views.sinograms), same.fbp)


def stirred(network):
    """A new network changes nothing, so its last layers are made to speak."""
    for parameter in network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.1)
    return network.eval()


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("name", NARROW)
@torch.no_grad()
def test_each_staggered_slice_is_reconstructed_at_its_own_angles(name, geometry, claim_bfloat16):
    claim_bfloat16(False)
    torch.manual_seed(0)
    network, images = stirred(NARROW[name]()), torch.from_numpy(disc(33, 6, 7, 3)).expand(3, -1, -1)
    scanner = Scanner(Acquisition(views=7, stagger=True, geometry=geometry), 33, 8)
    scan = scanner.simulate(images, range(3))
    alone = [network(scanner.simulate(images[:1], [number])) for number in range(3)]
    assert torch.allclose(network(scan), torch.cat(alone), atol=1e-4)
    assert not torch.allclose(alone[0], alone[1], atol=1e-2)
    views = OrderedViews(scan, filled=True)
    assert torch.allclose(views.project(images)[:, :: views.factor], scan.sinograms, atol=0.1)


@pytest.mark.parametrize("views", [2, 301])
@pytest.mark.parametrize("name", NARROW)
@torch.no_grad()
def test_use_gives_what_training_gave_at_any_view_count(name, views, claim_bfloat16):
    claim_bfloat16(False)
    network, scan = stirred(NARROW[name]()), scan_of(torch.rand(1, 35, 35), views, 0.78)
    with torch.enable_grad():
        expected = network(scan)
    network.prepare_for_use(torch.device("cpu"))
    assert torch.allclose(network(scan), expected, atol=1e-3)


@pytest.mark.parametrize("shift", [0, 4])
@torch.no_grad()
def test_a_token_attends_to_its_window_with_a_bias_for_each_offset(shift):
    torch.manual_seed(0)
    layer, features = WindowAttention(6, 2, shifted=bool(shift)), torch.randn(2, 6, 19, 21)
    layer.position_bias.normal_()
    row, column, first = 9, 10, 8 - shift
    places = [(r, c) for r in range(first, first + 8) for c in range(first, first + 8)]
    parts = layer.split(features[1].permute(1, 2, 0)).unflatten(2, (3, 2, 3))
    heads = []
    for head, biases in enumerate(layer.position_bias.view(2, 15, 15)):
        query, keys, values = parts[row, column, 0, head], *parts[:, :, 1:, head].unbind(2)
        logits = [
            query @ keys[r, c] / 3**0.5 + biases[7 + row - r, 7 + column - c] for r, c in places
        ]
        heads.append(torch.stack(logits).softmax(0) @ torch.stack([values[at] for at in places]))
    expected = layer.join(torch.cat(heads))
    assert torch.allclose(layer(features)[1, :, row, column], expected, atol=1e-5)
