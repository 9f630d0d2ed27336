"""`gloredi-dc`: a coarse-to-fine student that keeps checking its image against the sinogram.

Streaks and lost structure are mended on grids of 128 and 256 pixels, where a network is cheap and
sees far. That is the encoder. The decoder restores detail on the full grid, with narrower layers.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.networks.base import Encoding, Network
from gloredi.networks.consistency import CONDITIONS, STEP_CONTROLS, Consistency
from gloredi.networks.precision import reduced_precision
from gloredi.networks.unet import UNet

MIDDLE_SIZE = 256


class _State(NamedTuple):
    image: Tensor
    features: Tensor | None = None
    latent: Tensor | None = None


class _Level(nn.Module):
    """Consistency steps on one grid, with a pass of one U-Net between each two runs of them."""

    def __init__(
        self, widths: Sequence[int], steps: Sequence[int], before: Sequence[int] | None, last: bool
    ) -> None:
        super().__init__()
        self.steps = list(steps)
        self.unet = UNet(4, widths, fourier=not last)
        self.inherit = nn.Conv2d(before[0], widths[0], 1, bias=False) if before else None
        self.read = nn.Conv2d(before[-1], widths[-1], 1, bias=False) if before and last else None
        self.embed = nn.Sequential(nn.Linear(CONDITIONS, 32), nn.SiLU())
        self.step_controls = nn.Linear(32, sum(steps) * STEP_CONTROLS)
        self.stage_controls = nn.Linear(32, (len(steps) - 1) * (sum(widths) + 2))
        for layer in (self.step_controls, self.stage_controls):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, scan: Scan, size: int, state: _State) -> _State:
        consistency = Consistency(scan.binned(size))
        growth = size / state.image.shape[-1]
        embedding = self.embed(consistency.conditions(scan.projector.geometry.size / size, growth))
        runs = (4 * self.step_controls(embedding)).unflatten(1, (-1, STEP_CONTROLS))
        first_run, *later_runs = runs.split(self.steps, 1)
        stages = self.stage_controls(embedding).unflatten(1, (len(later_runs), -1)).unbind(1)
        margin = -size % 2 ** len(self.unet.widths)
        with reduced_precision(scan.projector.device):
            features = _carry(self.inherit, state.features, (size + margin) // 2)
            guide = _carry(self.read, state.latent, (size + margin) // 2 ** len(self.unet.widths))

        start = resize(state.image, size, size)
        image, update = consistency.steps(start, first_run)
        for stage, run in zip(stages, later_runs, strict=True):
            gain, scale = (2 * stage[:, :2, None, None]).exp().unbind(1)
            centred = image - 1
            inputs = [
                2 * centred.clamp(max=4),
                (5 * centred).clamp(-1.5, 2),  # soft tissue, which the first channel barely shows
                ((image - start) * (10 * gain)).clamp(-8, 8),
                (update * (20 * gain)).clamp(-8, 8),
            ]
            stacked = torch.stack(inputs, -1).permute(0, 3, 1, 2)
            if margin:
                stacked = pad(stacked, (0, margin, 0, margin))
            with reduced_precision(scan.projector.device):
                change, features, latent = self.unet(stacked, features, stage[:, 2:], guide)
            start = torch.addcmul(image, change[:, :size, :size].float(), 0.1 * scale)
            image, update = consistency.steps(start, run)
        return _State(image, features, latent)


def _carry(layer: nn.Module | None, features: Tensor | None, size: int) -> Tensor | None:
    """Bring an earlier level's features to this level's width and grid."""
    if layer is None or features is None:
        return None
    return interpolate(layer(features), (size, size), mode="nearest-exact")


class _Encoder(nn.Module):
    def __init__(self, widths: Sequence[Sequence[int]], steps: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.coarse = _Level(widths[0], steps[0], None, last=False)
        self.middle = _Level(widths[1], steps[1], widths[0], last=False)

    def forward(self, scan: Scan) -> Encoding:
        size = scan.projector.geometry.size
        middle = min(size, round(MIDDLE_SIZE * size / (scan.whole_size or size)))
        coarse = math.ceil(middle / 2)
        state = _State(scan.sinograms.new_zeros(len(scan.sinograms), coarse, coarse))
        state = self.middle(scan, middle, self.coarse(scan, coarse, state))
        return Encoding(state.latent, state)


class _Decoder(nn.Module):
    def __init__(self, widths: Sequence[Sequence[int]], steps: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.fine = _Level(widths[2], steps[2], widths[1], last=True)

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        image, features = encoding.context.image, encoding.context.features
        middle, size = image.shape[-1], scan.projector.geometry.size
        passes = max(1, math.ceil(math.log2(size / middle) - 0.25))
        for done in range(1, passes + 1):
            grid = round(middle * (size / middle) ** (done / passes))
            image = self.fine(scan, grid, _State(image, features, encoding.latent)).image
        return image


class DataConsistentStudent(Network):
    """Three levels, each with its U-Net's `widths` and the `steps` around that U-Net's passes."""

    footprint = 1

    def __init__(
        self,
        widths: Sequence[Sequence[int]] = ((48, 64, 96), (32, 48, 80), (24, 32)),
        steps: Sequence[Sequence[int]] = ((6, 3, 3, 2), (2, 3, 3, 2), (2, 2, 1)),
    ) -> None:
        super().__init__()
        self.options = {"widths": widths, "steps": steps}
        self.encoder = _Encoder(widths, steps)
        self.decoder = _Decoder(widths, steps)
