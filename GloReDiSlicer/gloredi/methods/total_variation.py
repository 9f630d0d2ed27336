"""`tv`: total-variation reconstruction, the rival that needs no weights."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from gloredi.ct.scan import Scan
from gloredi.methods.consistency import Consistency
from gloredi.methods.neighbours import closeness, neighbours
from gloredi.runtime.waves import Linked, alone
from gloredi.settings import STAGGER_REACH


class _Across(NamedTuple):
    """The term across slices, for the neighbour before and the one after."""

    anchors: Tensor
    weights: Tensor
    dual: Tensor


@dataclass(frozen=True)
class TotalVariation:
    """FISTA on the students' consistency step, with a few warm-started steps of TV denoising.

    With staggered views, a slice is also drawn towards its neighbours. It sees them anew only
    STAGGER_REACH times, so that no slice further away has any effect on it.
    """

    strength: float = 0.0015
    per_noise: float = 0.03
    across: float = 2.4
    """The weight of a slice 1 mm away, over that of a neighbour within the slice."""
    rounds: int = 100

    def __call__(self, scan: Scan) -> Tensor:
        return alone(self.linked(scan))

    def linked(self, scan: Scan) -> Linked[Tensor]:
        consistency, size = Consistency(scan), scan.geometry.size
        weight = self.strength + self.per_noise * consistency.noise
        # A step corrects less when there are few views, so each round must smooth less too.
        weight = weight * min(2 * scan.geometry.views / size, 1.5) ** 0.5
        image = point = scan.sinograms.new_zeros(len(scan.sinograms), size, size)
        dual, across = image.new_zeros(2, *image.shape), None
        for done in range(self.rounds):
            if done and done % math.ceil(self.rounds / (STAGGER_REACH + 1)) == 0:
                if scan.gaps_mm is None:
                    yield None
                else:
                    across = yield from self._across(image, scan.gaps_mm, weight, across)
            denoised = _denoise(point + 0.7 * consistency.update(point), dual, weight, across)
            image, point = denoised, torch.lerp(denoised, image, -done / (done + 3))
        return image

    def _across(
        self, image: Tensor, gaps_mm: Tensor, weight: Tensor, last: _Across | None
    ) -> Linked[_Across]:
        (others,) = yield from neighbours(image)
        # Both slices move at once, so each aims only at the middle between them.
        anchors = torch.stack(others).lerp_(image, 0.5)
        shares = closeness(gaps_mm) * self.across * gaps_mm.clamp(min=1) ** -0.4
        dual = torch.zeros_like(anchors) if last is None else last.dual
        return _Across(anchors, weight * shares.T[..., None, None], dual)


def _denoise(noisy: Tensor, dual: Tensor, weight: Tensor, across: _Across | None) -> Tensor:
    """Projected gradient steps on the dual of non-negative TV denoising. Updates the duals."""

    def primal() -> Tensor:
        divergence = pad(dual[0], (0, 0, 1, 0)).diff(dim=1) + pad(dual[1], (1, 0)).diff(dim=2)
        if across is not None:
            divergence.add_(across.dual[0]).add_(across.dual[1])
        return divergence.add_(noisy).relu_()

    for _ in range(3):
        image = primal()
        dual[0, :, :-1].add_(image.diff(dim=1), alpha=0.2)
        dual[1, :, :, :-1].add_(image.diff(dim=2), alpha=0.2)
        length = dual[0].square().addcmul_(dual[1], dual[1]).sqrt_()
        dual /= length.div_(weight).clamp_(min=1)
        if across is not None:
            pull = across.dual.add_(across.anchors - image, alpha=0.1)
            pull.clamp_(-across.weights, across.weights)
    return primal()
