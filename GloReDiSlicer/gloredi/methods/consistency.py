"""Steps that pull an image towards the measured sinogram."""

import math

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.fbp import convolve_views, ramp
from gloredi.ct.projector import Projector
from gloredi.ct.scan import Scan
from gloredi.runtime.replays import constant

KNOTS = 7
STEP_CONTROLS = KNOTS + 1
"""A step is set by its filter's gain at each knot, and by its momentum."""
CONDITIONS = 6
_FEW_SLICES = 2
"""So few leave room in a product's columns for a second image of each, at no cost."""

# Model files were trained with these values, so changing one changes their images.
_OUTLIER_VARIANCE = 8
"""A ray with this many times the usual variance, as through metal, counts half."""
_MODEL_VARIANCE_PER_PIXEL = 0.01
"""What a grid of pixels cannot explain even without noise, for each pixel along a ray."""
_DENSE_LIMIT = 0.2
"""Views that overlap up to this many cycles per pixel already say where an error lies."""
_NOISE_KNEE = 0.05
"""The noise times the frequency at which a step is halved, so as not to fit the noise."""
_LEAST_SHARE, _LEAST_DOUBT = 0.01, 0.1
"""Floors that leave no pixel frozen, and no ray through certain air with a huge step."""


class Consistency:
    """x <- max(0, x + B H (y - A x)) for one scan, where B is FBP's back-projection.

    H is the ramp, saturated at the frequency above which neighbouring views no longer overlap.
    The plain ramp overshoots with few views; this one is stable at any angles.

    A few views do not say where along a ray its error lies. Given a map of doubt, a step puts the
    error where the image is doubted, such as at edges, and spares air and even tissue.
    """

    def __init__(self, scan: Scan) -> None:
        self._scan, geometry = scan, scan.geometry
        deviation = scan.variance.sqrt().mean((1, 2), keepdim=True)
        self.noise = deviation / math.sqrt(geometry.views)
        usual = _OUTLIER_VARIANCE * deviation.square() + _MODEL_VARIANCE_PER_PIXEL * geometry.size
        self._trust = (1 + scan.variance / usual).rsqrt()
        frequency = ramp(geometry.detectors, scan.projector.device)
        gaps = geometry.directions.gaps
        # Rays crowd together near a source, which strengthens a step when that comes very close.
        limits = min(1, 2 - (geometry.size / geometry.source) ** 2) / (gaps * geometry.size)
        # With many views, a step that moved an error elsewhere would overshoot.
        self._doubt_gain = 2 / (1 + (float(limits.mean()) / _DENSE_LIMIT) ** 2)
        is_even = np.allclose(gaps, gaps[0])
        limit = limits[0] if is_even else _placed(frequency.device, *limits.tolist())[:, None]
        saturated = frequency * limit / (frequency.square() + limit**2).sqrt()
        self._response = saturated / (1 + (self.noise * frequency / _NOISE_KNEE).square())
        # The square root spaces the knots more closely at low frequencies, where most power lies.
        position = (2 * frequency).sqrt() * (KNOTS - 1)
        knots = torch.arange(KNOTS, device=position.device)[:, None]
        self._knot_shares = (1 - (position - knots).abs()).clamp(min=0)

    def conditions(self, binning: float, growth: float) -> Tensor:
        """What a network is told about the scan, (slices, CONDITIONS), each roughly within ±1.

        `binning` is the measured detector's bins per bin here; `growth` is how much finer this
        grid is than the one before.
        """
        geometry = self._scan.geometry
        # Views that repeat a direction add none; the bounds are those that training covers.
        distinct = float((geometry.period / geometry.directions.gaps).mean())
        density = min(max(distinct / geometry.size, 1 / 64), 3)
        # Opposite views of a fan nearly repeat each other, which halves its directions.
        opposed = geometry.is_fan and any(one[:2] == (2, False) for one in geometry.symmetries)
        # The divisors and offsets only centre each value's usual range on zero.
        fixed = _placed(
            self.noise.device,
            math.log(density) / 1.5 + 1,
            float(opposed),
            min(geometry.size / geometry.source, 1) * 2,
            2 - 2 / min(binning, 2),
            math.log2(growth),
        )
        noise = (self.noise[:, 0].clamp(max=2) + 0.004).log() / 1.5 + 2.3
        return torch.cat([fixed.expand(len(noise), -1), noise], 1)

    def update(self, image: Tensor) -> Tensor:
        """B H (y - A x)."""
        return self._spread(self._misfit(image), self._response, self._trust)

    def _misfit(self, image: Tensor) -> Tensor:
        return self._scan.sinograms - self._scan.projector.project(image)

    def _spread(self, misfit: Tensor, response: Tensor, trust: Tensor) -> Tensor:
        """B H misfit, where H has this `response` at each frequency and `trust` at each ray."""
        projector = self._scan.projector
        filtered = convolve_views(misfit * (trust * projector.ray_weights), response)
        return projector.back_project(filtered * trust)

    def steps(
        self, image: Tensor, controls: Tensor, doubt: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Take one accelerated step for each row of `controls`, (slices, steps, STEP_CONTROLS).

        `doubt` has a logit for each pixel. Returns the image and the last step's update. Zero
        controls give a stable iteration.
        """
        share, trust, misfit = self._start(image, doubt)
        # Gains lie between 0 and 3, and are 1 for a control of zero.
        gains = 3 * torch.sigmoid(controls[..., :KNOTS] - math.log(2)) @ self._knot_shares
        # For a control of zero the momentum is Nesterov's, step / (step + 2).
        odds = torch.arange(controls.shape[1], device=controls.device) / 2
        reaches = -torch.sigmoid(controls[..., KNOTS] + odds.log())[..., None, None]
        point = previous = image
        for step, (gain, reach) in enumerate(zip(gains.unbind(1), reaches.unbind(1), strict=True)):
            if step:
                point = torch.lerp(image, previous, reach)
                misfit = self._misfit(point)
            update = self._spread(misfit, gain[:, None] * self._response, trust)
            previous, image = image, torch.addcmul(point, share, update).relu_()
        return image, update

    def detailed(self, image: Tensor) -> Tensor:
        """One step that adds, at each frequency, the share of the misfit that is not noise."""
        misfit = self._misfit(image)
        with torch.no_grad():
            spectrum = torch.fft.rfft(misfit, 2 * (self._knot_shares.shape[1] - 1))
            power = spectrum.abs().square().mean(1, keepdim=True)
            noise = self._scan.variance.sum(2, keepdim=True).mean(1, keepdim=True)
            gains = (1 - noise / power.clamp(min=1e-12)).relu_()
        return (image + self._spread(misfit, gains * self._response, self._trust)).relu_()

    def _start(self, image: Tensor, doubt: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Each pixel's share of an update, each ray's trust, and the image's misfit."""
        if doubt is None:
            return image.new_ones(()), self._trust, self._misfit(image)
        share = 2 * torch.sigmoid(self._doubt_gain * doubt) + _LEAST_SHARE
        projector = self._scan.projector
        if len(image) <= _FEW_SLICES:
            twice = Projector.joined([(projector, len(image))] * 2)
            along, projected = twice.project(torch.cat([share, image])).chunk(2)
        else:
            along, projected = projector.project(share), projector.project(image)
        along = along / self._scan.geometry.size
        # Dividing each ray by the shares along it keeps the step's length.
        trust = self._trust * (along + _LEAST_DOUBT * along.mean((1, 2), keepdim=True)).rsqrt()
        return share, trust, self._scan.sinograms - projected


@constant(64)
def _placed(device: torch.device, *values: float) -> Tensor:
    """Kept, since a copy to a GPU waits for all that was launched before it."""
    return torch.tensor(values, device=device)
