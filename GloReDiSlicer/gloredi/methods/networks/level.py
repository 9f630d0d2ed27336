"""One grid of `gloredi-dc`: runs of consistency steps, and a U-Net's pass between them."""

from collections.abc import Iterable, Sequence
from itertools import cycle, repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.methods.consistency import CONDITIONS, STEP_CONTROLS, Consistency
from gloredi.methods.networks.finish import Finish
from gloredi.methods.networks.links import Link, Seen, SpacingControls, look_around
from gloredi.methods.networks.mirrors import COPIES, tie_mirrors
from gloredi.methods.networks.unet import UNet, as_channels
from gloredi.runtime.precision import convolution_dtype, reduced_precision, repeated
from gloredi.runtime.waves import Linked


class State(NamedTuple):
    image: Tensor
    features: Tensor | None = None
    latent: Tensor | None = None
    doubt: Tensor | None = None
    drafts: tuple[Tensor, ...] = ()


class _Pass(NamedTuple):
    """A U-Net, its layers that read the neighbours if any are read, and their controls."""

    unet: nn.Module
    link: Link | None
    controls: Tensor
    borrowing: Any


class Design(NamedTuple):
    widths: Sequence[Sequence[int]]
    steps: Sequence[Sequence[int]]
    shared: bool
    mirrored: bool
    weighted: bool
    linked: bool
    finished: bool


class Level(nn.Module):
    """Consistency steps on one grid, with a pass of a U-Net between each two runs of them."""

    def __init__(self, design: Design, number: int) -> None:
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
        self.finish = Finish(widths[0], CONDITIONS) if last and design.finished else None
        self.spacing, self.links = None, None
        if design.linked:
            self._splits = [self.step_controls.out_features, self.stage_controls.out_features]
            self.spacing = SpacingControls(CONDITIONS, sum(self._splits) + len(steps) - 1)
            self.links = nn.ModuleList(
                Link(widths[0], not last and bool(number or at), design.mirrored)
                for at in range(len(steps) - 1)
            )

    def _plan(
        self, conditions: Tensor, gaps_mm: Tensor | None
    ) -> tuple[Sequence[Tensor], list[_Pass]]:
        """The controls of each run of steps, and the passes between the runs."""
        count, embedding = len(self.steps) - 1, self.embed(conditions)
        runs, stages = self.step_controls(embedding), self.stage_controls(embedding)
        links: Iterable[Any] = repeat(None)
        borrowing: Iterable[Any] = repeat(None)
        if self.spacing is not None and self.links is not None and gaps_mm is not None:
            changes = self.spacing(conditions, gaps_mm).split([*self._splits, count], 1)
            runs, stages = runs + changes[0], stages + changes[1]
            links, borrowing = self.links, (4 * changes[2]).T[..., None, None]
        controls = stages.unflatten(1, (count, -1)).unbind(1)
        passes = list(map(_Pass, cycle(self.unets), links, controls, borrowing))
        return (4 * runs).unflatten(1, (-1, STEP_CONTROLS)).split(self.steps, 1), passes

    def linked(self, scan: Scan, size: int, state: State) -> Linked[State]:
        consistency = Consistency(scan.binned(size))
        conditions = consistency.conditions(scan.geometry.size / size, size / state.image.shape[-1])
        (first_run, *later_runs), passes = self._plan(conditions, scan.gaps_mm)
        padded = size + -size % 2**self.depth
        state = state._replace(
            image=resize(state.image, size, size),
            doubt=None if state.doubt is None else resize(state.doubt, size, size),
        )
        with reduced_precision(scan.projector.device):
            state = state._replace(features=_carry(self.inherit, state.features, padded // 2))
            guide = _carry(self.read, state.latent, padded // 2**self.depth)

        image, update = consistency.steps(state.image, first_run, state.doubt)
        for one, run in zip(passes, later_runs, strict=True):
            seen = None
            if one.link and scan.gaps_mm is not None:
                shared = state.features if one.link.share else None
                seen = yield from look_around(image, shared, scan.gaps_mm)
            else:
                yield None
            state = self._corrected(one, state, image, update, seen, guide, consistency.noise)
            image, update = consistency.steps(state.image, run, state.doubt)
            if torch.is_grad_enabled():
                state = state._replace(drafts=(*state.drafts, image))
        if self.finish is not None:
            finished = self.finish(image, update, state.features, conditions)
            image = image.lerp(finished, _change_scale(image, consistency.noise))
        return state._replace(image=image)

    def _corrected(
        self,
        one: _Pass,
        before: State,
        image: Tensor,
        update: Tensor,
        seen: Seen | None,
        guide: Tensor | None,
        noise: Tensor,
    ) -> State:
        """One pass over `image`, which the last run of steps made from that of `before`."""
        size, dtype = image.shape[-1], convolution_dtype(image.device)
        margin = -size % 2**self.depth
        gain, scale = (2 * one.controls[:, :2, None, None]).exp().unbind(1)
        biases = one.controls[:, 2:, None].expand(-1, -1, self.copies).flatten(1)
        inputs = as_channels(_inputs(image, before.image, update, gain), margin, dtype)
        with reduced_precision(image.device):
            extra = one.link and one.link(seen, gain, margin, dtype)
            outputs, features, latent = one.unet(inputs, before.features, biases, guide, extra)
            change, *doubt = outputs[..., :size, :size].unbind(1)
            image = torch.addcmul(image, change, 0.1 * scale * _change_scale(image, noise))
            if one.link and seen:
                share = one.link.borrowed_share(features, one.borrowing)
                image = image.addcmul_(share[:, :size, :size], seen.mean)
        return State(image, features, latent, next(iter(doubt), None), before.drafts)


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

    It scales a network's change, whose own error of a few HU would exceed FBP's in clean air.
    """
    return (4 * image.detach().amax((1, 2), keepdim=True) + 20 * noise).clamp(max=1)


def _carry(layer: nn.Module | None, features: Tensor | None, size: int) -> Tensor | None:
    """Bring an earlier level's features to this level's width and grid."""
    if layer is None or features is None:
        return None
    return repeated(layer(features), (size, size))
