"""`tv`: total-variation reconstruction, the rival that needs no weights."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from gloredi.ct.scan import Scan
from gloredi.methods.consistency import Consistency


@dataclass(frozen=True)
class TotalVariation:
    """FISTA on the students' consistency step, with a few warm-started steps of TV denoising."""

    strength: float = 0.0015
    per_noise: float = 0.03
    rounds: int = 100

    def __call__(self, scan: Scan) -> Tensor:
        consistency = Consistency(scan)
        weight = self.strength + self.per_noise * consistency.noise
        geometry = scan.projector.geometry
        size = geometry.size
        # A step corrects less when there are few views, so each round must smooth less too.
        weight = weight * min(2 * geometry.views / size, 1.5) ** 0.5
        image = point = scan.sinograms.new_zeros(len(scan.sinograms), size, size)
        dual = image.new_zeros(2, *image.shape)
        for done in range(self.rounds):
            denoised = _denoise(point + 0.7 * consistency.update(point), dual, weight)
            image, point = denoised, torch.lerp(denoised, image, -done / (done + 3))
        return image


def _denoise(noisy: Tensor, dual: Tensor, weight: Tensor) -> Tensor:
    """Projected gradient steps on the dual of non-negative TV denoising. Updates `dual`."""

    def primal() -> Tensor:
        divergence = pad(dual[0], (0, 0, 1, 0)).diff(dim=1) + pad(dual[1], (1, 0)).diff(dim=2)
        return divergence.add_(noisy).relu_()

    for _ in range(3):
        image = primal()
        dual[0, :, :-1].add_(image.diff(dim=1), alpha=0.2)
        dual[1, :, :, :-1].add_(image.diff(dim=2), alpha=0.2)
        length = dual[0].square().addcmul_(dual[1], dual[1]).sqrt_()
        dual /= length.div_(weight).clamp_(min=1)
    return primal()
