import pytest
import torch

from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.methods.consistency import STEP_CONTROLS, Consistency
from gloredi.methods.networks import fast_layers
from gloredi.methods.networks.finish import Finish
from gloredi.methods.networks.fourier import SpectralTransform
from gloredi.methods.networks.unet import UNet
from support.phantoms import disc, scan_of

NETWORKS = {name: entry.make for name, entry in ARCHITECTURES.items()}


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_papers_network_has_the_papers_parameters():
    network = NETWORKS["gloredi"]()
    assert (count(network.encoder), count(network.decoder)) == (5_032_768, 1_703_809)
    assert count(network) == count(NETWORKS["gloredi"](5, 4)) == 6_736_577


def test_the_baselines_have_their_published_sizes():
    assert count(NETWORKS["fbpconvnet"]()) == pytest.approx(34.5e6, rel=0.01)
    assert count(NETWORKS["ddnet"]()) == pytest.approx(0.56e6, rel=0.02)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_weight_of_every_network_learns_at_an_odd_size(name):
    torch.manual_seed(0)
    network, scan = NETWORKS[name](), scan_of(torch.rand(2, 37, 37), 9)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)
    for _ in range(2):  # layers that start at zero hide those before them for one step
        optimiser.step()
        optimiser.zero_grad()
        image = network(scan)
        image.square().sum().backward()
    assert image.shape == (2, 37, 37)
    still = [k for k, v in network.named_parameters() if v.grad is None or not v.grad.any()]
    assert still == []


def test_the_finish_can_remove_faint_noise_but_leaves_an_edge_and_a_mean():
    torch.manual_seed(0)
    finish, clean = Finish(4, 6), torch.ones(1, 62, 62)
    clean[:, :, 40:] = 2
    torch.nn.init.constant_(finish.gates.bias, 1.5)
    noisy = clean + 0.004 * torch.randn_like(clean)
    error = finish(noisy, noisy - clean, torch.zeros(1, 4, 32, 32), torch.zeros(1, 6)) - clean
    assert error[..., :24].std() < 0.001
    assert error[..., :24].mean().abs() < 0.0003
    assert error.abs().max() < 0.06


def test_spectral_transform_is_the_papers_formula():
    layer, x = SpectralTransform(8, normalise=True).eval(), torch.randn(2, 8, 6, 7)
    a = layer.reduce(x)
    spectrum = torch.fft.rfft2(a, norm="ortho")
    mixed = layer.mix(torch.stack([spectrum.real, spectrum.imag], 2).flatten(1, 2))
    b = torch.fft.irfft2(torch.complex(mixed[:, 0::2], mixed[:, 1::2]), (6, 7), norm="ortho")
    assert torch.allclose(layer(x), layer.expand(a + b), atol=1e-5)


@pytest.mark.parametrize("widths", [float("inf"), 4.2, 0.78])
@pytest.mark.parametrize("views", [2, 9, 18, 72, 720])
def test_consistency_steps_converge_at_any_view_count(views, widths):
    scan = scan_of(torch.from_numpy(disc(64, 28, 2, 1))[None], views, widths)
    image, _ = Consistency(scan).steps(torch.zeros(1, 64, 64), torch.zeros(1, 12, STEP_CONTROLS))
    assert (scan.projector.project(image) - scan.sinograms).norm() < 0.02 * scan.sinograms.norm()


@pytest.mark.parametrize("widths", [float("inf"), 0.78])
@pytest.mark.parametrize("views", [9, 72, 720])
def test_steps_converge_and_mend_a_doubted_place_best(views, widths):
    body, spot = (torch.from_numpy(d)[None] for d in (disc(64, 28), disc(64, 4, 9, 5)))
    steps = Consistency(scan_of(body + spot, views, widths)).steps
    controls = torch.zeros(1, 3, STEP_CONTROLS)
    even, led = (
        (steps(body, controls, doubt)[0] - body - spot).norm() for doubt in (None, spot - 0.5)
    )
    assert led < 0.7 * spot.norm()
    assert views > 9 or led < 0.7 * even


@pytest.mark.parametrize("axes", [(2,), (3,), (2, 3)])
def test_a_mirrored_unet_mirrors_its_output_with_a_quarter_of_the_weights(axes):
    free, tied = (UNet(3, 2, (8, 12, 16), False, mirrored) for mirrored in (False, True))
    image, biases = torch.randn(1, 3, 16, 24), torch.randn(1, 9).repeat_interleave(4, 1)
    straight, flipped = (tied(one, None, biases, None)[0] for one in (image, image.flip(axes)))
    assert torch.allclose(flipped, straight.flip(axes), atol=1e-6)
    assert not torch.allclose(flipped, straight, atol=1e-3)
    assert count(free) == 4 * count(tied)


@pytest.mark.parametrize("name", ["gloredi-dc", "gloredi", "ddnet"])
def test_preparing_a_network_for_use_keeps_its_output(name, monkeypatch):
    monkeypatch.setattr(fast_layers, "_BAND_PIXELS", 1)
    network, scan = NETWORKS[name](), scan_of(torch.rand(2, 70, 70), 9)
    network(scan)  # gives the normalisations some statistics
    expected = network.eval()(scan)
    network.prepare_for_use(torch.device("cpu"))
    assert torch.allclose(network(scan), expected, atol=5e-3)
