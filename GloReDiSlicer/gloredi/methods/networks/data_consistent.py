"""`gloredi-dc`: a coarse-to-fine student that keeps checking its image against the sinogram.

Streaks and lost structure are mended on grids of 128 and 256 pixels, where a network is cheap and
sees far. That is the encoder. The decoder restores detail on the full grid, with narrower layers.
"""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.methods.consistency import CONDITIONS, STEP_CONTROLS, Consistency
from gloredi.methods.networks.base import Encoding, Network
from gloredi.methods.networks.mirrors import COPIES, tie_mirrors
from gloredi.methods.networks.unet import UNet
from gloredi.runtime.precision import reduced_precision

MIDDLE_SIZE = 256


class _State(NamedTuple):
    image: Tensor
    features: Tensor | None = None
    latent: Tensor | None = None
    doubt: Tensor | None = None
    drafts: tuple[Tensor, ...] = ()


class _Design(NamedTuple):
    widths: Sequence[Sequence[int]]
    steps: Sequence[Sequence[int]]
    shared: bool
    mirrored: bool
    weighted: bool


class _Level(nn.Module):
    """Consistency steps on one grid, with a pass of a U-Net between each two runs of them."""

    def __init__(self, design: _Design, number: int) -> None:
        super().__init__()
        widths, steps = design.widths[number], design.steps[number]
        before, last = design.widths[number - 1] if number else None, number == 2
        self.steps, self.depth = list(steps), len(widths)
        self.copies = COPIES if design.mirrored else 1
        self.unets = nn.ModuleList(
            UNet(4, 1 + design.weighted, widths, not last, design.mirrored)
            for _ in range(1 if design.shared else len(steps) - 1)
        )
        self.inherit = nn.Conv2d(before[0], widths[0], 1, bias=False) if before else None
        self.read = nn.Conv2d(before[-1], widths[-1], 1, bias=False) if before and last else None
        for layer in (self.inherit, self.read):
            if layer is not None and design.mirrored:
                tie_mirrors(layer)
        self.embed = nn.Sequential(nn.Linear(CONDITIONS, 32), nn.SiLU())
        self.step_controls = nn.Linear(32, sum(steps) * STEP_CONTROLS)
        self.stage_controls = nn.Linear(32, (len(steps) - 1) * (sum(widths) // self.copies + 2))
        for controls in (self.step_controls, self.stage_controls):
            nn.init.zeros_(controls.weight)
            nn.init.zeros_(controls.bias)

    def forward(self, scan: Scan, size: int, state: _State) -> _State:
        consistency = Consistency(scan.binned(size))
        growth = size / state.image.shape[-1]
        embedding = self.embed(consistency.conditions(scan.projector.geometry.size / size, growth))
        runs = (4 * self.step_controls(embedding)).unflatten(1, (-1, STEP_CONTROLS))
        first_run, *later_runs = runs.split(self.steps, 1)
        stages = self.stage_controls(embedding).unflatten(1, (len(later_runs), -1)).unbind(1)
        margin = -size % 2**self.depth
        with reduced_precision(scan.projector.device):
            features = _carry(self.inherit, state.features, (size + margin) // 2)
            guide = _carry(self.read, state.latent, (size + margin) // 2**self.depth)

        start = resize(state.image, size, size)
        doubt = None if state.doubt is None else resize(state.doubt, size, size)
        image, update = consistency.steps(start, first_run, doubt)
        drafts = state.drafts
        for unet, stage, run in zip(cycle(self.unets), stages, later_runs):
            gain, scale = (2 * stage[:, :2, None, None]).exp().unbind(1)
            scale = scale * _change_scale(image, consistency.noise)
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
            biases = stage[:, 2:].repeat_interleave(self.copies, 1)
            with reduced_precision(scan.projector.device):
                outputs, features, latent = unet(stacked, features, biases, guide)
            change, *doubts = outputs[..., :size, :size].float().unbind(1)
            start, doubt = torch.addcmul(image, change, 0.1 * scale), next(iter(doubts), None)
            image, update = consistency.steps(start, run, doubt)
            drafts += (image,)
        return _State(image, features, latent, doubt, drafts)


def _change_scale(image: Tensor, noise: Tensor) -> Tensor:
    """1 for a slice with tissue or noise, falling to 0 for one that holds neither.

    It scales a U-Net's change, whose own error of a few HU would exceed FBP's in clean air.
    """
    return (4 * image.detach().amax((1, 2), keepdim=True) + 20 * noise).clamp(max=1)


def _carry(layer: nn.Module | None, features: Tensor | None, size: int) -> Tensor | None:
    """Bring an earlier level's features to this level's width and grid."""
    if layer is None or features is None:
        return None
    return interpolate(layer(features), (size, size), mode="nearest-exact")


class _Encoder(nn.Module):
    def __init__(self, design: _Design) -> None:
        super().__init__()
        self.coarse = _Level(design, 0)
        self.middle = _Level(design, 1)

    def forward(self, scan: Scan) -> Encoding:
        size = scan.projector.geometry.size
        middle = min(size, round(MIDDLE_SIZE * size / (scan.whole_size or size)))
        coarse = math.ceil(middle / 2)
        state = _State(scan.sinograms.new_zeros(len(scan.sinograms), coarse, coarse))
        state = self.middle(scan, middle, self.coarse(scan, coarse, state))
        return Encoding(state.latent, state, state.drafts)


class _Decoder(nn.Module):
    def __init__(self, design: _Design) -> None:
        super().__init__()
        self.fine = _Level(design, 2)

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        state = encoding.context._replace(latent=encoding.latent)
        middle, size = state.image.shape[-1], scan.projector.geometry.size
        passes = max(1, math.ceil(math.log2(size / middle) - 0.25))
        for done in range(1, passes + 1):
            grid = round(middle * (size / middle) ** (done / passes))
            finer = self.fine(scan, grid, state)
            state = state._replace(image=finer.image, doubt=finer.doubt)
        return state.image


class DataConsistentStudent(Network):
    """Three levels, each with its U-Nets' `widths` and the `steps` around their passes.

    A level's passes have one U-Net if `shared`. Kernels are tied in fours if `mirrored`. The steps
    follow a map of doubt from the pass before them if `weighted`.
    """

    memory_factor = 1

    def __init__(
        self,
        widths: Sequence[Sequence[int]] = ((32, 64, 96), (32, 48, 80), (24, 32)),
        steps: Sequence[Sequence[int]] = ((6, 3, 3, 3, 2), (2, 3, 3, 3, 2), (2, 2, 1)),
        shared: bool = False,
        mirrored: bool = True,
        weighted: bool = True,
    ) -> None:
        super().__init__()
        design = _Design(widths, steps, shared, mirrored, weighted)
        self.options = design._asdict()
        self.encoder, self.decoder = _Encoder(design), _Decoder(design)
