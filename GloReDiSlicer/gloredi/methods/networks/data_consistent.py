"""`gloredi-dc`: a coarse-to-fine student that keeps checking its image against the sinogram.

Streaks and lost structure are mended on grids of 128 and 256 pixels, where a network is cheap and
sees far. That is the encoder. The decoder restores detail on the full grid, with narrower layers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.methods.consistency import CONDITIONS, STEP_CONTROLS, Consistency
from gloredi.methods.networks.base import Encoding, Network
from gloredi.methods.networks.links import Link, SpacingControls, look_around
from gloredi.methods.networks.mirrors import COPIES, tie_mirrors
from gloredi.methods.networks.unet import UNet, as_channels
from gloredi.runtime.precision import convolution_dtype, reduced_precision
from gloredi.runtime.waves import Linked, alone

MIDDLE_SIZE, FINE_SIZE = 256, 512
LARGEST_FINE_SIZE = 608
"""A larger slice is reconstructed at FINE_SIZE, and then gets what detail its data hold."""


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
    linked: bool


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
        self.spacing, self.links = None, None
        if design.linked:
            self._splits = [self.step_controls.out_features, self.stage_controls.out_features]
            self.spacing = SpacingControls(CONDITIONS, sum(self._splits) + len(steps) - 1)
            self.links = nn.ModuleList(
                Link(widths[0], not last and bool(number or at), design.mirrored)
                for at in range(len(steps) - 1)
            )

    def _controls(
        self, conditions: Tensor, gaps_mm: Tensor | None
    ) -> tuple[Sequence[Tensor], Sequence[Tensor], Tensor | None]:
        """Those of each run of steps, those of each pass, and the bias of each pass's borrowing."""
        embedding, borrowing = self.embed(conditions), None
        runs, stages = self.step_controls(embedding), self.stage_controls(embedding)
        if self.spacing is not None and gaps_mm is not None:
            changes = self.spacing(conditions, gaps_mm)
            more_runs, more_stages, borrowing = changes.split(
                [*self._splits, len(self.steps) - 1], 1
            )
            runs, stages, borrowing = runs + more_runs, stages + more_stages, 4 * borrowing
        return (
            (4 * runs).unflatten(1, (-1, STEP_CONTROLS)).split(self.steps, 1),
            stages.unflatten(1, (len(self.steps) - 1, -1)).unbind(1),
            borrowing,
        )

    def linked(self, scan: Scan, size: int, state: _State) -> Linked[_State]:
        consistency, device = Consistency(scan.binned(size)), scan.projector.device
        conditions = consistency.conditions(scan.geometry.size / size, size / state.image.shape[-1])
        (first_run, *later_runs), stages, borrowing = self._controls(conditions, scan.gaps_mm)
        margin, dtype = -size % 2**self.depth, convolution_dtype(device)
        with reduced_precision(device):
            features = _carry(self.inherit, state.features, (size + margin) // 2)
            guide = _carry(self.read, state.latent, (size + margin) // 2**self.depth)

        start = resize(state.image, size, size)
        doubt = None if state.doubt is None else resize(state.doubt, size, size)
        image, update = consistency.steps(start, first_run, doubt)
        drafts, state = state.drafts, _State(image)  # which frees the level before
        for at, (unet, stage, run) in enumerate(zip(cycle(self.unets), stages, later_runs)):
            gain, scale = (2 * stage[:, :2, None, None]).exp().unbind(1)
            scale = scale * _change_scale(image, consistency.noise)
            link = seen = extra = None
            if self.links is not None and scan.gaps_mm is not None:
                link = cast(Link, self.links[at])
                shared = None if link.share is None else features
                seen = yield from look_around(image, shared, scan.gaps_mm)
            else:
                yield None
            inputs = as_channels(_inputs(image, start, update, gain), margin, dtype)
            biases = stage[:, 2:].repeat_interleave(self.copies, 1)
            with reduced_precision(device):
                if link is not None:
                    extra = link(seen, gain, margin, dtype)
                outputs, features, latent = unet(inputs, features, biases, guide, extra)
                change, *doubts = outputs[..., :size, :size].unbind(1)
                start = torch.addcmul(image, change.float(), 0.1 * scale)
                if link is not None and seen is not None and borrowing is not None:
                    share = link.borrowed_share(features, borrowing[:, at, None, None])
                    start = start.addcmul_(share[:, :size, :size], seen.mean)
            doubt = doubts[0].float() if doubts else None
            del inputs, extra, seen, outputs, change, doubts  # not to be held at the next link
            image, update = consistency.steps(start, run, doubt)
            drafts += (image,) if torch.is_grad_enabled() else ()
        return _State(image, features, latent, doubt, drafts)


def _inputs(image: Tensor, start: Tensor, update: Tensor, gain: Tensor) -> list[Tensor]:
    """What a U-Net sees, each scaled to vary by about one."""
    centred = image - 1
    return [
        (2 * centred).clamp_(max=8),
        (5 * centred).clamp_(-1.5, 2),  # soft tissue, which the first channel barely shows
        ((image - start) * (10 * gain)).clamp_(-8, 8),
        (update * (20 * gain)).clamp_(-8, 8),
    ]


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


def _grid(scan: Scan, size: int) -> int:
    """The scan's own size for a grid of `size` pixels over the whole slice."""
    own = scan.geometry.size
    return min(own, round(size * own / (scan.whole_size or own)))


def _at_fine_size(scan: Scan) -> Scan:
    if (scan.whole_size or scan.geometry.size) <= LARGEST_FINE_SIZE:
        return scan
    return replace(scan.binned(_grid(scan, FINE_SIZE)), whole_size=FINE_SIZE)


class _Encoder(nn.Module):
    def __init__(self, design: _Design) -> None:
        super().__init__()
        self.coarse = _Level(design, 0)
        self.middle = _Level(design, 1)

    def forward(self, scan: Scan) -> Encoding:
        return alone(self.linked(scan))

    def linked(self, scan: Scan) -> Linked[Encoding]:
        scan = _at_fine_size(scan)
        middle = _grid(scan, MIDDLE_SIZE)
        coarse = math.ceil(middle / 2)
        state = _State(scan.sinograms.new_zeros(len(scan.sinograms), coarse, coarse))
        state = yield from self.coarse.linked(scan, coarse, state)
        state = yield from self.middle.linked(scan, middle, state)
        return Encoding(cast(Tensor, state.latent), state, state.drafts)


class _Decoder(nn.Module):
    def __init__(self, design: _Design) -> None:
        super().__init__()
        self.fine = _Level(design, 2)

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        return alone(self.linked(scan, encoding))

    def linked(self, scan: Scan, encoding: Encoding) -> Linked[Tensor]:
        fine, size = _at_fine_size(scan), scan.geometry.size
        state = encoding.context._replace(latent=encoding.latent)
        image = (yield from self.fine.linked(fine, fine.geometry.size, state)).image
        return image if fine is scan else Consistency(scan).detailed(resize(image, size, size))


class DataConsistentStudent(Network):
    """Three levels, each with its U-Nets' `widths` and the `steps` around their passes.

    A level's passes have one U-Net if `shared`. Kernels are tied in fours if `mirrored`. The steps
    follow a map of doubt from the pass before them if `weighted`. The passes read the neighbouring
    slices of a staggered scan if `linked`.
    """

    encoder: _Encoder
    decoder: _Decoder
    memory_factor = 1

    def __init__(
        self,
        widths: Sequence[Sequence[int]] = ((32, 64, 96), (32, 48, 80), (24, 32)),
        steps: Sequence[Sequence[int]] = ((6, 3, 3, 3, 2), (2, 3, 3, 3, 2), (2, 2, 1)),
        shared: bool = False,
        mirrored: bool = True,
        weighted: bool = True,
        linked: bool = False,
    ) -> None:
        super().__init__()
        design = _Design(widths, steps, shared, mirrored, weighted, linked)
        self.options = design._asdict()
        self.encoder, self.decoder = _Encoder(design), _Decoder(design)

    def linked(self, scan: Scan) -> Linked[Tensor]:
        return (yield from self.decoder.linked(scan, (yield from self.encoder.linked(scan))))
