"""Steps that pull an image towards the measured sinogram."""

import math

import torch
from torch import Tensor

from gloredi.ct.fbp import filter_views, ramp
from gloredi.ct.scan import Scan

KNOTS = 7
STEP_CONTROLS = KNOTS + 1
"""A step is set by its filter's gain at each knot, and by its momentum."""
CONDITIONS = 6


class Consistency:
    """x <- max(0, x + B H (y - A x)) for one scan, where B is FBP's back-projection.

    H is the ramp, saturated at the frequency above which neighbouring views no longer overlap.
    The plain ramp overshoots with few views; this one is stable at any count.

    A few views do not say where along a ray its error lies. Given a map of doubt, a step puts the
    error where the image is doubted, such as at edges, and spares air and even tissue.
    """

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        geometry = scan.projector.geometry
        deviation = scan.variance.sqrt().mean((1, 2), keepdim=True)
        self.noise = deviation / math.sqrt(geometry.views)
        # Rays far noisier than the rest, such as those through metal, count for less.
        self._trust = (1 + scan.variance / (8 * deviation.square() + geometry.size / 100)).rsqrt()
        frequency = ramp(geometry.detectors, scan.projector.device)
        limit = geometry.views / (math.pi * geometry.size) / (2 if geometry.is_fan else 1)
        # Rays crowd together near a source, which strengthens a step when that comes very close.
        limit *= min(1, 2 - (geometry.size / geometry.source) ** 2)
        # Many views do say where an error lies, and a step that moved it would overshoot.
        self._freedom = 2 / (1 + (limit / 0.2) ** 2)
        saturated = frequency * limit / (frequency.square() + limit**2).sqrt()
        self._response = saturated / (1 + (self.noise * frequency / 0.05).square())
        position = (2 * frequency).sqrt() * (KNOTS - 1)
        knots = torch.arange(KNOTS, device=position.device)[:, None]
        self._knot_shares = (1 - (position - knots).abs()).clamp(min=0)

    def conditions(self, binning: float, growth: float) -> Tensor:
        """What a network is told about the scan, (slices, CONDITIONS), each roughly within ±1.

        `binning` is the measured detector's bins per bin here; `growth` is how much finer this
        grid is than the one before.
        """
        geometry = self._scan.projector.geometry
        density = min(max(geometry.views / geometry.size, 1 / 64), 3)
        directions = 0.5 if geometry.is_fan and geometry.views % 2 == 0 else 1
        fixed = self.noise.new_tensor(
            [
                math.log(density) / 1.5 + 1,
                -math.log2(directions),
                min(geometry.size / geometry.source, 1) * 2,
                2 - 2 / min(binning, 2),
                math.log2(growth),
            ]
        )
        noise = (self.noise[:, 0].clamp(max=2) + 0.004).log() / 1.5 + 2.3
        return torch.cat([fixed.expand(len(noise), -1), noise], 1)

    def update(
        self, image: Tensor, gains: Tensor | float = 1, trust: Tensor | None = None
    ) -> Tensor:
        """B H (y - A x), with H multiplied by `gains` at each frequency and `trust` at each ray."""
        projector = self._scan.projector
        trust = self._trust if trust is None else trust
        residual = (self._scan.sinograms - projector.project(image)) * trust
        filtered = filter_views(projector, residual, gains * self._response)
        return projector.back_project(filtered * trust)

    def steps(
        self, image: Tensor, controls: Tensor, doubt: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Take one accelerated step for each row of `controls`, (slices, steps, STEP_CONTROLS).

        `doubt` has a logit for each pixel. Returns the image and the last step's update. Zero
        controls give a stable iteration.
        """
        share, trust = (image.new_ones(()), None) if doubt is None else self._weights(doubt)
        gains = 3 * torch.sigmoid(controls[..., :KNOTS] - math.log(2)) @ self._knot_shares
        previous = image
        for step in range(controls.shape[1]):
            point = image
            if step:
                momentum = torch.sigmoid(controls[:, step, KNOTS] + math.log(step / 2))
                point = torch.lerp(image, previous, -momentum[:, None, None])
            update = self.update(point, gains[:, step, None], trust)
            previous, image = image, torch.addcmul(point, share, update).relu_()
        return image, update

    def _weights(self, doubt: Tensor) -> tuple[Tensor, Tensor]:
        """Each pixel's share of an update, and each ray's trust, which keeps the step's length."""
        projector = self._scan.projector
        share = 2 * torch.sigmoid(self._freedom * doubt) + 0.01
        along = projector.project(share) / projector.geometry.size
        return share, self._trust * (along + 0.1 * along.mean((1, 2), keepdim=True)).rsqrt()
